"""The id and static columns of a job's series."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sqlalchemy import Connection, delete, select

from siftcast.core.arrays import Ints
from siftcast.core.data.keys import Keys, keys_of
from siftcast.store import bulk, tables
from siftcast.store.jobs import recall
from siftcast.store.series import among, find_series, with_names


def id_columns(connection: Connection, job_id: int) -> list[str]:
    return list((recall(connection, job_id, "meaning") or {}).get("id", []))


def key_names(connection: Connection, job_id: int) -> list[str]:
    """The id columns, and then the static ones."""
    return list(dict.fromkeys([*id_columns(connection, job_id), *_stored_names(connection, job_id)]))


def load_keys(connection: Connection, job_id: int, series: Ints) -> Keys:
    """For the series with these keys, in rising order. The id columns come first."""
    column = tables.series_column.c
    query = select(column.name, column.series_key, column.value).filter_by(job_id=job_id)
    found = connection.execute(query.where(among(connection, column.series_key, series.tolist())))
    rows = pd.DataFrame([tuple(row) for row in found], columns=["name", "series_key", "value"], dtype=object)
    keys = {name: np.full(len(series), "", object) for name in key_names(connection, job_id)}
    for name, some in rows.groupby("name"):
        keys[str(name)][series.searchsorted(some["series_key"].to_numpy(int))] = some["value"].to_numpy()
    return keys


def keep_keys(
    connection: Connection,
    job_id: int,
    pulled: Sequence[str],
    ids: Sequence[str],
    static: dict[str, pd.Series[str]],
    wanted: Sequence[str],
) -> bool:
    """Store the keys of the series ``pulled``, with their ``static`` values. Returns whether any differ from before.

    A series keeps its value where the pull has none. ``wanted`` names the job's static columns.
    """
    column, names = tables.series_column.c, _stored_names(connection, job_id)
    rows_of_job = delete(tables.series_column).filter_by(job_id=job_id)
    if dropped := [name for name in names if name not in (*ids, *wanted)]:
        connection.execute(rows_of_job.where(column.name.in_(dropped)))
    if set(ids) <= set(names):
        members = with_names(connection, job_id, list(set(pulled).union(*(each.index for each in static.values()))))
    else:  # the id columns have new names
        members = find_series(connection, job_id)
    series = members.index.to_numpy()
    stored, offered = load_keys(connection, job_id, series), keys_of(members["name"].tolist(), ids, static)
    changed = np.zeros(len(series), bool)
    for name, values in offered.items():
        old = stored.get(name, np.full(len(series), "", object))
        offered[name] = np.where(values == "", old, values)
        changed |= offered[name] != old
    if changed.any():
        outdated = column.name.in_(offered), among(connection, column.series_key, series[changed].tolist())
        connection.execute(rows_of_job.where(*outdated))
        for name, values in offered.items():
            some = changed & ((values != "") | (name in ids))
            rows = {"job_id": job_id, "series_key": series[some], "name": name, "value": values[some]}
            bulk.append_with_text(connection, tables.series_column, rows)
    return bool(dropped or changed.any())


def _stored_names(connection: Connection, job_id: int) -> list[str]:
    return sorted(connection.scalars(select(tables.series_column.c.name).filter_by(job_id=job_id).distinct()))
