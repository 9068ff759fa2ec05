"""Some of a job's series, by name or by key. A job that has run for years has many more than a cycle needs."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import ARRAY, ColumnElement, Connection, any_, func, literal, select

from siftcast.core.arrays import Ints
from siftcast.store import tables


def among(
    connection: Connection, column: ColumnElement[Any], values: Sequence[int] | Sequence[str]
) -> ColumnElement[bool]:
    """``IN`` with one parameter, however many values there are."""
    if connection.dialect.name == "sqlite":
        return column.in_(select(func.json_each(json.dumps(values)).table_valued("value").c.value))
    return column == any_(literal(values, ARRAY(column.type)))


def find_series(connection: Connection, job_id: int, *where: ColumnElement[bool]) -> pd.DataFrame:
    """The ``name``, ``first_moment``, ``state`` and ``detail`` of series, under their keys in rising order."""
    names = ["series_key", "name", "first_moment", "state", "detail"]
    rows = connection.execute(select(*tables.series.c[*names]).filter_by(job_id=job_id).where(*where)).all()
    table = pd.DataFrame([tuple(row) for row in rows], columns=names, dtype=object)
    return table.astype({"series_key": np.int64, "first_moment": float}).set_index("series_key").sort_index()


def with_names(connection: Connection, job_id: int, names: Sequence[str]) -> pd.DataFrame:
    return find_series(connection, job_id, among(connection, tables.series.c.name, names))


def with_keys(connection: Connection, job_id: int, keys: Ints) -> pd.DataFrame:
    return find_series(connection, job_id, among(connection, tables.series.c.series_key, keys.tolist()))


def keys_in(found: pd.DataFrame, names: Sequence[str]) -> Ints:
    """The key of each name among the series ``found``, or -1."""
    places = pd.Index(found["name"]).get_indexer(pd.Index(list(names), dtype=object))
    keys: Ints = np.append(found.index, -1)[places]
    return keys


def count_series(connection: Connection, job_id: int) -> int:
    """Keys count from 0, so this is also the next one."""
    return int(connection.scalar(select(func.max(tables.series.c.series_key) + 1).filter_by(job_id=job_id)) or 0)
