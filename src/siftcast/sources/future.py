"""Known-ahead values from a second source, such as a promotion plan or a weather forecast."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.util import hash_pandas_object

from siftcast.core.arrays import Ints
from siftcast.core.data.intake.pull import REGRESSOR, Cursor, Issues, Pull
from siftcast.core.errors import UsageError
from siftcast.core.limits import MAX_ROWS, check_limit
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Columns, Source
from siftcast.core.time.calendar import DAY, micros
from siftcast.sources.labels import id_parts
from siftcast.sources.observations import read_roles
from siftcast.sources.roles import time_columns
from siftcast.sources.table import Table, listed
from siftcast.sources.times import read_times

_ISSUED = "\0issued"  # no source has a column of this name


@dataclass(frozen=True)
class FutureValues:
    """The second source's rows, on the main source's clock."""

    rows: pd.DataFrame  # ``key``, ``time`` and each ``x:NAME``; with issues, in order of their wall-clock ``issued``
    keys: pd.Series[int]  # the key that serves each of the pull's series, or -1
    zone: str  # of that wall clock
    memory: Cursor
    notes: tuple[str, ...]

    def as_of(self, as_of: datetime) -> FutureValues:
        """Without what was issued later."""
        if "issued" not in self.rows:
            return self
        return replace(self, rows=self.rows[self.rows["issued"] <= self.wall(as_of)])

    def wall(self, time: datetime) -> pd.Timestamp:
        return (pd.Timestamp(time).tz_convert(self.zone) if time.tzinfo else pd.Timestamp(time)).tz_localize(None)

    def digests(self) -> dict[str, int]:
        """A checksum for each day, by its number since 1970."""
        cells = hash_pandas_object(self.rows.drop(columns="key"), index=False)
        sums = cells.groupby(micros(pd.DatetimeIndex(self.rows["time"])) // DAY).sum()
        return {str(day): int(checksum) for day, checksum in sums.items()}


def supplied(plan: Table, job: Job) -> tuple[str, ...]:
    """The known-ahead columns that the second source holds."""
    names = tuple(name for name in job.columns.known if plan.find(name))
    if plan.rows and not names:
        raise UsageError(f"future has none of columns.known; its columns are {listed(list(plan.columns))}")
    return names


def with_room(table: Table, names: tuple[str, ...]) -> Table:
    """The main table, with an empty column for each that only the second source holds."""
    empty = pa.chunked_array([pa.nulls(table.rows)])
    return replace(table, columns=table.columns | {name: empty for name in names if not table.find(name)})


def read_plan(pull: Pull, table: Table, job: Job, memory: Cursor) -> FutureValues | None:
    """A plan without some or all of the id columns applies to every series that matches on the rest."""
    if not table.rows or pull.frame.empty:
        return None
    assert job.future
    known, main = supplied(table, job), pull.frame["time"]
    shared = [place for place, name in enumerate(pull.columns.id) if table.find(name)]
    ids, issued_at = tuple(pull.columns.id[place] for place in shared), job.future.issued_at
    time = pull.columns.time
    if not all(table.find(name) and not name.isdecimal() for name in time):
        time = time_columns(table, [table.need(name) for name in (*ids, *known, issued_at) if name])
    zone, stamps = job.timezone or str(main.dt.tz or "UTC"), {}
    if issued_at:
        stamps[_ISSUED] = pa.chunked_array([_seconds_of_issue(table, job.future, zone, memory)])
    columns = Columns(id=ids, time=time, known=(*known, *stamps))
    read = read_roles(replace(table, columns=table.columns | stamps), columns, job.future, memory)

    rows = read.frame.assign(time=_in_zone(read.frame["time"], main, job.timezone)).drop(columns="value")
    rows = rows[rows["time"].notna()]
    if issued_at:  # a value with no time of issue is known from its own time
        issued = pd.to_datetime(rows.pop(REGRESSOR + _ISSUED), unit="s").dt.as_unit("us")
        rows = rows.assign(issued=issued.fillna(rows["time"].dt.tz_localize(None))).sort_values("issued", kind="stable")
    rows, series = _without_conflicts(rows), pull.frame["series"].cat.categories
    if shared and len(shared) == len(pull.columns.id):  # a launch may be in the plan alone
        coming = rows["series"][rows["time"] > main.where(pull.frame["value"].notna()).max()].dropna().unique()
        series = series.append(pd.Index(coming, dtype="str").difference(series))
    parts = id_parts(series, len(pull.columns.id), shared) if shared else None
    keys = np.zeros(len(series), int) if parts is None else rows["series"].cat.categories.get_indexer(parts)
    notes = read.notes
    if len(read.unreadable):
        notes += (f"future has {len(read.unreadable)} unreadable cells, such as '{read.unreadable['text'].iloc[0]}'.",)
    rows = rows[rows["series"].notna()]
    return FutureValues(rows.assign(key=rows["series"].cat.codes), pd.Series(keys, series), zone, read.cursor, notes)


def merge(pull: Pull, plan: FutureValues | None, as_of: datetime) -> Pull:
    """The pull with its blanks filled from the plan as it was ``as_of``, and the plan's other rows appended."""
    if plan is None:
        return pull
    frame, rows = pull.frame, plan.as_of(as_of).rows.drop(columns="series")
    frame = frame.assign(series=frame["series"].cat.set_categories(plan.keys.index))
    rows = rows[rows["time"] >= frame["time"].min()]
    if "issued" in rows:
        pull = replace(pull, issues=Issues(rows, plan.keys))
        rows = rows.drop(columns="issued").groupby(["key", "time"], as_index=False).last()
        # What the main source says of later times was not known then.
        later = frame["time"].dt.tz_localize(None) > plan.wall(as_of)
        frame = frame.assign(**{name: frame[name].mask(later) for name in rows.columns.drop(["key", "time"])})
    frame = _combine(frame, _for_each_series(rows, plan.keys), pull.since)
    return replace(pull, frame=frame, notes=pull.notes + plan.notes)


def _seconds_of_issue(table: Table, source: Source, zone: str, memory: Cursor) -> pa.Array:
    name = table.need(str(source.issued_at))
    times = pd.DatetimeIndex(read_times(table.columns[name], name, None, str(memory.get("order"))).values)
    if times.isna().all():
        raise UsageError(f"future.issued_at must name a column of dates or times, and '{name}' holds none")
    wall = (times.tz_convert(zone) if times.tz else times).tz_localize(None)
    return pa.array(micros(wall) // 1_000_000, mask=np.asarray(wall.isna()))


def _in_zone(times: pd.Series[pd.Timestamp], main: pd.Series[pd.Timestamp], zone: str | None) -> pd.Series:
    """The plan's times on the main source's clock."""
    if times.dt.tz is None:
        if main.dt.tz is None:
            return times
        times = times.dt.tz_localize(zone or main.dt.tz, ambiguous="NaT", nonexistent="NaT")
    if main.dt.tz is None and zone is None:
        raise UsageError("future gives times with offsets and source does not; set the job's timezone")
    return times.dt.tz_convert(main.dt.tz) if main.dt.tz else times.dt.tz_convert(zone).dt.tz_localize(None)


def _without_conflicts(rows: pd.DataFrame) -> pd.DataFrame:
    rows, keys = rows.drop_duplicates(), [name for name in ("series", "time", "issued") if name in rows]
    twice = rows.duplicated(keys)
    # The hour that a clock repeats is there twice by right; many repeats mean that an id column is missing.
    if twice.mean() > 0.25:
        raise UsageError(
            f"future gives several values for {rows['time'][twice].iloc[0]}; give it the id columns under the names "
            "that they have in source, or name in future.issued_at the column that says when each value was issued"
        )
    return rows.drop_duplicates(keys, keep="last")


def _for_each_series(rows: pd.DataFrame, keys: pd.Series[int]) -> pd.DataFrame:
    served: Ints = keys.value_counts().reindex(rows["key"], fill_value=0).to_numpy()
    check_limit(int(served.sum()), MAX_ROWS, "rows from future", "leave out of future the rows that are not needed")
    series = pd.DataFrame({"series": pd.Categorical(keys.index, keys.index), "key": keys.to_numpy()})
    return series.merge(rows).drop(columns="key")


def _combine(frame: pd.DataFrame, plan: pd.DataFrame, since: pd.Timestamp | None) -> pd.DataFrame:
    """The main source's values stand: they are what happened, where the plan is what was meant to."""
    keys = ["series", "time"]
    planned = frame[keys].merge(plan.assign(row=np.arange(len(plan))), on=keys, how="left")
    frame, extra = frame.copy(deep=False), plan[~np.isin(np.arange(len(plan)), planned["row"])]
    if since is not None:  # before it, the main source has rows that this increment lacks
        extra = extra[extra["time"] >= since]
    labels = []
    for name in [name for name in plan if str(name).startswith(REGRESSOR)]:
        if "category" in (frame[name].dtype, plan[name].dtype):
            labels.append(name)
            frame[name], planned[name], extra[name] = (_as_labels(part[name]) for part in (frame, planned, extra))
        frame[name] = frame[name].fillna(planned[name])
    labels += [name for name in frame if frame[name].dtype == "category"]
    return pd.concat([frame, extra], ignore_index=True).astype(dict.fromkeys(labels, "category"))


def _as_labels(values: pd.Series) -> pd.Series:
    return values.astype("str") if values.dtype == "category" else values.astype("str").str.removesuffix(".0")
