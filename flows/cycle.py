"""One cycle: pull -> validate -> refresh features -> check drift -> [search] -> retrain -> publish."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime

from siftcast.core.data.intake.pull import Pull
from siftcast.core.errors import DataRejected, SiftcastError
from siftcast.core.outages import explain
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Source
from siftcast.store.database import Database
from siftcast.store.plans import overrides_changed
from siftcast.store.recipes import SearchOutcome
from siftcast.store.runs import Outcome, Run, end_run
from siftcast.tasks.drift import check_drift
from siftcast.tasks.events import pull_events
from siftcast.tasks.features import load_whole_history, refresh_features
from siftcast.tasks.finish import finish
from siftcast.tasks.overrides import pull_overrides
from siftcast.tasks.publish import publish
from siftcast.tasks.pull import pull
from siftcast.tasks.retrain import retrain
from siftcast.tasks.search import search_recipes
from siftcast.tasks.start import start
from siftcast.tasks.step import Host
from siftcast.tasks.validate import validate

Reader = Callable[[Host, Run], Pull]


def run_cycle(
    job: Job,
    database: Database,
    as_of: datetime | None = None,
    search: bool = False,
    *,
    host: Host | None = None,
    read: Reader = pull,
) -> Outcome:
    """Run a cycle under the job's lock. Rejected data is an outcome; any other failure is recorded, then raised."""
    host = host or Host()
    with ExitStack() as held:
        run = start(host, database, job, as_of, held)
        try:
            status = _steps(host, run, read, requested=search)
        except DataRejected as rejection:
            return finish(host, run, "rejected", str(rejection))
        except BaseException as error:
            with suppress(SiftcastError):  # with the database away, it is the next cycle that marks this one
                end_run(run, "failed", explain(error))
            raise
        return finish(host, run, status)


def _steps(host: Host, run: Run, read: Reader, requested: bool) -> str:
    run = pull_events(host, run) if isinstance(run.job.events, Source) else run
    has_news = validate(host, run, read(host, run), requested)
    overrides = pull_overrides(host, run) if run.job.overrides else ()
    if not (has_news or overrides_changed(run, overrides)):
        return "no_new_data"
    job_state, dataset, features = refresh_features(host, run)
    review = check_drift(host, run, job_state, dataset, requested)
    recipe = job_state.recipe
    searched: SearchOutcome | str | None = None
    with host.workers() as mapper:
        if review.decision.reason:
            if features:
                dataset = load_whole_history(host, run, dataset)
            try:
                searched = search_recipes(host, run, job_state, review, dataset.panel, mapper)
                if searched.promotion.promoted:
                    recipe, features = searched.challenger, None
            except Exception as error:
                if not recipe:
                    raise
                searched = f"The search failed, so the recipe stays as it was. {explain(error)}"
                run.notes.append(searched)
                host.log(searched)
        assert recipe, "a job's first recipe is always promoted"
        publication = retrain(host, run, dataset, recipe, features, overrides, mapper)
    publish(host, run, review, searched, publication)
    return "published"
