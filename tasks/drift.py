"""Score the forecasts whose actuals have arrived, and decide whether to search."""

from dataclasses import replace

from siftcast.core.data.dataset import Dataset
from siftcast.core.drift.policy import should_search
from siftcast.core.drift.signals import assess, lead
from siftcast.store.accuracy import score_arrivals
from siftcast.store.publishing import DriftReview
from siftcast.store.recipes import JobState
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("check drift")
def check_drift(host: Host, run: Run, job_state: JobState, dataset: Dataset, requested: bool) -> DriftReview:
    job, panel, verdict, memory = run.job, dataset.panel, None, None
    if job_state.recipe:
        published = score_arrivals(run, panel, lead(job.drift, panel.calendar))
        verdict, memory = assess(panel, published, job_state.drift_memory, job_state.search_history, job.drift)
        host.log(verdict.sentence)
        columns = {"name", "statistic", "threshold", "series_count", "sentence"}
        host.show("Drift verdict", verdict.sentence, [signal.model_dump(include=columns) for signal in verdict.signals])
    decision = should_search(
        job,
        panel,
        job_state.recipe,
        verdict,
        job_state.search_history,
        job_changed=job_state.job_changed,
        requested=requested,
        pinned=job_state.pinned,
    )
    if job_state.job_changed:  # also when the job has started afresh, and so has no recipe
        decision = replace(decision, reason="job_changed")
    host.log(decision.sentence)
    return DriftReview(verdict, memory, decision)
