"""Line up the stored history as the fleet that the recipe's variables are computed from."""

from siftcast.core.data.dataset import Dataset, build_dataset
from siftcast.core.ensemble.fitted import history_needed
from siftcast.core.planning.spans import check_totals
from siftcast.store.intake import load_history
from siftcast.store.recipes import JobState, load_job_state
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("refresh features")
def refresh_features(host: Host, run: Run, whole: bool = False) -> tuple[JobState, Dataset]:
    """A search needs the ``whole`` history. A retraining loads only what it reads, however much is stored."""
    job_state = load_job_state(run)
    recipe, periods = job_state.recipe, None
    if recipe and not whole:
        periods = history_needed(recipe, job_state.calendar, job_state.series_count)
    history, memory = load_history(run, periods)
    dataset = build_dataset(history, run.job, memory)
    check_totals(run.job.totals, dataset.panel)
    host.log(f"Loaded {dataset.panel.size:,} series of {dataset.panel.width:,} periods ({job_state.calendar.name})")
    return job_state, dataset
