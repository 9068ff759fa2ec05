"""Finding the rows in a JSON document."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Reading
from siftcast.sources.cells import Column, from_objects, texts
from siftcast.sources.grid import find_table
from siftcast.sources.table import Table, listed

ABSENT = object()

_DEEPEST = 4
_NOT_ROWS = ("links", "_links", "link", "fields")  # lists that APIs send beside their rows


def at(document: Any, path: str, default: Any = None) -> Any:
    """What a dotted path such as ``data.0.rows`` leads to. A list's last item is ``-1``."""
    if isinstance(document, dict) and path in document:  # a name with a dot, such as "@odata.nextLink"
        return document[path]
    for step in filter(None, path.split(".")):
        try:
            document = document[int(step)] if isinstance(document, list) else document[step]
        except LookupError, TypeError, ValueError:
            return None if document is None else default
    return document


def find_records(document: Any, reading: Reading) -> Any:
    """The part of a document that holds its rows, or None if no part looks so."""
    if reading.records:
        return at(document, reading.records)
    places = dict(_tables(document, "", _DEEPEST))
    filled = [path for path, rows in places.items() if rows]
    if len(filled) > 1:
        raise UsageError(f"the JSON holds several lists: {listed(filled)}. Name the rows with source.records")
    return places[filled[0]] if filled else [] if places else None


def table_of_records(document: Any, reading: Reading) -> Table:
    """A table from a list of objects, a list of lists or an object of columns, wherever it lies in the document."""
    rows = find_records(document, reading)
    if rows is None and not reading.records:
        rows = [document]  # JSON Lines with one line
    if isinstance(rows, dict) and _is_columns(rows):
        return Table.of(list(rows), [from_objects(values) for values in rows.values()])
    if not isinstance(rows, list):
        raise UsageError(f"the JSON has no rows at '{reading.records}'; correct source.records")
    if rows and all(isinstance(row, list) for row in rows):
        grid = [from_objects(texts(from_objects(cells))) for cells in zip_longest(*rows)]
        return find_table(grid, reading.header)
    fields = dict(_flatten(rows, "", _DEEPEST))
    columns = {name: column for name, column in fields.items() if column is not None}
    unread = [name for name in fields if name not in columns]
    notes = (f"Fields that hold lists are left out: {listed(unread)}.",) if unread else ()
    return replace(Table.of(list(columns), list(columns.values())), notes=notes)


def _tables(node: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list) and [type(part) for part in node] == [dict, list]:  # a summary, then the rows
        yield f"{path}.1".lstrip("."), node[1]
    elif (isinstance(node, list) and all(isinstance(row, dict | list) for row in node[:1])) or (
        isinstance(node, dict) and _is_columns(node)
    ):
        yield path, node
    elif isinstance(node, dict) and depth:
        for name, child in node.items():
            if name not in _NOT_ROWS:
                yield from _tables(child, f"{path}.{name}".lstrip("."), depth - 1)


def _is_columns(node: dict[str, Any]) -> bool:
    lists = [values for values in node.values() if isinstance(values, list)]
    flat = not any(isinstance(values[0], dict | list) for values in lists if values)
    return len(lists) == len(node) > 1 and flat and len({len(values) for values in lists}) == 1


def _flatten(rows: list[Any], prefix: str, depth: int) -> Iterator[tuple[str, Column | None]]:
    """Each field's column, or None for lists. Those of a nested object are named ``outer.inner``."""
    rows = [row if isinstance(row, dict) else {} for row in rows]
    for name in dict.fromkeys(chain.from_iterable(rows)):
        values = [row.get(name) for row in rows]
        first = next((value for value in values if value is not None), None)
        if isinstance(first, dict) and depth:
            yield from _flatten(values, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name, None if isinstance(first, dict | list) else from_objects(values)
