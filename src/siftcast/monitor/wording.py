"""Numbers and times as an operator would say them."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from siftcast.store.reports_storage import Storage

NOTHING = "\N{EN DASH}"
# A folder's name may hold spaces, but a word with a dot or a comma before a space has ended the path.
_FOLDERS = re.compile(r"""(?<![^\s('"])(?:/|[A-Za-z]:\\)(?:(?:[^\s/\\.,;:]+ ){0,3}[^\s/\\]+[/\\])+""")


def number(value: float | None, digits: int = 3) -> str:
    """So many significant digits, but every digit before the point."""
    if value is None or not math.isfinite(value):
        return NOTHING
    if value == int(value) or abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{value:#,.{digits}g}".rstrip(".")


def score(value: float | None) -> str:
    """A scaled error, which is read down a column and so keeps two decimals."""
    return number(value) if value is None or not abs(value) < 100 else f"{value:.2f}"


def percent(share: float | None) -> str:
    return NOTHING if share is None or not math.isfinite(share) else f"{share:,.0%}"


def fine_percent(share: float | None) -> str:
    """An error as a share, which is often only a few per cent."""
    return percent(share) if share is None or not abs(share) < 0.1 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def span(length: timedelta) -> str:
    """A length of time in its one most useful unit."""
    seconds = max(length.total_seconds(), 0)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(int(seconds // size), unit)
    return counted(round(seconds), "second")


def moment(time: datetime | None) -> str:
    """A time to the minute with any zone that it has, or the date alone at midnight."""
    if time is None:
        return NOTHING
    text = time.isoformat(" ")[:16]
    return text[:10] if text.endswith(" 00:00") else f"{text} {time:%Z}".rstrip()


def size(count: float) -> str:
    """A number of bytes."""
    unit, scale = next(pair for pair in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 0)) if count >= pair[1])
    return f"{number(count / (scale or 1e3), 2)} {unit}"


def growth(storage: Storage) -> str:
    text = f"The database holds {size(storage.size)}"
    if storage.per_cycle is not None:
        text += f", and grows by {size(storage.per_cycle)} a cycle"
    return text + ("." if storage.per_year is None else f", or about {size(storage.per_year)} a year.")


def without_folders(text: str) -> str:
    """A message with each absolute path cut down to its file's name."""
    return _FOLDERS.sub("", text)


def names(items: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def relative(time: datetime, now: datetime) -> str:
    return f"in {span(time - now)}" if time > now else f"{span(now - time)} ago"


def sentence(text: str | None) -> str:
    """A stored phrase with its capital and its full stop. A leading name such as ``sales.csv`` keeps its case."""
    if not text:
        return ""
    opening = text[0].upper() if text.split(" ")[0].isalpha() else text[0]
    return opening + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def words(name: str) -> str:
    """A stored name such as ``no_new_data``, for reading."""
    return name.replace("_", " ")
