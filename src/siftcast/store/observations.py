"""Keeping what is new or changed among accepted rows: in the blocks, and as the rows that the views show."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, delete, insert, update

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import History
from siftcast.core.data.issues import column_of
from siftcast.store import blocks, bulk, tables
from siftcast.store.jobs import JobRow, recall, remember, series_of
from siftcast.store.times import name_moments, to_moments


@dataclass
class Kept:
    new_rows: int = 0  # corrections included
    corrected_rows: int = 0  # removals included
    changed: bool = False  # true also for a new series or a regressor's value
    revised: set[str] = field(default_factory=set)  # the columns in which a stored value gave way


def keep(connection: Connection, job: JobRow, run_id: int, incoming: History) -> Kept:
    """Merge accepted rows into the job's history."""
    return write(connection, job, run_id, in_stored_terms(connection, job, incoming), Kept())


def write(
    connection: Connection, job: JobRow, run_id: int, history: History, kept: Kept, set_aside: bool = False
) -> Kept:
    """Merge values that are in stored terms, and add to ``kept``. ``set_aside`` says why any are erased."""
    members = series_of(connection, job.job_id)
    names, keys = _extend([one.name for one in members], history.ids)
    was_first = np.array([one.first_moment for one in members] + [None] * (len(names) - len(members)), float)
    first, touched = was_first.copy(), [np.empty(0, np.int64)]
    kept.changed |= len(names) > len(members)
    for name, change in _merge(connection, job, history, keys, len(names)):
        kept.changed = True
        if replaced := int((~np.isnan(change.old)).sum()):
            kept.revised.add(name)
        if name == "value":
            _write_rows(connection, job, run_id, change, set_aside)
            kept.corrected_rows += replaced
            kept.new_rows += len(change.new)
            np.fmin.at(first, change.series, change.moments.astype(float))
            touched.append(pd.unique(change.moments))
    name_moments(connection, job, np.concatenate(touched), run_id)
    _write_series(connection, job, names, first, was_first[: len(members)])
    return kept


def annotate(connection: Connection, job: JobRow, history: History) -> bool:
    """Merge columns of our own, for the series that are stored. Returns whether any value changed."""
    names = pd.Index([one.name for one in series_of(connection, job.job_id)])
    keys = names.get_indexer(pd.Index(history.ids))
    known = replace(history, values={name: values[keys >= 0] for name, values in history.values.items()})
    return bool([name for name, _ in _merge(connection, job, known, keys[keys >= 0], len(names))])


def _merge(
    connection: Connection, job: JobRow, history: History, keys: Ints, series_count: int
) -> Iterator[tuple[str, blocks.Change]]:
    moments = to_moments(history.times)
    stretches = np.split(np.arange(len(moments)), np.flatnonzero(np.diff(moments // job.block_seconds)) + 1)
    for name, values in history.values.items():
        for stretch in filter(len, stretches):
            grid = np.full((len(stretch), series_count), np.nan)
            grid[:, keys] = values[:, stretch[0] : stretch[-1] + 1].T
            if change := blocks.merge(connection, job, name, moments[stretch], grid):
                yield name, change


def _write_series(connection: Connection, job: JobRow, names: list[str], first: Floats, was_first: Floats) -> None:
    """Add the new series, and note where the others now begin, if that has moved."""
    firsts = [None if np.isnan(moment) else int(moment) for moment in first.tolist()]
    if newcomers := range(len(was_first), len(names)):
        rows = [{"series_key": key, "name": names[key], "first_moment": firsts[key]} for key in newcomers]
        connection.execute(insert(tables.series).values(job_id=job.job_id), rows)
    if moved := np.flatnonzero(first[: len(was_first)] < np.nan_to_num(was_first, nan=np.inf)).tolist():
        statement = update(tables.series).filter_by(job_id=job.job_id, series_key=bindparam("key"))
        connection.execute(statement, [{"key": key, "first_moment": firsts[key]} for key in moved])


def _write_rows(connection: Connection, job: JobRow, run_id: int, change: blocks.Change, set_aside: bool) -> None:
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


def in_stored_terms(connection: Connection, job: JobRow, incoming: History) -> History:
    """Each column with its texts numbered as the job's history numbers them.

    A column's first values settle whether it is text, since a small increment can look like either.
    """
    levels: dict[str, list[str] | None] = recall(connection, job.job_id, "levels") or {}
    columns = {}
    for name, values in incoming.values.items():
        known, texts = ~np.isnan(values), incoming.levels.get(name)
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
    return replace(incoming, values=columns, levels={})
