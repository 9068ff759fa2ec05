"""Frames as CSV, xlsx or Parquet files, in which users' text stays text."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from siftcast.core.errors import UsageError
from siftcast.sources.files import find
from siftcast.store.files import replacing

_SHEET_ROWS = 1_048_575
# A spreadsheet runs a cell that starts like this. A plain signed number is harmless, and stays as it is.
_FORMULA = r"^(?![-+]?\d+(?:\.\d+)?$)(?=\s*[-+=@]|[\t\r])"


def check_destination(path: Path, source: str | None = None) -> None:
    """Refuse now what would fail, or destroy the input, after the work is done."""
    if path.is_dir() or path.suffix.lower() not in _WRITERS:
        raise UsageError(f"cannot write {path}; name a file that ends in .csv, .xlsx or .parquet")
    if not path.parent.is_dir():
        raise UsageError(f"no folder {path.parent}; create it first")
    if source and path.exists() and any(map(path.samefile, find(source))):
        raise UsageError(f"{path} is the input, and would be lost; name another file")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the kind of file that the name asks for. A reader sees the old file or the new, never a part."""
    check_destination(path)
    try:
        with replacing(path) as file:
            _WRITERS[path.suffix.lower()](frame, file)
    except OSError as error:
        raise UsageError(f"cannot write {path} ({error.strerror}); close it if it is open, or name another") from None


def print_csv(frame: pd.DataFrame) -> None:
    content = io.BytesIO()
    _write_csv(frame, content)
    sys.stdout.buffer.write(content.getbuffer())
    sys.stdout.flush()


def time_texts(times: pd.Series) -> pd.Categorical:
    """ISO 8601, as bare dates if every time is a midnight without a zone."""
    codes, distinct = pd.factorize(times)
    moments = pd.DatetimeIndex(distinct)
    texts = moments.astype("str") if moments.tz is None else pd.Index([moment.isoformat() for moment in moments])
    return pd.Categorical.from_codes(codes, texts)


def _write_csv(frame: pd.DataFrame, file: IO[bytes]) -> None:
    columns, quoting = [], "none"
    for _, values in frame.items():
        if values.dtype.kind == "M":
            columns.append(pa.array(time_texts(values)))
        elif values.dtype.kind == "O":
            codes, distinct = pd.factorize(values)
            texts = _inert(pd.Index(distinct))
            quoting = "needed" if texts.str.contains(r'[,;\t"\r\n]').any() else quoting
            columns.append(pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0)))
        else:
            columns.append(pa.array(values))
    # Arrow writes numbers ten times as fast as pandas, but quotes either all text or none.
    file.write(pd.DataFrame(columns=_inert(frame.columns)).to_csv(index=False, lineterminator="\n").encode())
    table = pa.table(columns, [str(name) for name in frame.columns])
    csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style=quoting))


def _inert(texts: pd.Index) -> pd.Index:
    return pd.Index(texts.astype("str").astype(object).str.replace(_FORMULA, "'", regex=True), dtype=object)


def _write_xlsx(frame: pd.DataFrame, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(frame) > _SHEET_ROWS:
        raise UsageError(f"{len(frame):,} rows do not fit a sheet of {_SHEET_ROWS:,}; write .csv or .parquet")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("siftcast")
    sheet.freeze_panes = "A2"
    for letter in "AB":
        sheet.column_dimensions[letter].width = 24

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        return text

    sheet.append([cell(str(name)) for name in frame.columns])
    for row in zip(*(_for_sheet(values) for _, values in frame.items()), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(file)


def _for_sheet(values: pd.Series) -> list[Any]:
    if values.dtype.kind != "M":
        return values.tolist()
    if values.dt.tz or values.min() < pd.Timestamp("1900-03-01"):  # a sheet's dates have no zone and start in 1900
        return time_texts(values).tolist()
    return values.dt.date.tolist() if values.equals(values.dt.normalize()) else values.tolist()


def _write_parquet(frame: pd.DataFrame, file: IO[bytes]) -> None:
    frame.astype({name: "str" for name in frame if frame[name].dtype == "category"}).to_parquet(file, index=False)


_WRITERS: dict[str, Callable[[pd.DataFrame, IO[bytes]], None]] = {
    "": _write_csv,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
}
