"""Choose variables and models again, and let the result challenge the incumbent."""

from siftcast.core import search as engine
from siftcast.core.data.panel import Panel
from siftcast.core.drift.policy import record_search, should_promote
from siftcast.core.parallel import Mapper
from siftcast.store.publishing import DriftReview
from siftcast.store.recipes import JobState, SearchOutcome
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, Rows, step


@step("search")
def search_recipes(
    host: Host, run: Run, job_state: JobState, review: DriftReview, panel: Panel, mapper: Mapper
) -> SearchOutcome:
    decision, incumbent, comparison = review.decision, job_state.recipe, None
    found = engine.search(panel, run.job, since=decision.since, mapper=mapper, progress=host.log)
    if incumbent and decision.has_incumbent:
        comparison = found.against(incumbent, mapper)
    promotion = should_promote(decision, incumbent, found.recipe, comparison, run.job.drift)

    host.log(promotion.sentence)
    host.show("Leaderboard", promotion.sentence, [score.model_dump(mode="json") for score in found.leaderboard])
    changes: Rows = [{"feature": name, "change": "added"} for name in promotion.added]
    changes += [{"feature": name, "change": "dropped"} for name in promotion.dropped]
    host.show("Feature changes", promotion.sentence, changes)
    search_history = record_search(job_state.search_history, decision, review.verdict, panel)
    return SearchOutcome(found.recipe, found.leaderboard, promotion, search_history)
