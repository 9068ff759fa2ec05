"""The id and static columns of a job's series."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sqlalchemy import Connection, delete, func, select

from siftcast.core.data.keys import Keys, keys_of
from siftcast.store import bulk, tables
from siftcast.store.jobs import recall


def id_columns(connection: Connection, job_id: int) -> list[str]:
    return list((recall(connection, job_id, "meaning") or {}).get("id", []))


def key_names(connection: Connection, job_id: int) -> list[str]:
    """The id columns, and then the static ones."""
    stored = connection.scalars(select(tables.series_column.c.name).filter_by(job_id=job_id).distinct())
    return list(dict.fromkeys([*id_columns(connection, job_id), *sorted(stored)]))


def load_keys(connection: Connection, job_id: int) -> Keys:
    """By the series' numbers in the store. The id columns come first."""
    column = tables.series_column.c
    count = connection.scalar(select(func.count()).select_from(tables.series).filter_by(job_id=job_id)) or 0
    query = select(column.name, column.series_key, column.value).filter_by(job_id=job_id)
    rows = pd.DataFrame(connection.execute(query).all(), columns=["name", "series_key", "value"], dtype=object)
    keys = {name: np.full(count, "", object) for name in key_names(connection, job_id)}
    for name, some in rows.groupby("name"):
        keys[str(name)][some["series_key"].to_numpy(int)] = some["value"].to_numpy()
    return keys


def keep_keys(
    connection: Connection, job_id: int, ids: Sequence[str], static: dict[str, pd.Series[str]], wanted: Sequence[str]
) -> bool:
    """Store the keys of new series, and a pull's ``static`` values. Returns whether any differ from those stored.

    A series keeps its value where the pull has none. ``wanted`` names the job's static columns.
    """
    stored, column = load_keys(connection, job_id), tables.series_column.c
    names = list(connection.scalars(select(tables.series.c.name).filter_by(job_id=job_id).order_by("series_key")))
    offered = keys_of(names, ids, static)
    changed = [name for name in stored if name not in (*ids, *wanted)]
    for name, values in offered.items():
        old = stored.get(name, np.full(len(names), "", object))
        offered[name] = np.where(values == "", old, values)
        if (offered[name] != old).any():
            changed.append(name)
    connection.execute(delete(tables.series_column).filter_by(job_id=job_id).where(column.name.in_(changed)))
    for name in offered.keys() & changed:
        series = np.flatnonzero((offered[name] != "") | (name in ids))
        rows = {"job_id": job_id, "series_key": series, "name": name, "value": offered[name][series]}
        bulk.append_with_text(connection, tables.series_column, rows)
    return bool(changed)
