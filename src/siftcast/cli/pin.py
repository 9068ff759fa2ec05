"""siftcast pin, and siftcast unpin"""

from siftcast.cli.jobs import between_cycles
from siftcast.cli.terminal import say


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

    with between_cycles(job) as database:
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

    with between_cycles(job) as database:
        was_pinned = pins.unpin(database, job)
    say(f"{job} may search again." if was_pinned else f"{job} was not pinned.")
