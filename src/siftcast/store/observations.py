"""Keeping what is new or changed among accepted rows: in the blocks, and as the rows that the views show."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, insert, update

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import History
from siftcast.store import blocks, bulk, tables
from siftcast.store.jobs import JobRow, recall, remember, series_of
from siftcast.store.times import name_moments, to_moments


@dataclass
class Kept:
    new_rows: int = 0  # corrections included
    corrected_rows: int = 0
    changed: bool = False  # true also for a new series or a regressor's value


def keep(connection: Connection, job: JobRow, run_id: int, incoming: History) -> Kept:
    """Merge accepted rows into the job's history."""
    members = series_of(connection, job.job_id)
    names, keys = _extend([one.name for one in members], incoming.ids)
    was_first = np.array([one.first_moment for one in members] + [None] * (len(names) - len(members)), float)
    first, kept = was_first.copy(), Kept(changed=len(names) > len(members))

    moments = to_moments(incoming.times)
    touched = [moments[:0]]
    stretches = np.split(np.arange(len(moments)), np.flatnonzero(np.diff(moments // job.block_seconds)) + 1)
    for name, values in _in_stored_terms(connection, job, incoming).items():
        for stretch in filter(len, stretches):
            grid = np.full((len(stretch), len(names)), np.nan)
            grid[:, keys] = values[:, stretch[0] : stretch[-1] + 1].T
            if change := blocks.merge(connection, job, name, moments[stretch], grid):
                kept.changed = True
                if name == "value":
                    kept.corrected_rows += _write_rows(connection, job, run_id, change)
                    kept.new_rows += len(change.new)
                    np.fmin.at(first, change.series, change.moments.astype(float))
                    touched.append(pd.unique(change.moments))
    name_moments(connection, job, np.concatenate(touched), run_id)

    _write_series(connection, job, names, first, was_first[: len(members)])
    return kept


def _write_series(connection: Connection, job: JobRow, names: list[str], first: Floats, was_first: Floats) -> None:
    """Add the new series, and note where the others now begin, if that has moved."""
    firsts = [None if np.isnan(moment) else int(moment) for moment in first.tolist()]
    if newcomers := range(len(was_first), len(names)):
        rows = [{"series_key": key, "name": names[key], "first_moment": firsts[key]} for key in newcomers]
        connection.execute(insert(tables.series).values(job_id=job.job_id), rows)
    if moved := np.flatnonzero(first[: len(was_first)] < np.nan_to_num(was_first, nan=np.inf)).tolist():
        statement = update(tables.series).filter_by(job_id=job.job_id, series_key=bindparam("key"))
        connection.execute(statement, [{"key": key, "first_moment": firsts[key]} for key in moved])


def _write_rows(connection: Connection, job: JobRow, run_id: int, change: blocks.Change) -> int:
    """Returns how many were corrections, whose old values go on record."""
    fresh = np.isnan(change.old)

    def keys(chosen: Mask) -> bulk.Columns:
        return {"job_id": job.job_id, "moment": change.moments[chosen], "series_key": change.series[chosen]}

    bulk.append(connection, tables.observation, {**keys(fresh), "value": change.new[fresh]})
    if (again := ~fresh).any():
        bulk.replace(connection, tables.observation, {**keys(again), "value": change.new[again]})
        values = {"run_id": run_id, "old_value": change.old[again], "new_value": change.new[again]}
        bulk.append(connection, tables.revision, {**keys(again), **values})
    return int(again.sum())


def _extend(known: list[str], offered: tuple[str, ...]) -> tuple[list[str], Ints]:
    """The known names followed by the new ones, and the place of each offered name among them."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*known, *offered]))}
    return list(places), np.array([places[name] for name in offered], np.int64)


def _in_stored_terms(connection: Connection, job: JobRow, incoming: History) -> dict[str, Floats]:
    """Each column with its texts numbered as the job's history numbers them.

    A column's first values settle whether it is text, since a small increment can look like either.
    """
    levels: dict[str, list[str] | None] = recall(connection, job.job_id, "levels") or {}
    columns = {}
    for name, values in incoming.values.items():
        known, texts = ~np.isnan(values), incoming.levels.get(name)
        if not known.any():
            continue
        stored = levels.setdefault(name, [] if texts else None)
        columns[name] = values
        if texts or stored is not None:
            distinct, codes = np.unique(values[known], return_inverse=True)
            words = tuple(texts[int(n)] if texts else f"{n:.15g}" for n in distinct)
            if stored is None:
                numbers = pd.to_numeric(pd.Series(words), errors="coerce").replace([np.inf, -np.inf], np.nan).to_numpy()
            else:
                levels[name], numbers = _extend(stored, words)
            columns[name] = values.copy()
            columns[name][known] = numbers[codes]
    remember(connection, job.job_id, "levels", levels)
    return columns
