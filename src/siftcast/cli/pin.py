"""siftcast pin, and siftcast unpin"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from siftcast.cli.terminal import note, say
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    from siftcast.store.database import Database


def pin(job: str, run_id: int, /) -> None:
    """Hold a job on an earlier run's recipe. Its next cycle retrains that recipe, and no cycle searches.

    Parameters
    ----------
    job
        The job's name.
    run_id
        One of its published runs.
    """
    from siftcast.store import pins

    with _between_cycles(job) as database:
        model = pins.pin(database, job, run_id)
    say(f"{job} is pinned to the recipe of run {run_id} ({model}), from its next cycle on.")


def unpin(job: str, /) -> None:
    """Let a pinned job search again. It keeps the pinned recipe until a search finds a better one.

    Parameters
    ----------
    job
        The job's name.
    """
    from siftcast.store import pins

    with _between_cycles(job) as database:
        was_pinned = pins.unpin(database, job)
    say(f"{job} may search again." if was_pinned else f"{job} was not pinned.")


@contextmanager
def _between_cycles(job: str) -> Iterator[Database]:
    from siftcast.store.database import connect, describe, read_database
    from siftcast.store.locks import job_lock

    database = read_database()
    if database is None:
        raise UsageError(f"No job has run yet in {describe(connect())}. Run one first, or check SIFTCAST_HOME.")
    with job_lock(database, job, on_wait=note):
        yield database
