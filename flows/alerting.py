"""A cycle on the live database, with the alerts that follow it however it ends."""

from datetime import UTC, datetime

from siftcast.core.errors import DataRejected, UsageError
from siftcast.core.outages import explain
from siftcast.core.spec.job import Job
from siftcast.flows.cycle import run_cycle
from siftcast.monitor.alerts import send_alerts, send_fault
from siftcast.store.database import Database
from siftcast.store.runs import Outcome, has_ended_since, refuse_future
from siftcast.tasks.step import Host


def run_and_alert(job: Job, database: Database, as_of: datetime | None, search: bool, host: Host) -> Outcome:
    refuse_future(as_of)
    started = datetime.now(UTC)
    try:
        outcome = run_cycle(job, database, as_of, search, host=host)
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
