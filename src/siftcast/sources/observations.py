"""From a table to a pull: each role's column read as what the role needs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from siftcast.core.arrays import Floats, Mask, as_array
from siftcast.core.data.intake.pull import REGRESSOR, Cursor, Pull, no_cells
from siftcast.core.errors import DataRejected
from siftcast.core.spec.job import Task
from siftcast.core.spec.source import Columns, Reading
from siftcast.core.time.holidays import regional_differences
from siftcast.sources.cells import Column, Parsed, as_mask, distinct, is_missing, is_text, texts
from siftcast.sources.labels import read_ids, read_labels
from siftcast.sources.layouts import lengthen
from siftcast.sources.numbers import decimal_shown, read_numbers
from siftcast.sources.roles import holds_numbers, resolve
from siftcast.sources.static import with_static
from siftcast.sources.table import Table
from siftcast.sources.times import join_parts, read_times
from siftcast.sources.total_rows import total_series

_LONGEST_TEXT = 200
_EXAMPLES = 20


def observe(table: Table, task: Task, reading: Reading, memory: Cursor) -> Pull:
    """Type the table's cells. The pull's cursor holds what was worked out, for the next pull's ``memory``.

    A later pull may be too small to show which column is the id or whether days come first, and must not differ.
    """
    columns = remembered_roles(memory) or task.columns
    if not table.rows:
        return empty(columns, memory)
    if wide := lengthen(table, task.columns, reading.wide):
        table, columns = wide
        if not table.rows:
            return empty(columns, memory)
    elif "columns" not in memory:
        columns = resolve(table, task, columns)
    pull = read_roles(table, columns, reading, memory)
    if task.holidays:  # said once, since a business that spans the country has nothing to mend
        differences = None if memory.get("holidays") == task.holidays else regional_differences(task.holidays)
        notes = (*pull.notes, *filter(None, [differences]))
        pull = replace(pull, cursor=pull.cursor | {"holidays": task.holidays}, notes=notes)
    if wide:
        return replace(pull, totals=total_series(pull.frame))
    return replace(pull, cursor=pull.cursor | {"columns": columns.model_dump(mode="json")})


def remembered_roles(memory: Cursor) -> Columns | None:
    return Columns.model_validate(memory["columns"]) if "columns" in memory else None


def empty(columns: Columns, cursor: Cursor) -> Pull:
    kinds: dict[str, Any] = {
        "series": pd.CategoricalDtype(pd.Index([], dtype="str")),
        "time": "M8[us]",
        "value": "float64",
    }
    kinds |= {REGRESSOR + name: "float64" for name in (*columns.known, *columns.past)}
    return Pull(pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in kinds.items()}), columns, cursor=cursor)


def read_roles(table: Table, columns: Columns, reading: Reading, memory: Cursor) -> Pull:
    """The rows of a table whose roles are settled. With no target, each row counts as 1."""
    for name in (*columns.time, *filter(None, [columns.target])):
        table.refuse_renamed(table.need(name), columns.known)
    # A small pull may hold only numbers such as 2.146, so the mark that an earlier one showed outranks the usual one.
    marks = _remembered(memory, "decimals")

    def numbers(name: str) -> Parsed[Floats]:
        column = table.columns[table.need(name)]
        read = read_numbers(column, name, reading, marks.get(name, table.usual_decimal))
        if is_text(column) and (shown := decimal_shown(column)):
            marks[name] = shown
        return read

    cells = {"time": join_parts({name: table.columns[table.need(name)] for name in columns.time})}
    time_name = " + ".join(columns.time)
    times = read_times(cells["time"], time_name, reading.date_format, str(memory.get("order")))
    parsed: dict[str, Parsed[Any]] = {}
    if columns.id:
        parsed["series"] = read_ids([table.columns[table.need(name)] for name in columns.id])
    else:
        alone = pd.Categorical.from_codes(np.zeros(table.rows, np.int8), pd.Index([columns.target or "count"]))
        parsed["series"] = Parsed(alone, np.zeros(table.rows, bool))
    parsed["time"] = Parsed(times.values, np.asarray(times.values.isna()), times.notes)
    if columns.target:
        cells["value"] = table.columns[table.need(columns.target)]
        parsed["value"] = numbers(columns.target)
    else:
        parsed["value"] = Parsed(np.ones(table.rows), np.zeros(table.rows, bool))
    kinds = _remembered(memory, "kinds")
    for name in (*columns.known, *columns.past):
        column = cells[REGRESSOR + name] = table.columns[table.need(name)]
        if name not in kinds and (kind := _kind(column)):
            kinds[name] = kind
        parsed[REGRESSOR + name] = read_labels(column, reading) if kinds.get(name) == "text" else numbers(name)

    frame = pd.DataFrame({name: column.values for name, column in parsed.items()}, copy=False)
    is_row = ~_is_filler(parsed, cells["time"], counting=not columns.target)
    unreadable = _unreadable(parsed, cells, is_row)
    if not is_row.all():
        frame = frame[is_row].reset_index(drop=True)
        frame["series"] = frame["series"].cat.remove_unused_categories()
    if parsed["time"].unreadable.all() and (example := max(texts(cells["time"][:3]).to_pylist())):
        raise DataRejected(
            f"column '{time_name}' holds no dates that can be read, only text such as '{example[:40]}'. "
            "Name another with columns.time (--time), or give source.date_format (--date-format), such as %d%m%Y"
        )
    notes = (*table.notes, *_dropped(table, ~is_row), *(note for column in parsed.values() for note in column.notes))
    cursor: Cursor = {"order": times.order or memory.get("order"), "kinds": kinds, "decimals": marks}
    return with_static(Pull(frame, columns, unreadable, cursor=cursor, notes=notes), table, is_row, reading)


def _remembered(memory: Cursor, name: str) -> dict[str, Any]:
    return dict(earlier) if isinstance(earlier := memory.get(name), dict) else {}


def _dropped(table: Table, is_filler: Mask) -> tuple[str, ...]:
    """A note of the titles, empty rows and footnotes, so that every row of the source is accounted for."""
    places = np.flatnonzero(is_filler)
    if not (count := len(table.titles) + len(places)):
        return ()
    cells = [texts(column.take(places[:_EXAMPLES])).to_pylist() for column in table.columns.values()]
    written = (" ".join(filter(None, row)) for row in zip(*cells, strict=True))
    example = next(filter(None, (*written, *table.titles)), "")[:60]
    rows = "1 row with no time and no value is" if count == 1 else f"{count:,} rows with no time and no value are"
    return (f"{rows} dropped" + (f", such as '{example}'." if example else "."),)


def _kind(column: Column) -> str | None:
    """Whether a regressor holds numbers or text; None while it has held nothing."""
    if column.null_count == len(column):
        return None
    if pa.types.is_boolean(column.type) or holds_numbers(column):
        return "number"
    labels, _ = distinct(column)
    filled = labels.filter(~is_missing(labels))
    if not len(filled):
        return None
    flags = set(pc.utf8_lower(filled[:5]).to_pylist()) <= {"true", "false"}
    return "number" if flags or (is_text(column) and holds_numbers(pa.chunked_array([filled]))) else "text"


def _is_filler(parsed: dict[str, Parsed[Any]], time_cells: Column, counting: bool) -> Mask:
    """Rows with neither a time nor a target, such as empty rows and footnotes. They hold no observation to lose."""
    timeless = parsed["time"].unreadable
    if not timeless.any():
        return timeless
    if counting:
        return timeless & as_mask(pc.equal(texts(time_cells), ""))
    return as_array(timeless & np.isnan(parsed["value"].values) & ~parsed["value"].unreadable)


def _unreadable(parsed: dict[str, Parsed[Any]], cells: dict[str, Column], is_row: Mask) -> pd.DataFrame:
    found = []
    for name, column in parsed.items():
        if len(rows := np.flatnonzero(column.unreadable & is_row)):
            text = (
                pc.utf8_slice_codeunits(texts(cells[name].take(rows)), 0, _LONGEST_TEXT).to_pandas()
                if name in cells
                else ""
            )
            found.append(pd.DataFrame({"row": np.cumsum(is_row)[rows] - 1, "column": name, "text": text}))
    return pd.concat(found, ignore_index=True) if found else no_cells()
