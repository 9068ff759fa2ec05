"""A SQL table or query, read whole at first and by increments afterwards."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pydantic import BaseModel

from siftcast.core.data.intake.pull import Cursor, Pull
from siftcast.core.errors import UsageError
from siftcast.core.limits import MAX_ROWS, check_limit
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Columns, Source
from siftcast.core.time.calendar import Calendar
from siftcast.sources.cells import Column, distinct, matches
from siftcast.sources.database import Condition, Relation, column, opened, untyped
from siftcast.sources.table import Table
from siftcast.sources.times import ZONE_MARGIN

OVERLAP = 7  # periods
SMALL_TABLE = 100_000  # rows; reading them all again is cheap, and misses no correction however old
_AGGREGATE_MARGIN = 3  # periods; whether the last is unfinished is judged from how those before it ended
_DAY = timedelta(days=1)


class Position(BaseModel):
    """Where the next increment starts."""

    time_column: str
    since: date
    older_rows: int | None = None  # how many lay before ``since``; more means that some came late
    updated: int | float | str | None = None  # the newest value seen in the updated-at column


@dataclass(frozen=True)
class _Increment:
    where: tuple[Condition, ...] = ()
    since: date | None = None


def read_whole(source: Source) -> Table:
    with opened(source) as relation:
        return relation.read(relation.names())


def pull_sql(
    job: Job,
    observe: Callable[[Table], Pull],
    roles: Columns | None,
    position: Cursor,
    as_of: datetime,
    calendar: Calendar | None,
) -> tuple[Pull, Cursor]:
    """The rows that may be new, and the next position. ``roles``, where they are settled, spare the other columns."""
    source = job.source
    last = Position.model_validate(position) if position and calendar else None
    with opened(source) as relation:
        names = relation.names()
        header = Table.of(names, [pa.chunked_array([], pa.null())] * len(names))
        spelling = dict(zip(header.columns, names, strict=True))
        updated_at = source.updated_at and spelling[header.need(source.updated_at)]
        # Both are taken before the read, so that a row that arrives during it shows at the next pull.
        total = relation.count() if source.overlap is None and not updated_at else None
        updated = _newest_update(relation, updated_at) if updated_at else None
        check_limit(total or 0, MAX_ROWS, "rows", "leave out old rows with a query")

        increment = _increment(relation, job, last, total, updated_at, calendar) if last and calendar else _Increment()
        table = relation.read([spelling[name] for name in _needed(header, roles)], *increment.where)
        pull = observe(table)

        time = pull.columns.time[0] if len(pull.columns.time) == 1 else None
        if increment.since:
            pull = replace(pull, since=_complete_from(increment.since, pull.frame["time"]))
        elif time not in table.columns or not _sorts_as_time(table.columns[time]):
            slow = "Every pull reads the whole table; for increments, give it one column of dates or ISO 8601 text."
            return replace(pull, notes=(*pull.notes, slow)) if table.rows > SMALL_TABLE else pull, {}
        since = _next_since(pull.frame, OVERLAP if source.overlap is None else source.overlap, as_of, calendar)
        if increment.since and last:
            since = max(since or last.since, last.since)
        if since is None:
            return pull, {}
        time_column = spelling[str(time)]
        older = None if total is None else total - relation.count(_from(time_column, since))
        following = Position(time_column=time_column, since=since, older_rows=older, updated=updated)
        return pull, following.model_dump(mode="json")


def _needed(header: Table, roles: Columns | None) -> list[str]:
    names = [*roles.id, *roles.time, *filter(None, [roles.target])] if roles else []
    if not roles or not all(header.find(name) and not name.isdecimal() for name in names):
        return list(header.columns)
    return list(dict.fromkeys(filter(None, map(header.find, (*names, *roles.known, *roles.past, *roles.static)))))


def _increment(
    relation: Relation, job: Job, last: Position, total: int | None, updated_at: str | None, calendar: Calendar
) -> _Increment:
    since = last.since
    if total is not None:
        older = total - relation.count(_from(last.time_column, since))
        if total <= SMALL_TABLE or older > (last.older_rows or 0):
            return _Increment()
    changed = None
    if updated_at:
        changed = column(updated_at).is_not(None) if last.updated is None else _from(updated_at, last.updated)
    if job.aggregate:
        # A period is replaced whole, so a changed row brings every row of its period.
        if changed is not None and (first := relation.scalar(sa.func.min(column(last.time_column)), changed)):
            oldest = pd.to_datetime(str(first)[:10], format="%Y-%m-%d", errors="coerce")
            if pd.isna(oldest):
                return _Increment()
            since = min(since, oldest.date())
        since, changed = _before(since, _AGGREGATE_MARGIN * _period(calendar) + 2 * _DAY), None
    recent = _from(last.time_column, since)
    return _Increment((recent if changed is None else recent | changed,), since)


def _from(name: str, first: date | float | str) -> Condition:
    return column(name) >= untyped(first.isoformat() if isinstance(first, date) else first)


def _newest_update(relation: Relation, name: str) -> int | float | str | None:
    """The newest change. A stamp from the future, such as 9999-12-31, is passed over: it would hide the rest."""
    newest = relation.scalar(sa.func.max(column(name)))
    future = (datetime.now() + ZONE_MARGIN).date()
    if isinstance(newest, str) and not re.match(r"\d{4}-\d\d-\d\d", newest):
        raise UsageError(f"source.updated_at must hold times or rising numbers, but '{name}' holds other text")
    if isinstance(newest, date | str) and str(newest) >= future.isoformat():
        newest = relation.scalar(sa.func.max(column(name)), ~_from(name, future))
    return newest if newest is None or isinstance(newest, int | float) else str(newest)


def _sorts_as_time(times: Column) -> bool:
    """Whether the database orders these as time does. It does not for text such as 31/12/2024."""
    if pa.types.is_temporal(times.type):
        return True
    texts, codes = distinct(times)
    return bool(len(codes) and matches(texts, r"\d{4}-\d\d-\d\d(?:[T ].*)?")[codes].mean() > 0.9)


def _complete_from(since: date, times: pd.Series[pd.Timestamp]) -> pd.Timestamp:
    """The time from which no row is missing: the database drew its line at midnight in a zone of its own."""
    start = pd.Timestamp(since)
    return (start + _DAY).tz_localize("UTC").tz_convert(times.dt.tz) if times.dt.tz else start


def _next_since(frame: pd.DataFrame, overlap: int, as_of: datetime, calendar: Calendar | None) -> date | None:
    """The watermark less the overlap. Neither a row after ``as_of`` nor a few series that run ahead move it."""
    now = as_of.replace(tzinfo=None)
    times = (frame["time"].dt.tz_localize(None) if frame["time"].dt.tz else frame["time"]).to_numpy()
    observed = (times <= np.datetime64(now)) & frame["value"].notna().to_numpy()
    if not observed.any():
        return None
    times = times if observed.all() else times[observed]
    newest = np.full(len(frame["series"].cat.categories), times.min())
    np.maximum.at(newest.view(np.int64), frame["series"].cat.codes.to_numpy()[observed], times.view(np.int64))
    watermark: date = np.sort(newest)[(len(newest) - 1) * 9 // 10].astype("M8[D]").item()
    if calendar:
        period = _period(calendar)
    else:
        steps = np.diff(np.sort(pd.unique(times)))
        period = np.median(steps).item() if len(steps) else _DAY
    zoned = _DAY if frame["time"].dt.tz else timedelta()
    return _before(min(_before(watermark, overlap * period), (now - ZONE_MARGIN).date()), zoned)


def _period(calendar: Calendar) -> timedelta:
    """A period's length, closed times included."""
    return timedelta(days=365.25 / calendar.per_year)


def _before(day: date, span: timedelta) -> date:
    return date.fromordinal(max(1, day.toordinal() + span // -_DAY))
