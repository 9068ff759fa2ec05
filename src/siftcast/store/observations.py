"""Keeping what is new or changed among accepted rows: in the blocks, and as the rows that the views show."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, delete, insert, update

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.intake.observations import select
from siftcast.core.data.issues import column_of
from siftcast.core.limits import check_grid
from siftcast.store import blocks, bulk, tables
from siftcast.store.jobs import JobRow, recall, remember
from siftcast.store.series import count_series, keys_in, with_names
from siftcast.store.times import name_moments, to_moments


@dataclass
class Kept:
    new_rows: int = 0  # corrections included
    corrected_rows: int = 0  # removals included
    changed: bool = False  # true also for a new series or a regressor's value
    revised: set[str] = field(default_factory=set)  # the columns in which a stored value gave way


def write(
    connection: Connection, job: JobRow, run_id: int, rows: pd.DataFrame, kept: Kept, set_aside: bool = False
) -> Kept:
    """Merge rows that are in stored terms, and add to ``kept``. ``set_aside`` says why any values are erased.

    Every series among the rows' categories is stored, also one that has no row.
    """
    names = rows["series"].cat.categories.tolist()
    members, count = with_names(connection, job.job_id, names), count_series(connection, job.job_id)
    keys = keys_in(members, names)
    newcomers = [names[place] for place in np.flatnonzero(keys < 0)]
    keys[keys < 0] = count + np.arange(len(newcomers))
    first, touched = np.full(count + len(newcomers), np.nan), [np.empty(0, np.int64)]
    kept.changed |= bool(newcomers)
    for name, change in _merge(connection, job, rows, keys):
        kept.changed = True
        if replaced := int((~np.isnan(change.old)).sum()):
            kept.revised.add(name)
        if name == "value":
            _write_rows(connection, job, run_id, change, set_aside)
            kept.corrected_rows += replaced
            kept.new_rows += len(change.new)
            np.fmin.at(first, change.series, change.moments.astype(float))
            touched.append(pd.unique(change.moments.astype(np.int64, copy=False)))
    name_moments(connection, job, np.concatenate(touched), run_id)
    _write_series(connection, job, members, dict(enumerate(newcomers, count)), first)
    return kept


def annotate(connection: Connection, job: JobRow, rows: pd.DataFrame) -> bool:
    """Merge columns of our own, for the series that are stored. Returns whether any value changed."""
    names = rows["series"].cat.categories.tolist()
    keys = keys_in(with_names(connection, job.job_id, names), names)
    known = select(rows, keys[rows["series"].cat.codes] >= 0)
    return bool([name for name, _ in _merge(connection, job, known, keys)])


def _merge(
    connection: Connection, job: JobRow, rows: pd.DataFrame, keys: Ints
) -> Iterator[tuple[str, blocks.ChangedCells]]:
    """``keys`` are those of the rows' categories. NaN overwrites nothing."""
    if rows.empty:
        return
    columns, times = pd.factorize(rows["time"], sort=True)
    check_grid(1, len(times))
    moments, codes = to_moments(pd.DatetimeIndex(times)), rows["series"].cat.codes.to_numpy()
    starts, numbers = np.unique(moments // job.block_seconds, return_inverse=True)
    numbers = numbers.astype(np.min_scalar_type(len(starts)))[columns]  # small integers sort in linear time
    stretches = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    for name in rows.columns.drop(["series", "time"]):
        values = rows[name].to_numpy()
        for cells in filter(len, (stretch[~np.isnan(values[stretch])] for stretch in stretches)):
            if change := blocks.merge(
                connection, job, name, moments[columns[cells]], keys[codes[cells]], values[cells]
            ):
                yield name, change


def _write_series(
    connection: Connection, job: JobRow, members: pd.DataFrame, newcomers: dict[int, str], first: Floats
) -> None:
    """Add the new series, and note where the others now begin, if that has moved. ``first`` is by key."""
    if newcomers:
        firsts = {key: None if np.isnan(first[key]) else int(first[key]) for key in newcomers}
        rows = [{"series_key": key, "name": name, "first_moment": firsts[key]} for key, name in newcomers.items()]
        connection.execute(insert(tables.series).values(job_id=job.job_id), rows)
    if moved := members.index[first[members.index] < members["first_moment"].fillna(np.inf)].tolist():
        statement = update(tables.series).filter_by(job_id=job.job_id, series_key=bindparam("key"))
        connection.execute(statement, [{"key": key, "first_moment": int(first[key])} for key in moved])


def _write_rows(connection: Connection, job: JobRow, run_id: int, change: blocks.ChangedCells, set_aside: bool) -> None:
    """The old value of a correction or a removal goes on record."""
    fresh, gone = np.isnan(change.old), np.isnan(change.new)

    def keys(chosen: Mask) -> bulk.Columns:
        return {"job_id": job.job_id, "moment": change.moments[chosen], "series_key": change.series[chosen]}

    bulk.append(connection, tables.observation, {**keys(fresh), "value": change.new[fresh]})
    if (again := ~fresh & ~gone).any():
        bulk.replace(connection, tables.observation, {**keys(again), "value": change.new[again]})
        values = {"run_id": run_id, "old_value": change.old[again], "new_value": change.new[again]}
        bulk.append(connection, tables.revision, {**keys(again), **values})
    if gone.any():
        values = {"run_id": run_id, "old_value": change.old[gone], "set_aside": int(set_aside)}
        bulk.append(connection, tables.removal, {**keys(gone), **values})
        cells = [{"at": at, "key": key} for at, key in np.c_[change.moments, change.series][gone].tolist()]
        at_time = {"job_id": job.job_id, "moment": bindparam("at")}
        connection.execute(delete(tables.observation).filter_by(**at_time, series_key=bindparam("key")), cells)
        # Scoring sums these times afresh, but would leave a sum that has no actual any more.
        times = [{"at": at} for at in pd.unique(change.moments[gone]).tolist()]
        for sums in (tables.step_error, tables.series_error):
            connection.execute(delete(sums).filter_by(**at_time), times)


def _extend(known: list[str], offered: tuple[str, ...]) -> tuple[list[str], Ints]:
    """The known names followed by the new ones, and the place of each offered name among them."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*known, *offered]))}
    return list(places), np.array([places[name] for name in offered], np.int64)


def in_stored_terms(connection: Connection, job: JobRow, incoming: pd.DataFrame) -> pd.DataFrame:
    """Each column with its texts numbered as the job's history numbers them.

    A column's first values settle whether it is text, since a small increment can look like either.
    """
    levels: dict[str, list[str] | None] = recall(connection, job.job_id, "levels") or {}
    columns = {}
    for name in incoming.columns.drop(["series", "time"]):
        cells = incoming[name]
        texts = cells.cat.categories.tolist() if cells.dtype == "category" else None
        values = (cells if texts is None else cells.cat.codes.where(cells.notna())).to_numpy(float)
        known = ~np.isnan(values)
        if not known.any():
            continue
        stored = levels.setdefault(column_of(name), [] if texts else None)
        columns[name] = values
        if texts or stored is not None:
            distinct, codes = np.unique(values[known], return_inverse=True)
            words = tuple(texts[int(n)] if texts else f"{n:.15g}" for n in distinct)
            if stored is None:
                numbers = pd.to_numeric(pd.Series(words), errors="coerce").replace([np.inf, -np.inf], np.nan).to_numpy()
            else:
                levels[column_of(name)], numbers = _extend(stored, words)
            columns[name] = values.copy()
            columns[name][known] = numbers[codes]
    remember(connection, job.job_id, "levels", levels)
    return pd.DataFrame({"series": incoming["series"], "time": incoming["time"], **columns}, copy=False)
