"""siftcast remove, and siftcast rename"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from siftcast.cli.terminal import note, say
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    from siftcast.store.database import Database


def remove(job: str, /, *, yes: bool = False) -> None:
    """Delete a job with all that it stored: observations, forecasts, recipes and runs.

    Parameters
    ----------
    job
        The job's name.
    yes
        Confirm. Only a backup can bring the job back.
    """
    from siftcast.monitor.alerts import outage_marker
    from siftcast.store.removal import remove_job

    with between_cycles(job) as database:
        if not yes:
            raise UsageError(f"This deletes all that {job} has stored, for good. To go ahead, add --yes.")
        remove_job(database, job)
    outage_marker(job).unlink(missing_ok=True)
    say(f"Removed {job}. Take its file out of `siftcast serve` and any other schedule, or it will start afresh.")


def rename(job: str, new: str, /) -> None:
    """Carry a job over to a new name, with its history, forecasts, recipe and runs.

    Parameters
    ----------
    job
        The job's name.
    new
        The name that its job file will give from now on.
    """
    from siftcast.core.spec.job import Job
    from siftcast.sources.settings import checked
    from siftcast.store.removal import rename_job

    checked(Job, {"name": new, "source": "any", "horizon": 1})  # a name that no job file can give would strand it
    with between_cycles(job, new) as database:
        rename_job(database, job, new)
    say(f"Renamed {job} to {new}. Now write `name: {new}` in its job file, and restart `siftcast serve`.")


@contextmanager
def between_cycles(job: str, *other_names: str) -> Iterator[Database]:
    """The live database, once it is known to have the job and no cycle is running under any of these names."""
    from siftcast.store.database import connect, describe, read_database, reading
    from siftcast.store.jobs import find_job
    from siftcast.store.locks import job_lock

    database = read_database()
    if database is None:
        raise UsageError(f"No job has run yet in {describe(connect())}. Run one first, or check SIFTCAST_HOME.")
    with reading(database) as connection:
        find_job(connection, job)
    with ExitStack() as locks:
        for name in sorted({job, *other_names}):  # in one order, so that two callers cannot wait for each other
            locks.enter_context(job_lock(database, name, on_wait=note))
        yield database
