"""siftcast run"""

from pathlib import Path
from typing import TYPE_CHECKING

from siftcast.cli.log import show_our_log_alone
from siftcast.cli.terminal import progress, say

if TYPE_CHECKING:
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
    from siftcast.flows.settings import configure_prefect
    from siftcast.sources.jobfile import load_job
    from siftcast.sources.settings import read_as_of
    from siftcast.store.database import connect, describe

    # Mistakes are caught before the seconds that Prefect takes to start.
    job, database = load_job(job_file), connect()
    read_as_of(as_of)
    show_our_log_alone(progress)
    configure_prefect()
    progress("Starting Prefect")
    from httpx import HTTPError

    from siftcast.flows.embedded import check_api, prefect_api
    from siftcast.flows.live import forecast_cycle

    with prefect_api():
        try:
            outcome = forecast_cycle(str(job_file.absolute()), as_of, search)
        except RuntimeError, HTTPError:  # how Prefect's client fails
            check_api()
            raise
    say(_summary(job.name, outcome, describe(database)))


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
