"""Known-ahead values from a second source, such as a promotion plan or a weather forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from siftcast.core.data.intake.pull import REGRESSOR, Cursor, Pull
from siftcast.core.errors import UsageError
from siftcast.core.limits import MAX_ROWS, check_limit
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Columns
from siftcast.sources.labels import id_parts
from siftcast.sources.observations import read_roles
from siftcast.sources.roles import time_columns
from siftcast.sources.table import Table, listed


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


def merge(pull: Pull, plan: Table, job: Job, memory: Cursor) -> tuple[Pull, Cursor]:
    """The pull with its blanks filled from the plan, and the plan's other rows appended; and what the plan showed.

    A plan without some or all of the id columns applies to every series that matches on the rest.
    """
    if not plan.rows or pull.frame.empty:
        return pull, memory
    assert job.future
    known = supplied(plan, job)
    shared = [place for place, name in enumerate(pull.columns.id) if plan.find(name)]
    ids = tuple(pull.columns.id[place] for place in shared)
    time = pull.columns.time
    if not all(plan.find(name) and not name.isdecimal() for name in time):
        time = time_columns(plan, [plan.need(name) for name in (*ids, *known)])
    read = read_roles(plan, Columns(id=ids, time=time, known=known), job.future, memory)

    rows = read.frame.assign(time=_in_zone(read.frame["time"], pull.frame["time"], job.timezone))
    rows = _without_conflicts(rows[rows["time"] >= pull.frame["time"].min()].drop(columns="value"))
    frame = _combine(pull.frame, _for_each_series(rows, pull, shared), pull.since)
    notes = pull.notes + read.notes
    if len(read.unreadable):
        notes += (f"future has {len(read.unreadable)} unreadable cells, such as '{read.unreadable['text'].iloc[0]}'.",)
    return replace(pull, frame=frame, notes=notes), read.cursor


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
    rows = rows.drop_duplicates()
    twice = rows.duplicated(["series", "time"])
    # The hour that a clock repeats is there twice by right; many repeats mean that an id column is missing.
    if twice.mean() > 0.25:
        raise UsageError(
            f"future gives several values for {rows['time'][twice].iloc[0]}; "
            "give it the id columns under the names that they have in source, and one row for each time"
        )
    return rows.drop_duplicates(["series", "time"], keep="last")


def _for_each_series(rows: pd.DataFrame, pull: Pull, shared: list[int]) -> pd.DataFrame:
    ids = pull.frame["series"].cat.categories
    keys = rows["series"].cat.categories
    places = keys.get_indexer(id_parts(ids, len(pull.columns.id), shared)) if shared else np.zeros(len(ids), int)
    served = np.bincount(places[places >= 0], minlength=len(keys))
    cure = "leave out of future the rows that are not needed"
    check_limit(int(served[rows["series"].cat.codes].sum()), MAX_ROWS, "rows from future", cure)
    series = pd.DataFrame({"series": pd.Categorical(ids, ids), "key": places})
    return series.merge(rows.assign(key=rows["series"].cat.codes).drop(columns="series")).drop(columns="key")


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
