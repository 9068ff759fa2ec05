"""Moving many numbers at a time between arrays and tables, without building a Python object for each row."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, Double, Integer, Select, Table

from siftcast.core.arrays import Floats

Columns = Mapping[str, Any]  # an array for each column, or one number for all its rows

_CHUNK_CELLS = 600_000
_SQLITE_PARAMETERS = 990  # in one statement
_COPY_TYPES = {Integer: ">i4", BigInteger: ">i8", Double: ">f8"}
_COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\x00" + bytes(8), b"\xff\xff"


def append(connection: Connection, table: Table, columns: Columns) -> None:
    """Insert rows. Those in key order go in fastest."""
    if connection.dialect.name == "sqlite":
        _insert(connection, f"insert into {table.name}", columns)
    else:
        _copy(connection, table, columns)


def append_with_text(connection: Connection, table: Table, columns: Columns) -> None:
    """Insert rows that hold text too, which is several times slower than ``append``."""
    names, cursor = ", ".join(columns), cast(Any, connection.connection.cursor())
    rows = chain.from_iterable(zip(*(array.tolist() for array in arrays), strict=True) for arrays in _chunks(columns))
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"insert into {table.name} ({names}) values ({','.join('?' * len(columns))})", rows)
        return
    with cursor.copy(f"copy {table.name} ({names}) from stdin") as stream:
        for row in rows:
            stream.write_row(row)


def replace(connection: Connection, table: Table, columns: Columns) -> None:
    """Insert rows in place of any that have their keys."""
    if connection.dialect.name == "sqlite":
        _insert(connection, f"insert or replace into {table.name}", columns)
        return
    keys = table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in keys)
    # Arrays instead of a temporary table, which a role may not be allowed to create.
    arrays = ", ".join(f"%b::{table.c[name].type.compile(connection.dialect)}[]" for name in columns)
    statement = (
        f"insert into {table.name} ({', '.join(columns)}) select * from unnest({arrays}) "
        f"on conflict ({', '.join(keys)}) do update set {changes}"
    )
    for chunk in _chunks(columns):
        connection.exec_driver_sql(statement, tuple(array.tolist() for array in chunk))


def fetch(connection: Connection, query: Select[*tuple[Any, ...]]) -> dict[str, Floats]:
    """A query of numbers, as an array for each column. Null becomes NaN."""
    names = query.selected_columns.keys()
    with connection.execute(query) as result:
        rows: Any = result.cursor
        cells = np.fromiter(chain.from_iterable(rows), np.float64)
    return dict(zip(names, cells.reshape(-1, len(names)).T, strict=True))


def _chunks(columns: Columns) -> Iterator[list[NDArray[Any]]]:
    arrays = np.broadcast_arrays(*columns.values())
    size = _CHUNK_CELLS // len(arrays)
    for start in range(0, len(arrays[0]), size):
        yield [array[start : start + size] for array in arrays]


def _insert(connection: Connection, verb: str, columns: Columns) -> None:
    """Many rows to a statement. Every number goes as a float, which SQLite turns back in an integer column."""
    row, many = f"({','.join('?' * len(columns))})", _SQLITE_PARAMETERS // len(columns)
    cursor = connection.connection.cursor()
    for arrays in _chunks(columns):
        cells = np.column_stack(arrays).astype(np.float64, copy=False)
        cut = len(cells) - len(cells) % many
        for part, rows in ((cells[:cut], many), (cells[cut:], 1)):
            if len(part):
                statement = f"{verb} ({', '.join(columns)}) values {','.join([row] * rows)}"
                cursor.executemany(statement, part.reshape(-1, rows * len(columns)).tolist())


def _copy(connection: Connection, table: Table, columns: Columns) -> None:
    """COPY's binary format: each row is its number of fields, then each field's size and value."""
    layout = [("fields", ">i2")]
    for name in columns:
        layout += [(f"{name} size", ">i4"), (name, _COPY_TYPES[type(table.c[name].type)])]
    cursor: Any = connection.connection.cursor()
    with cursor.copy(f"copy {table.name} ({', '.join(columns)}) from stdin (format binary)") as stream:
        stream.write(_COPY_HEADER)
        for arrays in _chunks(columns):
            rows = np.empty(len(arrays[0]), layout)
            rows["fields"] = len(columns)
            for name, array in zip(columns, arrays, strict=True):
                rows[f"{name} size"], rows[name] = rows[name].itemsize, array
            stream.write(rows.tobytes())
        stream.write(_COPY_TRAILER)
