"""From the bytes of a file or a response to a table."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from dataclasses import replace
from datetime import datetime, time
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from siftcast.core.errors import DataRejected, UsageError
from siftcast.core.limits import MAX_ROWS, check_limit
from siftcast.core.spec.source import FileFormat, Reading
from siftcast.sources.delimited import read_delimited
from siftcast.sources.grid import find_table
from siftcast.sources.records import table_of_records
from siftcast.sources.table import Damaged, Table, listed

MAX_BYTES = 2_000_000_000

# What programs, "Unicode text" and Excel on Windows write. Guesses among other code pages garble names.
_USUAL_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_FORMATS: dict[str, FileFormat] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "xlsx"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
}
# By first bytes, since a server may or may not have unpacked a file whose name ends in .gz.
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}


def unpack(data: bytes, name: str) -> tuple[bytes, str]:
    """The content of a compressed file, and its name; any other file as it is."""
    path = PurePosixPath(name.lower())
    try:
        if path.suffix == ".zip":
            archive = zipfile.ZipFile(io.BytesIO(data))
            members = [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]
            if len(members) != 1:
                raise UsageError(f"the archive holds {listed(members) or 'nothing'}; unpack the file that you want")
            return _read_all(archive.open(members[0])), members[0]
        for signature, unpacker in _UNPACKERS.items():
            if re.match(signature, data):
                data = _read_all(unpacker(io.BytesIO(data)))
    except (EOFError, OSError, RuntimeError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        raise Damaged(f"it cannot be unpacked ({error})") from None
    return data, path.stem if path.suffix in (".gz", ".bz2", ".xz", ".zst") else name


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise DataRejected(f"it holds more than {MAX_BYTES / 1e9:g} GB; split it into several files, or use a database")


def format_of(name: str, reading: Reading) -> FileFormat:
    return reading.format or _FORMATS.get(PurePosixPath(name.lower()).suffix, "csv")


def read_table(data: bytes, kind: FileFormat, reading: Reading) -> Table:
    if kind == "parquet":
        return _parquet(data)
    if kind == "xlsx":
        return _workbook(data, reading)
    if kind == "json":
        return table_of_records(read_json(data, reading), reading)
    return read_delimited(_decode(data, reading), reading)


def read_json(data: bytes, reading: Reading) -> Any:
    """A JSON document, or the list of those that follow each other in JSON Lines. Numbers stay as written."""
    text = _decode(data, reading).strip()
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    try:
        document, end = decoder.raw_decode(text or "[]")
        if end >= len(text):
            return document
        return decoder.decode("[" + ",\n".join(line for line in re.split("\r\n?|\n", text) if line.strip()) + "]")
    except json.JSONDecodeError as error:
        raise Damaged(f"it is not JSON ({error.msg} on line {error.lineno})") from None
    except RecursionError:
        raise Damaged("its JSON is nested too deeply") from None


def _read_all(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 24):
        content.write(block)
        check_size(content.tell())
    return content.getvalue()


def _decode(data: bytes, reading: Reading) -> str:
    from charset_normalizer import from_bytes

    encodings = [reading.encoding.removesuffix("-sig")] if reading.encoding else _USUAL_ENCODINGS
    found = from_bytes(data, cp_isolation=encodings, threshold=1e9, preemptive_behaviour=False, steps=1)
    best = min(found, key=lambda match: match.encoding == "cp1252", default=None)
    if best is None:
        raise Damaged("it is not text in a known encoding; set source.encoding (--encoding) or source.format")
    return str(best)


def _parquet(data: bytes) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_limit(file.metadata.num_rows, MAX_ROWS, "rows", "leave out old rows, or split the series among jobs")
        table = file.read()
    except pa.ArrowException, OSError:
        raise Damaged("it is not a whole Parquet file") from None
    return Table.of(table.column_names, table.columns)


def _workbook(data: bytes, reading: Reading) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if reading.sheet and reading.sheet not in book.sheet_names:
            raise UsageError(f"no sheet '{reading.sheet}'; the sheets are {listed(book.sheet_names)}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in ([reading.sheet] if reading.sheet else visible)
        }
    except CalamineError:
        raise Damaged("it is not a whole workbook") from None
    filled = [name for name, rows in sheets.items() if _holds_table(rows)]
    if len(filled) > 1:
        raise UsageError(f"several sheets hold tables: {listed(filled)}. Name one with source.sheet (--sheet)")
    chosen = filled[0] if filled else max(sheets, key=lambda name: len(sheets[name]), default="")
    table = _sheet(sheets.pop(chosen, []), reading)
    # The newest of a sheet for each month may have too few rows to look like a table, but it has the same header.
    if alike := [name for name, rows in sheets.items() if _has_header(rows, table)]:
        raise UsageError(
            f"several sheets hold tables: {listed([chosen, *alike])}. Name one with source.sheet (--sheet)"
        )
    unread = [] if reading.sheet else [name for name in book.sheet_names if name != chosen and sheets.get(name, True)]
    return replace(table, notes=(f"The sheet '{chosen}' is read, and not {listed(unread)}.",) if unread else ())


def _sheet(rows: list[list[Any]], reading: Reading) -> Table:
    cells = ([_cell_text(cell) for cell in column] for column in zip(*rows, strict=True))
    return find_table([pa.chunked_array([column], pa.string()) for column in cells], reading.header)


def _has_header(rows: list[list[Any]], table: Table) -> bool:
    """Whether the table's header stands above some row of this sheet."""
    names = {name for name in table.columns if not name.isdecimal()}
    return len(names) > 1 and any(names <= {_cell_text(cell).strip() for cell in row} for row in rows[:-1][:100])


def _holds_table(rows: list[list[Any]]) -> bool:
    """Whether several rows have room for a time and a value, which a sheet of notes has not."""
    return sum(sum(any(map(str.isdigit, str(cell))) for cell in row) > 1 for row in rows[:100]) > 2


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
