"""A job's row, and what its steps remember between cycles."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, Table, select, update
from sqlalchemy.dialects import postgresql, sqlite

from siftcast.core.errors import UsageError
from siftcast.store import tables

if TYPE_CHECKING:
    from siftcast.core.spec.job import Job

JobRow = Row[*tuple[Any, ...]]
CURRENT = tables.job.c.retired_run_id == 0


def register(connection: Connection, job: Job) -> JobRow:
    """Record what monitoring must know of the job, so that it can be seen to be overdue even if it never runs."""
    from siftcast.core.data.dataset import gaps_are_zero  # `status` imports this module, and must start quickly

    timetable = {"schedule": job.schedule, "timezone": job.timezone, "horizon": job.horizon}
    timetable |= {"expires": job.checks.freshness != "ignore", "zero_gaps": gaps_are_zero(job)}
    if not connection.execute(update(tables.job).where(CURRENT).filter_by(name=job.name).values(timetable)).rowcount:
        row = {"name": job.name, "created_at": datetime.now(UTC), **timetable}
        upsert(connection, tables.job, [row], on=["name", "retired_run_id"])
    return find_job(connection, job.name)


def find_job(connection: Connection, name: str) -> JobRow:
    if row := connection.execute(select(tables.job).where(CURRENT).filter_by(name=name)).first():
        return row
    names = job_names(connection)
    raise UsageError(
        f"No job '{name}' in the database; " + (f"it has {', '.join(names)}." if names else "run it first.")
    )


def job_names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(tables.job.c.name).where(CURRENT).order_by("name")))


def update_job(connection: Connection, job_id: int, **values: Any) -> None:
    connection.execute(update(tables.job).filter_by(job_id=job_id).values(values))


def start_afresh(connection: Connection, job: Job, run_id: int) -> JobRow:
    """Retire the job's row, and give the run a new one with no history. Open alerts stay open."""
    old = find_job(connection, job.name)
    update_job(connection, old.job_id, retired_run_id=run_id, schedule=None)
    new = register(connection, job)
    connection.execute(update(tables.run).filter_by(run_id=run_id).values(job_id=new.job_id))
    connection.execute(update(tables.memo).filter_by(job_id=old.job_id, name="alerts").values(job_id=new.job_id))
    return new


def recall(connection: Connection, job_id: int, name: str) -> Any:
    return connection.scalar(select(tables.memo.c.value).filter_by(job_id=job_id, name=name))


def remember(connection: Connection, job_id: int, name: str, value: Any) -> None:
    upsert(connection, tables.memo, [{"job_id": job_id, "name": name, "value": value}])


def upsert(connection: Connection, table: Table, rows: list[dict[str, Any]], on: list[str] | None = None) -> None:
    """Insert rows, or update the given columns of those whose key is there."""
    if rows:
        on = on or table.primary_key.columns.keys()
        insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table)
        changes = {name: insert.excluded[name] for name in rows[0] if name not in on}
        connection.execute(insert.on_conflict_do_update(index_elements=on, set_=changes), rows)
