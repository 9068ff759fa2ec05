"""CSV and its kin, split into cells by DuckDB."""

import re
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from siftcast.core.spec.source import Reading
from siftcast.sources.grid import find_table
from siftcast.sources.table import Damaged, Table

_USUAL_DECIMAL = {",": ".", ";": ","}
_HEAD = re.compile(r"(?:[^\n]*\n*){0,300}")
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"')
_COMMA_BETWEEN_WORDS = re.compile(r"\D,|,\D")
_STRAY_NULS = 5  # more in the first page, and it is not text
_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
# Every line is a row of text, a null means only "past the end of the row", and "#" or an apostrophe is part of an id.
_READ = """
    from read_csv(?, delim=?, columns=?, escape=?, strict_mode=?, auto_detect=false, header=false, null_padding=true,
        parallel=false, quote='"', comment='', nullstr='\x1e')
"""
_END = "\x1fend"  # a last row of our own, which is missing from the result if an open quote has run to the end


def read_delimited(text: str, reading: Reading) -> Table:
    if text.count("\0", 0, 4096) > _STRAY_NULS:
        raise Damaged("it is not text; set source.format (--format) or source.encoding (--encoding)")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = _HEAD.match(text)
    lines = re.split(r"\n+", _QUOTED.sub("x", head[0].replace('\\"', "") if head else ""))
    separator = _separator(lines)
    width = max(line.count(separator) for line in lines) + 2  # one to spare, to catch a later row that is too long
    return find_table(_cells(text, separator, width).columns, reading.header, _USUAL_DECIMAL.get(separator))


def _cells(text: str, separator: str, width: int) -> pa.Table:
    """The cells under a way of quoting that loses no row: RFC 4180's, that of MySQL and Spark, or else a loose one."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines((text, f"\n{_END}\n"))
        escapes = '"\\' if '\\"' in text else '"'
        grids = [grid for escape in escapes if (grid := _split(path, separator, width, escape, True)) is not None]
        if grids := [grid for grid in grids if '"' not in text or not _swallows_rows(grid, separator)]:
            return min(grids, key=_raggedness)
        if line := _line_with_open_quote(text):
            raise Damaged(f"the quote that opens on line {line} is not closed; close it, or remove it")
        if (grid := _split(path, separator, width, '"', False)) is None:
            raise Damaged("it is not CSV; check its quotes, or set source.format (--format)")
        return grid


def _split(path: Path, separator: str, width: int, escape: str, strict: bool) -> pa.Table | None:
    """None if the file does not keep to this way of quoting."""
    import duckdb

    columns = {str(place): "varchar" for place in range(width)}
    with duckdb.connect(config=_OFFLINE) as database:
        try:
            grid = database.sql(_READ, params=[str(path), separator, columns, escape, strict]).to_arrow_table()
        except duckdb.Error, OSError:
            return None
    return grid[:-1] if grid[0][-1:].to_pylist() == [_END] else None


def _raggedness(grid: pa.Table) -> int:
    return sum(min(column.null_count, grid.num_rows - column.null_count) for column in grid.columns)


def _line_with_open_quote(text: str) -> int | None:
    return next((number for number, line in enumerate(text.split("\n"), 1) if line.count('"') % 2), None)


def _swallows_rows(grid: pa.Table, separator: str) -> bool:
    """Whether two stray quotes, such as ditto marks, have made one cell of whole rows with figures in them."""
    per_row = sum(2 * column.null_count < grid.num_rows for column in grid.columns) - 1
    spanning = (cell for column in grid.columns for cell in column.filter(pc.match_substring(column, "\n")).to_pylist())
    return any(
        cell.count(separator) == per_row * len(re.findall("\n+", cell)) > 0
        and re.search(rf"\d{re.escape(separator)}\S", cell)
        for cell in spanning
    )


def _separator(lines: list[str]) -> str:
    """A comma between digits may be part of a number. DuckDB's sniffer overlooks that, and splits ``1.2.2024;3,5``."""
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    other = max("\t;|", key=counts.__getitem__)
    surely_commas = sum(bool(_COMMA_BETWEEN_WORDS.search(line)) for line in lines)
    return other if counts[other] >= surely_commas and 2 * counts[other] > counts[","] else ","
