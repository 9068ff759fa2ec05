"""The history as packed arrays, which load a hundred times faster than rows.

A block holds one column (the target, or a regressor) over a fixed stretch of time, for the series and the moments that
have a value in it. Its ``moments`` are little-endian 64-bit integers in order, and its ``series`` are keys as 32-bit
ones. Its ``data`` are little-endian doubles, a row for each moment and a column for each series. NaN is not known.
A text regressor's numbers index the job's list of its levels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, Connection, delete, select

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import History
from siftcast.core.limits import check_grid
from siftcast.core.time.calendar import Calendar, distinct
from siftcast.store import tables
from siftcast.store.jobs import JobRow, recall, upsert
from siftcast.store.series import with_keys
from siftcast.store.times import to_times

ERASE = -np.inf  # among the values to merge: make this cell unknown

_BLOCK_CELLS = 250_000
_BLOCK_PERIODS = (16, 256)
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Block:
    moments: Ints
    series: Ints
    values: Floats  # [moments, series]

    @classmethod
    def unpack(cls, moments: bytes, series: bytes, data: bytes) -> Self:
        held = np.frombuffer(moments, "<i8")
        return cls(held, np.frombuffer(series, "<i4"), np.frombuffer(data, "<f8").reshape(len(held), -1))

    def pack(self) -> dict[str, bytes]:
        arrays = {"moments": (self.moments, "<i8"), "series": (self.series, "<i4"), "data": (self.values, "<f8")}
        return {name: np.asarray(array, kind).tobytes() for name, (array, kind) in arrays.items()}

    def take(self, moments: Mask, series: Mask) -> Self:
        return type(self)(self.moments[moments], self.series[series], self.values[moments].compress(series, axis=1))


@dataclass(frozen=True)
class ChangedCells:
    """The cells of a block that took a new value, in order of time and then series."""

    moments: Ints
    series: Ints
    old: Floats  # NaN where there was none
    new: Floats  # NaN where it was erased


def block_seconds(calendar: Calendar, series_count: int) -> int:
    """A stretch that is cheap to rewrite in each cycle, and long enough that a history is few blocks."""
    return int(np.clip(_BLOCK_CELLS // max(series_count, 1), *_BLOCK_PERIODS)) * calendar.length // 1_000_000


def merge(
    connection: Connection, job: JobRow, name: str, moments: Ints, series: Ints, values: Floats
) -> ChangedCells | None:
    """Lay cells, all within one block, over what it holds."""
    key = {"job_id": job.job_id, "start": int(moments[0]) // job.block_seconds * job.block_seconds, "name": name}
    query = select(*tables.block.c["moments", "series", "data"]).filter_by(**key)
    held = [Block.unpack(*row) for row in connection.execute(query)]
    times = distinct(pd.unique(moments), *(block.moments for block in held))
    keys = distinct(pd.unique(series), *(block.series for block in held))
    old = _grids([(name, block) for block in held], [name], times, keys)[name]
    new = old.copy()
    new[times.searchsorted(moments), keys.searchsorted(series)] = np.where(values == ERASE, np.nan, values)
    known = ~np.isnan(new)
    rows, columns = np.nonzero((new != old) & (known | ~np.isnan(old)))
    if not len(rows):
        return None
    if known.any():
        upsert(
            connection, tables.block, [key | Block(times, keys, new).take(known.any(axis=1), known.any(axis=0)).pack()]
        )
    else:
        connection.execute(delete(tables.block).filter_by(**key))
    return ChangedCells(times[rows], keys[columns], old[rows, columns], new[rows, columns])


def read_blocks(
    connection: Connection, job: JobRow, names: Sequence[str], since: int | None
) -> Iterator[tuple[str, Block]]:
    """The named columns' blocks from a moment on, in order of time, and few at a time."""
    query = select(*tables.block.c["name", "moments", "series", "data"]).where(*_wanted(job, names, since))
    for name, *packed in connection.execute(query.order_by("start").execution_options(yield_per=4)):
        block = Block.unpack(*packed)
        if since is not None and block.moments[0] < since:
            later = block.moments >= since
            block = block.take(later, ~np.isnan(block.values[later]).all(axis=0))
        if len(block.moments):
            yield name, block


def load_history(
    connection: Connection,
    job: JobRow,
    names: Sequence[str],
    since: int | None = None,
    members: pd.DataFrame | None = None,
) -> History:
    """The named columns from a moment on, of some ``find_series``, or of all that have a value in those blocks."""
    moments = _index(connection, job, names, since, "moments", "<i8")
    if members is None:
        members = with_keys(connection, job.job_id, _index(connection, job, names, since, "series", "<i4"))
    moments = moments if since is None else moments[moments >= since]
    grids = _grids(read_blocks(connection, job, names, since), names, moments, members.index.to_numpy())
    levels = recall(connection, job.job_id, "levels") or {}
    return History(
        ids=tuple(members["name"]),
        times=to_times(moments, job.zone),
        values={name: grid.T for name, grid in grids.items()},
        levels={name: tuple(levels[name]) for name in names if levels.get(name)},
        older=None if since is None else members["first_moment"].to_numpy() < since,
    )


def load_rows(connection: Connection, job: JobRow, names: Sequence[str], since: int | None = None) -> pd.DataFrame:
    """A row for each ``series`` and ``time`` with a value in any named column, in that order. Text is its number."""
    keys: list[Ints] = [_NONE]
    moments: list[Ints] = [_NONE]
    columns: dict[str, list[Floats]] = {name: [np.empty(0)] for name in names}
    blocks = read_blocks(connection, job, names, since)
    for _, group in groupby(blocks, lambda named: named[1].moments[0] // job.block_seconds):
        stretch = list(group)
        times = distinct(*(block.moments for _, block in stretch))
        series = distinct(*(block.series for _, block in stretch))
        grids = _grids(stretch, names, times, series)
        places, rows = np.nonzero(~np.logical_and.reduce([np.isnan(grid) for grid in grids.values()]).T)
        keys.append(series[places])
        moments.append(times[rows])
        for name, grid in grids.items():
            columns[name].append(grid[rows, places])
    codes, present = pd.factorize(np.concatenate(keys), sort=True)
    order = np.argsort(codes, kind="stable")
    ids = pd.Index(with_keys(connection, job.job_id, np.asarray(present))["name"].to_numpy(), dtype="str")
    labels = {
        "series": pd.Categorical.from_codes(codes[order], ids),
        "time": to_times(np.concatenate(moments)[order], job.zone),
    }
    return pd.DataFrame(labels | {name: np.concatenate(parts)[order] for name, parts in columns.items()}, copy=False)


def _wanted(job: JobRow, names: Sequence[str], since: int | None) -> list[ColumnElement[bool]]:
    block = tables.block.c
    recent = [] if since is None else [block.start > since - job.block_seconds]
    return [block.job_id == job.job_id, block.name.in_(names), *recent]


def _index(connection: Connection, job: JobRow, names: Sequence[str], since: int | None, axis: str, kind: str) -> Ints:
    """All the moments or series that some blocks have."""
    packed = b"".join(connection.scalars(select(tables.block.c[axis]).where(*_wanted(job, names, since))))
    return distinct(np.frombuffer(packed, kind))


def _grids(blocks: Iterable[tuple[str, Block]], names: Sequence[str], moments: Ints, series: Ints) -> dict[str, Floats]:
    """[moments, series] for each name. The blocks may have other series too."""
    check_grid(len(series), len(moments))
    grids: dict[str, Floats] = {name: np.full((len(moments), len(series)), np.nan) for name in names}
    wanted = pd.Index(series)
    for name, block in blocks:
        places = wanted.get_indexer(pd.Index(block.series))
        cells = np.ix_(moments.searchsorted(block.moments), places[places >= 0])
        grids[name][cells] = block.values.compress(places >= 0, axis=1)
    return grids
