"""Load the stored history, and compute the recipe's variables from it."""

from siftcast.core.data.dataset import Dataset, build_dataset
from siftcast.core.data.scope import Needs
from siftcast.core.ensemble.fitted import build_features, history_needed
from siftcast.core.features.prepared import Prepared
from siftcast.core.planning.spans import check_totals
from siftcast.store.loading import load_history
from siftcast.store.recipes import JobState, load_job_state
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("refresh features")
def refresh_features(host: Host, run: Run) -> tuple[JobState, Dataset, Prepared | None]:
    """Loads only the history that the recipe reads, however much is stored. Without a recipe there are no features."""
    job_state = load_job_state(run)
    recipe = None if job_state.job_changed else job_state.recipe
    periods = history_needed(recipe, job_state.calendar, job_state.series_count) if recipe else None
    dataset = _load(host, run, periods)
    if not recipe:
        return job_state, dataset, None
    features = build_features(dataset.panel, recipe)
    host.log(f"Computed {len(recipe.variables)} variables for the {features.raw.size:,} series that train the models")
    return job_state, dataset, features


@step("load history")
def load_whole_history(host: Host, run: Run, loaded: Dataset) -> Dataset:
    """A search may choose variables that reach further back than the recipe's, which was ``loaded``."""
    return _load(host, run, None, loaded.panel.width)


def _load(host: Host, run: Run, periods: int | None, reach: int = 0) -> Dataset:
    history, memory = load_history(run, periods, Needs(reach=reach))
    dataset = build_dataset(history, run.job, memory)
    check_totals(run.job.totals, panel := dataset.panel)
    host.log(f"Loaded {panel.size:,} series of {panel.width:,} periods ({panel.calendar.name})")
    return dataset
