"""Faults that stop a cycle before it has a record, such as a Prefect that cannot start on a full disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from siftcast.core.errors import SiftcastError
from siftcast.core.outages import explain
from siftcast.core.spec.job import Job
from siftcast.store.database import Database, prepare


@contextmanager
def recording_faults(job: Job, database: Database, as_of: datetime | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        record_fault(job, database, error, as_of)
        raise


def record_fault(job: Job, database: Database, error: Exception, as_of: datetime | None = None) -> None:
    """Leave a failed run and send its alert, so that `status` does not stay `ok`."""
    from siftcast.monitor.alerts import send_alerts, send_fault
    from siftcast.store.locks import job_lock
    from siftcast.store.runs import end_run, start_run

    try:
        prepare(database)
        with job_lock(database, job.name, on_wait=lambda _: None):
            end_run(start_run(database, job, as_of), "failed", explain(error))
    except SiftcastError, OSError:
        send_fault(job, explain(error))
    else:
        send_alerts(database, job)
