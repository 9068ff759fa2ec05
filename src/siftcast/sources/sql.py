"""A SQL table or query, read whole at first, and afterwards only where it is recent or has changed."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pydantic import BaseModel

from siftcast.core.arrays import as_array
from siftcast.core.data.intake.pull import Cursor, Pull
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Columns, Source
from siftcast.core.time.calendar import Calendar
from siftcast.sources.cells import Column, distinct, matches
from siftcast.sources.database import Relation, opened
from siftcast.sources.digests import DayRange, Digests, around, changed_days, summarise
from siftcast.sources.table import Table
from siftcast.sources.times import ZONE_MARGIN

OVERLAP = 7  # periods
SMALL_TABLE = 100_000  # rows; reading them all again is as cheap as summarising them
_MARGIN = 2  # periods around a changed day, whose unchanged rows show that a missing one was deleted
_MAX_SPANS = 50  # in one query
_DAY = timedelta(days=1)


class Position(BaseModel):
    """Where the next increment starts, and what the source held."""

    time_column: str
    since: date
    names: list[str]  # the columns that were read
    digests: Digests


def read_whole(source: Source) -> Table:
    with opened(source) as relation:
        return relation.read(list(relation.types))


def pull_sql(
    job: Job,
    observe: Callable[[Table], Pull],
    roles: Columns | None,
    position: Cursor,
    as_of: datetime,
    calendar: Calendar | None,
) -> tuple[Pull, Cursor]:
    """The rows that may have changed, and the next position. ``roles``, if settled, spare the other columns."""
    source = job.source
    last = Position.model_validate(position) if position and calendar else None
    compared = source.overlap is None or bool(source.updated_at)
    with opened(source) as relation:
        header = Table.of(list(relation.types), [pa.chunked_array([], pa.null())] * len(relation.types))
        spelling = dict(zip(header.columns, relation.types, strict=True))
        names = [spelling[name] for name in _needed(header, roles)]
        digests: Digests = {}
        spans: list[DayRange] = []
        if last and calendar and last.names == names:
            days: list[date] | None = []
            if compared:
                digests = summarise(relation, names, last.time_column, last.digests, last.since)
                days = changed_days(last.digests, digests, last.since)
            spans = [] if days is None else _spans(days, last.since, calendar)
        table = _read(relation, names, last.time_column, spans) if last and spans else relation.read(names)
        pull = replace(observe(table), header=tuple(header.columns), queried=True)

        time = pull.columns.time[0] if len(pull.columns.time) == 1 else None
        since = _next_since(pull.frame, OVERLAP if source.overlap is None else source.overlap, as_of, calendar)
        if last and spans:
            *earlier, recent = (_complete(span, pull.frame["time"]) for span in spans)
            pull, since = replace(pull, since=recent[0], earlier=tuple(earlier)), max(since or last.since, last.since)
        elif compared and table.rows <= SMALL_TABLE:
            return pull, {}
        elif time not in table.columns or not _sorts_as_time(table.columns[time]):
            return _slow(pull, "give it one column of dates or ISO 8601 text"), {}
        elif compared and not relation.has_checksum:
            return _slow(pull, "set source.overlap, and leave out source.updated_at"), {}
        if since is None:
            return pull, {}
        time_column, needed = spelling[str(time)], [spelling[name] for name in _needed(header, pull.columns)]
        if compared and (needed != names or not digests):
            digests = summarise(relation, needed, time_column, {}, None)
        return pull, Position(time_column=time_column, since=since, names=needed, digests=digests).model_dump(
            mode="json"
        )


def _slow(pull: Pull, cure: str) -> Pull:
    note = f"Every pull reads the whole table; for increments, {cure}."
    return replace(pull, notes=(*pull.notes, note)) if len(pull.frame) > SMALL_TABLE else pull


def _needed(header: Table, roles: Columns | None) -> list[str]:
    names = [*roles.id, *roles.time, *filter(None, [roles.target])] if roles else []
    if not roles or not all(header.find(name) and not name.isdecimal() for name in names):
        return list(header.columns)
    return list(dict.fromkeys(filter(None, map(header.find, (*names, *roles.known, *roles.past, *roles.static)))))


def _spans(days: list[date], since: date, calendar: Calendar) -> list[DayRange]:
    """The spans to read, of which the last has no end."""
    spans = around(days, timedelta(days=(_MARGIN * _period(calendar)).days + 2))
    earlier = [span for span in spans if span[1] < since][:_MAX_SPANS]
    return [*earlier, (min([since, *(start for start, _ in spans[len(earlier) :])]), date.max)]


def _read(relation: Relation, names: list[str], time: str, spans: list[DayRange]) -> Table:
    earlier = [relation.at_least(time, start) & ~relation.at_least(time, stop) for start, stop in spans[:-1]]
    return relation.read(names, sa.or_(*earlier, relation.at_least(time, spans[-1][0])))


def _sorts_as_time(times: Column) -> bool:
    """Whether the database orders these as time does. It does not for text such as 31/12/2024."""
    if pa.types.is_temporal(times.type):
        return True
    texts, codes = distinct(times)
    return bool(len(codes) and matches(texts, r"\d{4}-\d\d-\d\d(?:[T ].*)?")[codes].mean() > 0.9)


def _complete(span: DayRange, times: pd.Series[pd.Timestamp]) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The times between which no row is missing: the database drew its lines at midnight in a zone of its own."""
    start, stop = map(pd.Timestamp, span)
    if times.dt.tz is None:
        return start, stop
    return (start + _DAY).tz_localize("UTC").tz_convert(times.dt.tz), (stop - _DAY).tz_localize("UTC")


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
        period = as_array(np.median(steps)).item() if len(steps) else _DAY
    zoned = _DAY if frame["time"].dt.tz else timedelta()
    return _before(min(_before(watermark, overlap * period), (now - ZONE_MARGIN).date()), zoned)


def _period(calendar: Calendar) -> timedelta:
    """A period's length, closed times included."""
    return timedelta(days=365.25 / calendar.per_year)


def _before(day: date, span: timedelta) -> date:
    return date.fromordinal(max(1, day.toordinal() + span // -_DAY))
