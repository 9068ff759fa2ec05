"""The cycle as a Prefect flow, on the live database."""

from prefect import flow

from siftcast.flows.alerting import run_and_alert
from siftcast.flows.catch_up import absorb_missed_runs
from siftcast.sources.jobfile import load_job
from siftcast.sources.settings import read_as_of
from siftcast.store.database import connect
from siftcast.store.runs import Outcome
from siftcast.tasks.orchestrated import PrefectHost


@flow(name="siftcast-cycle", persist_result=False, on_running=[absorb_missed_runs])
def forecast_cycle(job_file: str, as_of: str | None = None, search: bool = False) -> Outcome:
    """Pull, validate, refresh features, check drift, search if need be, retrain and publish.

    Args:
        job_file: The path of the job file.
        as_of: Hide what is dated after this ISO 8601 time. The default is now.
        search: Choose variables and models again, even if nothing calls for it.
    """
    # Prefect stores parameters in clear, so the job and its secrets are read in here.
    job = load_job(job_file)
    return run_and_alert(job, connect(), read_as_of(as_of or None), search, PrefectHost(job))
