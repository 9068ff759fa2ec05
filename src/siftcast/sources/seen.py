"""Taking each row once from files that hold only new rows, however often a file is read or added to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pandas.util import hash_array

from siftcast.sources.cells import distinct
from siftcast.sources.table import Table

type Mark = tuple[int, int]  # a table's number of rows, and their checksum

_REMEMBERED = 1000  # files that have gone from the source, in case one is delivered again


def unseen(tables: Mapping[str, Table], seen: Sequence[Mark]) -> tuple[dict[str, Table], list[Mark]]:
    """Each table without the first rows that were read before, and the marks to remember, oldest first."""
    fresh, marks = {}, list(seen)
    lengths, known = np.unique([0, *(rows for rows, _ in seen)]), set(seen)
    for file, table in tables.items():
        sums = _running_checksum(table)
        skip = max((int(n) for n in lengths[lengths <= table.rows] if (n, int(sums[n])) in known), default=0)
        marks.append(mark := (table.rows, int(sums[-1])))
        skip = table.rows if mark in known else skip
        known.add(mark)
        fresh[file] = replace(table, columns={name: column[skip:] for name, column in table.columns.items()})
    return fresh, list(dict.fromkeys(reversed(marks)))[: len(tables) + _REMEMBERED][::-1]


def _running_checksum(table: Table) -> np.ndarray:
    """The checksum of the first 0, 1, 2 and so on rows."""
    rows = np.zeros(table.rows, np.uint64)
    for column in table.columns.values():
        texts, codes = distinct(column)
        rows = hash_array(rows ^ hash_array(texts.to_numpy(zero_copy_only=False))[codes[: table.rows]])
    return np.concatenate([np.zeros(1, np.uint64), rows.cumsum()])
