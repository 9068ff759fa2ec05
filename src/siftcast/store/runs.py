"""A run's record, from its start to its end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, Engine, insert, select, update

from siftcast.core.errors import SiftcastError, UsageError
from siftcast.core.spec.job import Job
from siftcast.store import tables
from siftcast.store.database import reading, writing
from siftcast.store.jobs import JobRow, find_job, register
from siftcast.store.moments import to_datetime, to_moment
from siftcast.store.reports_storage import database_bytes

_AHEAD = timedelta(days=1)  # a time without a zone, or the end of today, may be this far ahead of the clock in UTC


@dataclass(frozen=True)
class Run:
    """A cycle under way."""

    engine: Engine
    job: Job
    run_id: int
    as_of: datetime
    rewound: bool = False  # the last cycle was, by mistake, as of a time that has not come
    notes: list[str] = field(default_factory=list)  # sentences to keep with its record
    cpu_at_start: float = field(default_factory=time.process_time)

    @contextmanager
    def reading(self) -> Iterator[tuple[Connection, JobRow]]:
        with reading(self.engine) as connection:
            yield connection, find_job(connection, self.job.name)

    @contextmanager
    def writing(self) -> Iterator[tuple[Connection, JobRow]]:
        """A transaction that only the job's current cycle can open.

        A restart of PostgreSQL frees the job's lock. The cycle that takes it next marks this one as failed, and so
        shuts it out.
        """
        with writing(self.engine) as connection:
            if not self.update(connection, status="running"):
                raise SiftcastError(f"Run {self.run_id} lost its connection, and a later cycle has taken over.")
            yield connection, find_job(connection, self.job.name)

    def update(self, connection: Connection, **values: Any) -> bool:
        """Change the record, unless the run has ended."""
        statement = update(tables.run).filter_by(run_id=self.run_id, status="running").values(values)
        return bool(connection.execute(statement).rowcount)

    def end(self, connection: Connection, status: str, **values: Any) -> None:
        notes, cpu_seconds = list(dict.fromkeys(self.notes)), time.process_time() - self.cpu_at_start
        values |= {"finished_at": datetime.now(UTC), "database_bytes": database_bytes(connection)}
        self.update(connection, status=status, cpu_seconds=cpu_seconds, notes=notes, **values)


@dataclass(frozen=True)
class Outcome:
    """How a cycle ended."""

    run_id: int
    as_of: datetime
    status: str
    new_rows: int
    corrected_rows: int
    rejected_rows: int
    drift: bool
    search_reason: str | None
    promoted: bool | None  # none when nothing was searched
    model: str | None
    forecast_series: int | None
    error: str | None
    notes: list[str]
    cpu_seconds: float


def start_run(engine: Engine, job: Job, as_of: datetime | None) -> Run:
    """Open a run's record. The caller holds the job's lock, so any run that seems to be running has died."""
    now = datetime.now(UTC)
    with writing(engine) as connection:
        row = register(connection, job)
        dead = update(tables.run).filter_by(job_id=row.job_id, status="running")
        connection.execute(dead.values(status="failed", error="Its process ended before the cycle did."))
        as_of, rewound = _settle(connection, row, as_of, now)
        record = {"as_of": to_moment(as_of), "as_of_label": as_of.isoformat(timespec="seconds"), "started_at": now}
        statement = insert(tables.run).values(job_id=row.job_id, status="running", **record)
        run_id = connection.execute(statement.returning(tables.run.c.run_id)).scalar_one()
        return Run(engine, job, run_id, as_of, rewound)


def refuse_future(as_of: datetime | None) -> None:
    """A live cycle as of a later time would learn from placeholders, and shut out every cycle before that time."""
    if as_of and to_moment(as_of) > to_moment(datetime.now(UTC) + _AHEAD):
        raise UsageError(f"--as-of {as_of:%Y-%m-%d} is in the future. Give a time that has passed, or leave it out.")


def end_run(run: Run, status: str, error: str | None = None) -> Outcome:
    """End a run, unless publishing has done so, and say how it went."""
    joined = tables.run.outerjoin(tables.search).outerjoin(
        tables.recipe, tables.recipe.c.recipe_id == tables.run.c.recipe_id
    )
    columns = {**tables.recipe.c, **tables.search.c, **tables.run.c}
    query = select(*(columns[name] for name in Outcome.__dataclass_fields__)).select_from(joined)
    with writing(run.engine) as connection:
        run.end(connection, status, error=error and error.replace("\0", "\ufffd"))
        row = connection.execute(query.where(tables.run.c.run_id == run.run_id)).mappings().one()
    return Outcome(**{**row, "as_of": run.as_of})


def has_ended_since(engine: Engine, job_name: str, time: datetime) -> bool:
    """Whether the database can be reached, and records the end of one of the job's runs after this time."""
    query = select(tables.run.c.run_id).join(tables.job).where(tables.job.c.name == job_name)
    with suppress(SiftcastError), reading(engine) as connection:
        return connection.scalar(query.where(tables.run.c.finished_at >= time)) is not None
    return False


def _settle(connection: Connection, job: JobRow, as_of: datetime | None, now: datetime) -> tuple[datetime, bool]:
    """A cycle may not go back before one that published, or that stored rows which it would have to hide.

    It may if that one was in the future, and the second result says whether it has.
    """
    run_id = max(job.published_run_id or 0, job.data_run_id or 0)
    last = connection.execute(select(tables.run.c.as_of, tables.run.c.as_of_label).filter_by(run_id=run_id)).first()
    slipped = last is not None and last.as_of > to_moment(now + _AHEAD)
    if as_of is None:
        as_of = to_datetime(last.as_of, job.timezone) if last and last.as_of > to_moment(now) and not slipped else now
    if job.timezone:
        as_of = (
            as_of.astimezone(ZoneInfo(job.timezone)) if as_of.tzinfo else as_of.replace(tzinfo=ZoneInfo(job.timezone))
        )
    earlier = last is not None and to_moment(as_of) < last.as_of
    if last and earlier and not slipped:
        # The same time on the clock is no step back, though the job may have been given a timezone since.
        shown = datetime.fromisoformat(str(last.as_of_label)).replace(tzinfo=None)
        if as_of.replace(tzinfo=None) < shown:
            raise UsageError(
                f"{job.name} has already run as of {shown}, which is after {as_of}. "
                "To see what earlier cycles would have done, use `siftcast replay`."
            )
    return as_of, earlier and slipped
