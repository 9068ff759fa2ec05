"""The cycle as a Prefect flow, on the live database."""

from datetime import UTC, datetime

from prefect import flow

from siftcast.core.errors import DataRejected, UsageError
from siftcast.core.outages import explain
from siftcast.flows.catch_up import absorb_missed_runs
from siftcast.flows.cycle import run_cycle
from siftcast.monitor.alerts import send_alerts, send_fault
from siftcast.sources.jobfile import load_job
from siftcast.sources.settings import read_as_of
from siftcast.store.database import connect
from siftcast.store.runs import Outcome, has_ended_since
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
    job, database, started = load_job(job_file), connect(), datetime.now(UTC)
    try:
        outcome = run_cycle(job, database, read_as_of(as_of or None), search, host=PrefectHost(job))
    except Exception as error:
        if has_ended_since(database, job.name, started):
            send_alerts(database, job)
        elif not isinstance(error, UsageError):
            send_fault(job, explain(error))
        raise
    else:
        send_alerts(database, job)
    finally:
        database.dispose()
    if outcome.status == "rejected":
        raise DataRejected(outcome.error)
    return outcome
