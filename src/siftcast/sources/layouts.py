"""Wide tables, with a column for each period or for each series, turned into a row for each observation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Columns
from siftcast.sources.cells import distinct, is_missing
from siftcast.sources.roles import holds_numbers, holds_times, identifying, number_columns, time_columns
from siftcast.sources.table import Table, concatenate, listed
from siftcast.sources.times import looks_like_time

_HEADER, _VALUE = "(header)", "value"


def period_headers(names: Sequence[str]) -> list[str]:
    """The names that are periods, if there are enough to make a time axis."""
    dated = [name for name in names if any(map(str.isdigit, name))]
    if len(dated) < 3 or 2 * len(dated) < len(names) - 6:
        return []
    periods = [name for name, is_time in zip(dated, looks_like_time(pa.array(dated)), strict=True) if is_time]
    amounts = sum(not any(map(str.isalpha, name)) for name in set(dated) - set(periods))  # as in a row of data
    return periods if len(periods) >= max(3, 4 * amounts, len(dated) / 2) and len(set(periods)) == len(periods) else []


def lengthen(table: Table, columns: Columns, wide: bool | None) -> tuple[Table, Columns] | None:
    """The long form of a wide table and its roles, or None for a table that is long already."""
    named_time = columns.time and all(table.find(name) for name in columns.time)
    if wide is False or (named_time and not wide):
        return None
    first, column = next(iter(table.columns.items()))
    periods = [] if named_time else period_headers(list(table.columns))
    if periods and (first in periods or not holds_times(first, column)):  # under dates, 1001 is a shop and no year
        labels = [name for name in table.columns if name not in (*periods, *map(table.find, columns.static))]
        ids = tuple(table.need(name) for name in columns.id) or identifying(table, labels, ())
        roles = {"id": ids, "time": (_HEADER,), "target": columns.target or _VALUE}
        # Beside the periods, a column of text describes the series. One of numbers may be a period that was not read.
        unread = [name for name in labels if any(map(str.isdigit, name)) or holds_numbers(table.columns[name])]
        return _melt(table, periods, columns.model_copy(update=roles), unread, "no period")
    if not wide:
        return None
    time = tuple(table.need(name) for name in columns.time) or time_columns(table, ())
    ids = tuple(table.need(name) for name in columns.id)
    taken = {*time, *ids, *(table.find(name) for name in (*columns.known, *columns.past, *columns.static))}
    if not (series := number_columns(table, taken)):
        raise UsageError("wide is set, but no column holds numbers; remove it, or check the file")
    roles = {"id": (*ids, _HEADER), "time": time, "target": columns.target or _VALUE}
    unread = [name for name in table.columns if name not in series]
    return _melt(table, series, columns.model_copy(update=roles), unread, "no series of numbers")


def _melt(table: Table, names: list[str], roles: Columns, unread: list[str], lack: str) -> tuple[Table, Columns]:
    values = concatenate([table.columns[name] for name in names])
    keep = np.arange(len(values))
    if not roles.known:
        # An empty cell is only the table's shape: the years before a country existed. With known-ahead columns it
        # marks a row of future values.
        texts, codes = distinct(values)
        keep = np.flatnonzero(~is_missing(texts)[codes])
    header, row = np.divmod(keep, table.rows)
    wanted = {table.find(name) for name in (*roles.id, *roles.time, *roles.known, *roles.past, *roles.static)}
    long = {name: column.take(row) for name, column in table.columns.items() if name in wanted}
    long[_HEADER] = pa.chunked_array([pa.DictionaryArray.from_arrays(header.astype(np.int32), names)])
    long[str(roles.target)] = values.take(keep)
    unread = [name for name in unread if name not in wanted and not is_missing(distinct(table.columns[name])[0]).all()]
    notes: tuple[str, ...] = (f"Columns that are {lack} are left out: {listed(unread)}.",) if unread else ()
    if len(empty := np.flatnonzero(np.bincount(row, minlength=table.rows) == 0)):
        example = next(iter(table.columns.values()))[int(empty[-1])].as_py() or ""
        notes += (f"Rows with no value in any column are dropped: {len(empty):,}, such as '{str(example)[:60]}'.",)
    return replace(table, columns=long, notes=table.notes + notes, parts={}), roles
