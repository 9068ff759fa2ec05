"""A file, or the files that a pattern matches."""

import glob
import hashlib
import time
from difflib import get_close_matches
from pathlib import Path

from siftcast.core.errors import DataRejected, PassingFault, UsageError
from siftcast.core.spec.source import Reading
from siftcast.sources.formats import check_size, format_of, read_table, unpack
from siftcast.sources.table import Damaged, Table, stack

# Seconds for which a job's file must have been left alone. One that stops in the middle of a line gets longer.
QUIET, QUIET_MID_LINE = 0.2, 3.0
_STILL_ARRIVING = 600  # a damaged file younger than this may be an upload that has stalled
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".filepart")


class NoFile(UsageError):
    """Nothing is at the path."""


def find(pattern: str) -> list[Path]:
    """The files in name order, without a spreadsheet's lock files or downloads in progress."""
    path = Path(pattern)
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file, or a pattern such as {path / '*.csv'}")
    if path.exists():
        return [path]
    found = [Path(name) for name in sorted(glob.glob(pattern, recursive=True))]  # noqa: PTH207
    if found := [
        file for file in found if file.is_file() and not file.name.startswith("~$") and file.suffix not in _UNFINISHED
    ]:
        return found
    nearest = get_close_matches(path.name, [file.name for file in path.parent.glob("*")], n=1)
    raise NoFile(f"no file {pattern}; " + (f"did you mean {nearest[0]}?" if nearest else "check the path"))


def fingerprint(paths: list[Path]) -> str:
    """Changes when any file does, even one whose modification time is put back."""
    try:
        stats = [(str(path), path.stat()) for path in paths]
    except OSError as error:
        raise PassingFault(f"{error.filename} went away while it was being read") from None
    marks = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats]
    return hashlib.sha256(repr(marks).encode()).hexdigest()


def read_files(paths: list[Path], reading: Reading) -> Table:
    return stack({str(path): _read(path, reading) for path in paths})


def read_settled(paths: list[Path], reading: Reading, before: str) -> Table:
    """As ``read_files``, for files that another program may still be writing."""
    try:
        table = read_files(paths, reading)
        newest = max(paths, key=_modified)
        time.sleep(max(0.0, _quiet_needed(newest, reading) - abs(time.time() - _modified(newest))))
    except Damaged as error:
        if fingerprint(paths) != before or time.time() - max(map(_modified, paths)) < _STILL_ARRIVING:
            raise PassingFault(f"{error}. It may still be being written") from None
        raise
    except FileNotFoundError as error:
        raise PassingFault(f"{error.filename} went away while it was being read") from None
    if fingerprint(paths) != before:
        raise PassingFault(f"{newest} is still being written; to avoid the wait, write it elsewhere and rename it")
    return table


def _read(path: Path, reading: Reading) -> Table:
    try:
        check_size(path.stat().st_size)
        data, name = unpack(path.read_bytes(), path.name)
        return read_table(data, format_of(name, reading), reading)
    except PermissionError:
        raise UsageError(f"{path} may not be read; give this user access, or close the program that holds it") from None
    except (DataRejected, UsageError) as error:
        raise type(error)(f"{path}: {error}") from None


def _modified(path: Path) -> float:
    return path.stat().st_mtime


def _quiet_needed(path: Path, reading: Reading) -> float:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") and reading.format != "csv":
        return QUIET  # the other formats show by themselves that they stop short
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2))
        return QUIET if file.read().rstrip(b"\0").endswith((b"\n", b"\r")) else QUIET_MID_LINE
