"""`siftcast status`"""

from json import dumps
from typing import TYPE_CHECKING

from siftcast.cli.terminal import say, table
from siftcast.core.errors import DataRejected, SiftcastError

if TYPE_CHECKING:
    from siftcast.monitor.status import Status

_HEADERS = ("job", "state", "last run", "as of", "series", "MASE", "naive", "80% covers", "next due")


def status(*, json: bool = False, database: str | None = None) -> int:
    """Show whether each job's forecasts can be used.

    Exits with 1 if a job has failed, is overdue or has expired, and otherwise with 3 if a job's last pull was rejected.

    Parameters
    ----------
    json
        Print JSON instead of a table.
    database
        The URL of another database than the live one, such as a replay's.
    """
    from siftcast.monitor.status import all_statuses, database_storage, status_document
    from siftcast.monitor.wording import growth
    from siftcast.store.database import connect, describe, read_database

    engine = read_database(database)
    statuses = all_statuses(engine)
    if json:
        say(dumps(status_document(engine, statuses), indent=2))
    elif statuses:
        say(table(_HEADERS, map(_row, statuses)))
        remarks = [f"{one.job.name}: {remark}" for one in statuses for remark in _remarks(one)]
        say("\n".join(["", *remarks, *([growth(storage)] if (storage := database_storage(engine)) else [])]))
    else:
        say(f"No job has run yet in {describe(connect(database))}. Try `siftcast run JOB.yaml`, or set SIFTCAST_HOME.")
    if any(one.has(kind) for one in statuses for kind in ("failed", "overdue", "expired")):
        return SiftcastError.exit_status
    return DataRejected.exit_status if any(one.has("rejected") for one in statuses) else 0


def _remarks(one: Status) -> list[str]:
    told = [
        f"{problem.message} {f'Since {one.local(problem.since)}. ' if problem.since else ''}{problem.action}"
        for problem in one.problems
    ]
    return [*told, *one.warnings]


def _row(one: Status) -> list[object]:
    from siftcast.monitor.wording import percent, relative

    accuracy = one.accuracy
    return [
        one.job.name,
        one.state,
        "running" if one.running else relative(one.last.started_at, one.now) if one.last else None,
        one.when(one.published.as_of) if one.published else None,
        sum(one.series.values()),
        *(
            (round(accuracy.mase, 2), round(accuracy.naive_mase, 2), percent(accuracy.coverage))
            if accuracy
            else [None] * 3
        ),
        relative(one.due, one.now) if one.due else None,
    ]
