"""The history as packed arrays, which load a hundred times faster than rows.

A block holds one column (the target, or a regressor) for every series over a fixed stretch of time. Its
``moments`` are little-endian 64-bit integers in order. Its ``data`` are little-endian doubles, a row for each moment
and a column for each series that the job had when the block was written. NaN is not known. A text regressor's numbers
index the job's list of its levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, delete, select

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import History
from siftcast.core.limits import check_grid
from siftcast.core.time.calendar import Calendar, distinct
from siftcast.store import tables
from siftcast.store.jobs import JobRow, recall, series_of, upsert
from siftcast.store.times import to_times

ERASE = -np.inf  # among the values to merge: make this cell unknown

_BLOCK_CELLS = 250_000
_BLOCK_PERIODS = (16, 256)


@dataclass(frozen=True)
class Change:
    """The cells of a block that took a new value, in order of time and then series."""

    moments: Ints
    series: Ints
    old: Floats  # NaN where there was none
    new: Floats  # NaN where it was erased


def block_seconds(calendar: Calendar, series_count: int) -> int:
    """A stretch that is cheap to rewrite in each cycle, and long enough that a history is few blocks."""
    return int(np.clip(_BLOCK_CELLS // max(series_count, 1), *_BLOCK_PERIODS)) * calendar.length // 1_000_000


def merge(connection: Connection, job: JobRow, name: str, moments: Ints, values: Floats) -> Change | None:
    """Lay [moments, series] values, all within one block, over what it holds. NaN overwrites nothing."""
    key = {"job_id": job.job_id, "start": int(moments[0]) // job.block_seconds * job.block_seconds, "name": name}
    stored = connection.execute(select(tables.block.c.moments, tables.block.c.data).filter_by(**key)).first()
    held, held_values = _unpack(*stored) if stored else (moments[:0], values[:0])
    merged = np.union1d(held, moments)
    grid = np.full((len(merged), values.shape[1]), np.nan, "<f8")
    grid[merged.searchsorted(held), : held_values.shape[1]] = held_values
    places = merged.searchsorted(moments)
    old = grid[places]
    rows, series = np.nonzero(np.where(values == ERASE, ~np.isnan(old), ~np.isnan(values) & (values != old)))
    if not len(rows):
        return None
    new = values[rows, series]
    change = Change(moments[rows], series, old[rows, series], np.where(new == ERASE, np.nan, new))
    grid[places[rows], series] = change.new
    used = ~np.isnan(grid).all(axis=1)
    packed = {"moments": merged[used].astype("<i8").tobytes(), "data": grid[used].tobytes()}
    if used.any():
        upsert(connection, tables.block, [key | packed])
    else:
        connection.execute(delete(tables.block).filter_by(**key))
    return change


def load_history(
    connection: Connection, job: JobRow, names: Sequence[str], since: int | None = None, series: Ints | None = None
) -> History:
    """The named columns from a moment on, of every series or of those with these keys, in rising order."""
    members = series_of(connection, job.job_id)
    members = members if series is None else [members[key] for key in series]
    wanted = [tables.block.c.job_id == job.job_id, tables.block.c.name.in_(names)]
    if since is not None:
        wanted.append(tables.block.c.start > since - job.block_seconds)
    packed = b"".join(connection.scalars(select(tables.block.c.moments).where(*wanted)))
    moments = distinct(np.frombuffer(packed, "<i8"))
    older: Mask | None = None
    if since is not None:
        moments = moments[moments >= since]
        older = np.array([one.first_moment is not None and one.first_moment < since for one in members], bool)
    check_grid(len(members), len(moments))

    grids = {name: np.full((len(moments), len(members)), np.nan) for name in names}
    blocks = select(tables.block.c.name, tables.block.c.moments, tables.block.c.data).where(*wanted)
    for name, *block in connection.execute(blocks.execution_options(yield_per=4)):
        held, values = _unpack(*block)
        values = values if series is None else values[:, series[series < values.shape[1]]]
        skip = 0 if since is None else held.searchsorted(since)
        grids[name][moments.searchsorted(held[skip:]), : values.shape[1]] = values[skip:]
    levels = recall(connection, job.job_id, "levels") or {}
    return History(
        ids=tuple(one.name for one in members),
        times=to_times(moments, job.zone),
        values={name: grid.T for name, grid in grids.items()},
        levels={name: tuple(levels[name]) for name in names if levels.get(name)},
        older=older,
    )


def _unpack(moments: bytes, data: bytes) -> tuple[Ints, Floats]:
    held = np.frombuffer(moments, "<i8")
    return held, np.frombuffer(data, "<f8").reshape(len(held), -1)
