"""Tell, without reading its source, that a job's next cycle has nothing to do."""

from contextlib import suppress

from siftcast.core.errors import SiftcastError
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Source
from siftcast.sources.pull import is_unchanged
from siftcast.store.database import Database, reading
from siftcast.store.jobs import find_job, recall
from siftcast.store.publishing import is_outdated


def is_idle(job: Job, database: Database) -> bool:
    """Whether the job's files and settings are those that its forecasts came from. A fault is left to the cycle."""
    if job.overrides or isinstance(job.events, Source):
        return False
    with suppress(SiftcastError, OSError), reading(database) as connection:
        row = find_job(connection, job.name)
        return not is_outdated(connection, row, job) and is_unchanged(job, recall(connection, row.job_id, "cursor"))
    return False
