"""siftcast run"""

import gc
import os
from contextlib import ExitStack, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from siftcast.cli.log import show_our_log_alone
from siftcast.cli.terminal import note, progress, say

if TYPE_CHECKING:
    from siftcast.core.spec.job import Job
    from siftcast.store.database import Database
    from siftcast.store.runs import Outcome


def run(job_file: Path, /, *, as_of: str | None = None, search: bool = False) -> None:
    """Run one cycle of a job, as a Prefect flow.

    Parameters
    ----------
    job_file
        The job's YAML file.
    as_of
        Hide every target and past-only value dated after this time. The default is now.
    search
        Choose variables and models again, even if nothing calls for it.
    """
    from siftcast.flows.alerting import run_and_alert
    from siftcast.flows.idle import is_idle
    from siftcast.monitor.status import job_status
    from siftcast.sources.jobfile import load_job
    from siftcast.sources.settings import read_as_of
    from siftcast.store.database import connect, describe
    from siftcast.store.runs import refuse_future
    from siftcast.tasks.step import Host

    # Mistakes are caught before the seconds that Prefect takes to start.
    job, database, time = load_job(job_file), connect(), read_as_of(as_of)
    refuse_future(time)
    show_our_log_alone(progress)
    if not search and not os.environ.get("PREFECT_API_URL") and is_idle(job, database):
        outcome = run_and_alert(job, database, time, False, Host(progress))  # not worth starting a Prefect server for
    else:
        outcome = _run_as_flow(job_file, job, database, time, search)
    say(_summary(job.name, outcome, describe(database)))
    status = job_status(database, job.name)
    for problem in status.problems:
        if problem.kind == "expired":
            note(f"{status.headline} {problem.message} {problem.action}")


def _run_as_flow(job_file: Path, job: Job, database: Database, time: datetime | None, search: bool) -> Outcome:
    from siftcast.flows.faults import recording_faults
    from siftcast.flows.settings import configure_prefect

    with ExitStack() as running:
        with recording_faults(job, database, time):
            configure_prefect()
            progress("Starting Prefect")
            from httpx import HTTPError

            from siftcast.flows.embedded import prefect_api, refusal
            from siftcast.flows.live import forecast_cycle
            from siftcast.store.runs import has_ended_since

            running.enter_context(prefect_api())
        gc.freeze()  # what was imported lives for ever, and the cycle's sweep for large arrays need not visit it
        started = datetime.now(UTC)
        try:
            return forecast_cycle(str(job_file.absolute()), time.isoformat() if time else None, search)
        except (RuntimeError, HTTPError) as error:  # how Prefect's client fails
            recorded = has_ended_since(database, job.name, started)
            with nullcontext() if recorded else recording_faults(job, database, time):
                raise refusal(error) from None


def _summary(name: str, outcome: Outcome, place: str) -> str:
    if outcome.status == "no_new_data":
        return f"{name}: no new data (run {outcome.run_id}). The last forecasts stand."
    rows = f"{outcome.new_rows:,} new"
    rows += f" ({outcome.corrected_rows:,} of them corrections)" if outcome.corrected_rows else ""
    rows += f", {outcome.rejected_rows:,} set aside (see siftcast_rejected)" if outcome.rejected_rows else ""
    result = "new recipe" if outcome.promoted else "the recipe stays"
    facts = [
        ("rows", rows),
        ("drift", "flagged" if outcome.drift else "none"),
        ("search", f"{outcome.search_reason}: {result}" if outcome.search_reason else "none"),
        ("model", outcome.model),
        *(("note", note) for note in outcome.notes),
        ("results", f"siftcast_latest and siftcast_features in {place}"),
    ]
    title = f"{name}: published forecasts for {outcome.forecast_series:,} series (run {outcome.run_id})."
    return "\n".join([title, *(f"  {topic:8} {text}" for topic, text in facts)])
