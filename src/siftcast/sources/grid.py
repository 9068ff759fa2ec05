"""Finding the table in a grid of text, such as a sheet or a CSV file: which row is the header, and which are titles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from siftcast.sources.cells import MISSING, Column, as_mask
from siftcast.sources.dates import MONTHS
from siftcast.sources.layouts import period_headers
from siftcast.sources.roles import TIME_NAME
from siftcast.sources.table import Damaged, Table

_SAMPLE = 400
# Digits, and no word but those that dates and amounts hold.
_FIGURE = re.compile(
    rf"(?=.*\d)(?:[\W\d]|(?<![^\W\d])(?:{'|'.join(MONTHS)}|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[tzqwme]|[ap]m|utc|gmt"
    r"|st|nd|rd|th|usd|eur|gbp|chf|[年月日])(?![^\W\d]))+"
)
_LONGEST_FIGURE = 60
_MOST_HEADERS = 10_000  # any more are set aside like other rows of text
_UNSPLIT = r'\d[-/.]\d[^ ]*(?: [\d:]+)?"?[,;|\t][^ ]*\d'  # a date, a separator and a figure in one cell

Row = list[str]


def find_table(grid: Sequence[Column], header: bool | None, usual_decimal: str | None = ".") -> Table:
    """The table under the header. In ``grid``, "" is an empty cell and null is past the end of a short row."""
    cells = zip(*(column[:_SAMPLE].to_pylist() for column in grid), strict=True)
    rows = {place: row for place, raw in enumerate(cells) if any(row := [(cell or "").strip() for cell in raw])}
    if not rows:
        return Table({})
    top, is_header = _top_row(rows)
    if is_header if header is None else header:
        width = sum(column[top].is_valid for column in grid)
        names, body = rows[top][:width], _spoil_misfits([column[top + 1 :] for column in grid], width)
    else:
        top = min(top, next((place for place, row in rows.items() if _starts_alike(row, rows[top])), top))
        width = max(_extent(row) for row in rows.values())
        names, body = [""] * width, _spoil_misfits([column[top:] for column in grid], width)
    body, repeats = _without_headers(body, names)
    titles = repeats + tuple(" ".join(filter(None, row)) for place, row in rows.items() if place < top)
    return replace(Table.of(names, body, usual_decimal), titles=titles)


def _without_headers(body: list[Column], names: Row) -> tuple[list[Column], tuple[str, ...]]:
    """Files that were joined end to end repeat their header. Under one in another order, the rows would be misread."""
    named = sorted(filter(None, names))
    if len(named) < 2:
        return body, ()
    place = names.index(named[0])
    keep = np.ones(len(body[0]), bool)
    for row in np.flatnonzero(as_mask(pc.is_in(body[place], pa.array(named)))).tolist()[:_MOST_HEADERS]:
        cells = [(column[row].as_py() or "").strip() for column in body]
        if cells != names and sorted(filter(None, cells)) == named:
            raise Damaged("its header comes again with the columns in another order; save each table as its own file")
        keep[row] = cells != names
    if keep.all():
        return body, ()
    return [column.filter(keep) for column in body], (" ".join(filter(None, names)),) * int((~keep).sum())


def _starts_alike(row: Row, full: Row) -> bool:
    """Whether this is a row of the same table, from before its last columns were filled."""
    pairs = list(zip(row[: _extent(row)], full, strict=False))
    return len(pairs) > 1 and all(_is_figure(cell) == _is_figure(other) for cell, other in pairs)


def _top_row(rows: dict[int, Row]) -> tuple[int, bool]:
    """Where the table starts, and whether with a header: the row that has words above the columns of figures."""
    lower = list(rows.values())[len(rows) // 2 :][-40:]
    figures = [i for i, cells in enumerate(zip(*lower, strict=True)) if _mostly_figures(cells)]
    usual_extent = min(max(2, median_low(_extent(row) for row in lower)), max(figures, default=0) + 1)
    first = next(
        (p for p, row in rows.items() if _extent(row) >= usual_extent and _mostly_figures([row[i] for i in figures])),
        None,
    )
    above = [place for place in rows if first is None or place < first]

    def words(place: int) -> int:
        return sum(bool(rows[place][i]) and not _is_figure(rows[place][i]) for i in figures or range(len(rows[place])))

    def merit(place: int) -> tuple[int, bool, int]:
        return words(place), _names_time(rows[place]), place

    best = max(above, key=merit, default=None)
    if best is not None and (first is None or (2 * words(best) >= len(figures) and _extent(rows[best]) > 1)):
        return best, True
    assert first is not None
    # A wide table's header holds figures too: periods, or numbered series beside a word for the time.
    return first, _names_time(rows[first][:1]) or bool(period_headers([cell for cell in rows[first] if cell]))


def _names_time(row: Row) -> bool:
    return any(TIME_NAME.fullmatch(cell.lower()) for cell in row)


def _is_figure(cell: str) -> bool:
    return len(cell) <= _LONGEST_FIGURE and bool(_FIGURE.fullmatch(cell.lower()))


def _mostly_figures(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(map(_is_figure, filled)) > len(filled)


def _extent(row: Row) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _spoil_misfits(body: list[Column], width: int) -> list[Column]:
    """Rows that have more cells than the header, as an unquoted 1,234 gives, or that another separator has left whole.

    Each of their cells becomes the whole row, which is neither a time nor a number, so it is set aside as received.
    """
    extra = [as_mask(pc.not_equal(pc.utf8_trim_whitespace(column), "")) for column in body[width:]]
    if width > 1 and body[1].null_count:
        extra.append(as_mask(pc.and_(body[1].is_null(), pc.match_substring_regex(body[0], _UNSPLIT))))
    if not np.any(extra):
        return body[:width]
    line = pc.binary_join_element_wise(*body, " | ", null_handling="skip")
    return [pc.if_else(pa.array(np.any(extra, axis=0)), line, column) for column in body[:width]]
