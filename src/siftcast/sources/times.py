"""What a column's times mean. One column has one format, chosen from all of its cells and never row by row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftcast.core.arrays import Ints, Mask, as_array
from siftcast.core.errors import UsageError
from siftcast.core.spec.source import DAY_FIRST, MONTH_FIRST, YEAR_FIRST
from siftcast.sources import dates
from siftcast.sources.cells import Column, as_mask, ascii_digits, cast_all, distinct, is_text, matches
from siftcast.sources.dates import Times, integers

ZONE_MARGIN = timedelta(days=2)  # more than any two wall clocks differ

# The names of the columns over which a time may be split, from the largest part to the smallest.
PARTS = {
    "year": "year|yr|yyyy|jahr|ann[ée]e|a[ñn]o|anno",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|mo|monat|mois|m[eê]s|mese",
    "week": "week|wk|woche|kw|semaine|semana",
    "day": "day|tag|jour|d[ií]a|giorno",
    "hour": "hour|hr|stunde|heure|hora",
    "minute": "minute|min",
}
_CLOCK = (
    r"^(?P<date>.*?\d)(?:(?:t|[,_ ]+(?:at )?)(?P<h>\d\d?)(?::|\.)(?P<m>\d\d?)(?:[:.](?P<s>\d\d)(?:[.,](?P<f>\d+))?)?"
    r"[\s\x{202f}]*(?P<half>[ap]?)(?:\.?m\.?)?\s*(?P<zone>(?:z|utc|gmt)?(?:(?P<zh>[-+]\d\d?):?(?P<zm>\d\d)?)?))?[.日]?$"
)
_COMPACT_CLOCK = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)[t ]?([0-2]\d)([0-5]\d)([0-5]\d)?(z?)$"
_COMPACT_HOUR = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)[t ]?([0-2]\d)$"
# Counts since an epoch, told apart by their size: the pattern, the epoch, microseconds a unit, and whether it is UTC.
_COUNTS = {
    "spreadsheet day numbers": (r"[1-7]\d{4}(?:\.\d+)?", "1899-12-30", 86_400e6, False),
    "Unix seconds": (r"\d{9,10}(?:\.\d+)?", "1970-01-01", 1e6, True),
    "Unix milliseconds": (r"\d{12,13}", "1970-01-01", 1e3, True),
}
_REGULAR = 0.6  # times that fill less of their span than this are scattered under any reading
_FEW_DATES = 12  # so few may be regular by chance, and do not overrule what an earlier pull showed
_NAT = np.datetime64("NaT", "us")
_MINUTE = np.timedelta64(60_000_000, "us")


@dataclass(frozen=True)
class ParsedTimes:
    values: pd.DatetimeIndex  # NaT where a cell could not be read
    order: str | None = None  # day-first or the like, where the spelling leaves it open
    notes: tuple[str, ...] = ()


def read_times(column: Column, name: str, date_format: str | None = None, last_order: str | None = None) -> ParsedTimes:
    """The column as times. ``last_order`` is what an earlier pull showed, and settles what these cells cannot."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        typed = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
        return ParsedTimes(pd.DatetimeIndex(typed.to_pandas()).rename(None))
    has_format = "%" in (date_format or "")
    if not has_format and (parsed := _iso(column)):
        return parsed
    texts, codes = distinct(column)
    parsed = _with_format(texts, str(date_format)) if has_format else _spelled(texts, name, date_format, last_order)
    return ParsedTimes(parsed.values.take(codes), parsed.order, parsed.notes)


def looks_like_time(texts: pa.Array) -> Mask:
    """Which texts name a day or a longer period in some layout."""
    parts = _split(pc.utf8_lower(texts))
    found = dates.readings(pc.struct_field(parts, "date").fill_null(""))
    dated = [np.zeros(len(texts), bool), *(~np.isnat(days) for days in found.values())]
    return as_array(np.any(dated, axis=0))


def part_named(name: str) -> str | None:
    return next((part for part, names in PARTS.items() if re.fullmatch(names, name.strip().lower())), None)


def join_parts(columns: Mapping[str, Column]) -> Column:
    """One column from a time split over several, such as year and month, or date and time of day."""
    if len(columns) == 1:
        return next(iter(columns.values()))
    names = list(columns)
    kinds = [part_named(name) for name in names]
    if all(kinds):
        names.sort(key=lambda name: list(PARTS).index(str(part_named(name))))
        kinds = [part_named(name) for name in names]
    elif len(names) > 3:
        kinds = [None, None, None, "hour", *["minute"] * (len(names) - 4)]
    pieces = []
    for place, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        texts, codes = distinct(columns[name])
        if place == 0:
            texts = pc.replace_substring_regex(texts, r"[ T]00:00:00(?:\.0+)?$", "")
        bare_number = {"quarter": r"q\1", "week": r"w\1", "hour": r"\1" if "minute" in kinds else r"\1:00"}
        texts = pc.replace_substring_regex(texts, r"^(\d\d?)$", bare_number.get(kind or "", r"\1"))
        pieces += [":" if kind == "minute" else " ", texts.take(codes)]
    return pa.chunked_array([pc.binary_join_element_wise(*pieces[1:], "")])


def _iso(column: Column) -> ParsedTimes | None:
    """The usual case, which costs less than finding the distinct cells would: ISO 8601 throughout, with no zone."""
    typed = cast_all(column, pa.timestamp("us")) if is_text(column) else None
    return None if typed is None else ParsedTimes(pd.DatetimeIndex(typed.to_numpy(), copy=False))


def _with_format(texts: pa.Array, date_format: str) -> ParsedTimes:
    try:
        times = pd.to_datetime(texts.to_pandas(), format=date_format, errors="coerce", utc="%z" in date_format)
    except (ValueError, re.error) as error:
        raise UsageError(f"date_format: {error}; give one such as %d/%m/%Y") from None
    return ParsedTimes(pd.DatetimeIndex(times).as_unit("us"))


def _split(texts: pa.Array) -> pa.StructArray:
    texts = pc.replace_substring_regex(ascii_digits(texts), _COMPACT_HOUR, r"\1 \2:00")
    texts = pc.replace_substring_regex(texts, _COMPACT_CLOCK, r"\1 \2:\3:\4\5")
    texts = pc.replace_substring_regex(texts, r":(z?)$", r"\1")
    parts = pc.extract_regex(texts, _CLOCK)
    # A text that does not end in a digit or a clock, such as "2015 jan", is all date.
    fields = {field.name: pc.struct_field(parts, field.name) for field in parts.type}
    fields["date"] = pc.coalesce(fields["date"], texts)
    return pa.StructArray.from_arrays([values.fill_null("") for values in fields.values()], list(fields))


def _spelled(texts: pa.Array, name: str, order: str | None, last_order: str | None) -> ParsedTimes:
    parts = _split(pc.utf8_lower(texts))
    days, codes = distinct(pa.chunked_array([pc.struct_field(parts, "date")]))
    clock = _time_of_day(parts)
    found = {layout: values[codes] + clock for layout, values in dates.readings(days).items()}
    readable = max((int((~np.isnat(values)).sum()) for values in found.values()), default=0)
    for kind, (pattern, epoch, unit, is_utc) in _COUNTS.items():
        fits = matches(texts, pattern)
        if fits.sum() > readable:
            counts = pc.if_else(fits, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
            seconds = np.round(counts * unit / 1e6).astype("m8[s]")  # a day's fraction is never exact
            times = pd.DatetimeIndex(np.datetime64(epoch, "us") + seconds, tz="UTC" if is_utc else None)
            return ParsedTimes(times, notes=(f"'{name}' is read as {kind}.",))
    if not readable:
        return ParsedTimes(pd.DatetimeIndex(np.full(len(texts), _NAT)))
    layout, notes = _choose(found, texts, name, order, last_order)
    open_order = layout if layout in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST) else None
    return ParsedTimes(_with_offsets(found[layout], parts), open_order, notes)


def _time_of_day(parts: pa.StructArray) -> NDArray[np.timedelta64]:
    hour, minute, second = (integers(parts, group) for group in "hms")
    half = pc.struct_field(parts, "half")
    valid = (hour <= np.where(matches(half, "[ap]"), 12, 24)) & (minute < 60) & (second <= 60)
    hour = np.where(matches(half, "[ap]"), hour % 12 + 12 * matches(half, "p"), hour)
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(pc.struct_field(parts, "f"), 0, 6), 6, "0").cast(pa.int64())
    micros = ((hour * 60 + minute) * 60 + second) * 1_000_000 + np.asarray(fraction)
    return np.where(valid, micros.astype("m8[us]"), np.timedelta64("NaT", "us"))


def _choose(
    found: dict[str, Times], texts: pa.Array, name: str, order: str | None, last_order: str | None
) -> tuple[str, tuple[str, ...]]:
    """The layout that reads nearly every cell; between several, the one that gives regular times."""
    counts = {layout: int((~np.isnat(values)).sum()) for layout, values in found.items()}
    # Nearly, so that one mistyped cell cannot swap the days and months of all the others.
    rivals = [layout for layout in found if counts[layout] >= 0.9 * max(counts.values())]
    if order in found and {DAY_FIRST, MONTH_FIRST, YEAR_FIRST} & set(rivals):
        return str(order), ()
    if len(rivals) == 1:
        return rivals[0], ()
    if last_order in rivals and len(texts) <= _FEW_DATES and counts[str(last_order)] == max(counts.values()):
        return str(last_order), ()
    fill = {layout: _fill(found[layout]) for layout in rivals}
    fullest = max(fill.values())
    regular = [layout for layout in rivals if fill[layout] * 1.5 > fullest or fullest < _REGULAR]
    most = max(counts[layout] for layout in regular)
    best = [layout for layout in regular if counts[layout] == most]
    if last_order in best:
        return str(last_order), ()
    if YEAR_FIRST in best and min(best, key=lambda layout: _span(found[layout])) == YEAR_FIRST != best[0]:
        raise UsageError(
            f"in column '{name}', does {texts[0].as_py()} give the year first? "
            f"Set source.date_format (--date-format) to {YEAR_FIRST}, {DAY_FIRST} or {MONTH_FIRST}"
        )
    if DAY_FIRST in best and MONTH_FIRST in best:
        differ = (found[DAY_FIRST] != found[MONTH_FIRST]) & ~np.isnat(found[DAY_FIRST])
        if differ.any():
            raise UsageError(
                f"in column '{name}', does {texts[int(differ.argmax())].as_py()} give the day or the month first? "
                f"Set source.date_format (--date-format) to {DAY_FIRST} or {MONTH_FIRST}"
            )
    by_regularity = {DAY_FIRST, MONTH_FIRST} <= set(rivals) and not {DAY_FIRST, MONTH_FIRST} <= set(regular)
    return best[0], (f"'{name}' is read {best[0]}, since only that gives regular dates.",) if by_regularity else ()


def _span(times: Times) -> int:
    return int(np.ptp(times[~np.isnat(times)].view(np.int64)))


def _fill(times: Times) -> float:
    """The share of the steps between the first day and the last that are present."""
    times = times[~np.isnat(times)]
    days = np.sort(pd.unique(times.astype("M8[D]").view(np.int64))).view("M8[D]")
    several_a_day = len(days) < len(pd.unique(times))
    days = days[np.abs(days - days[len(days) // 2]) < np.timedelta64(50 * 365, "D")]  # not a stray 1900 or 9999
    months = days.astype("M8[M]")
    monthly = len(np.unique(days - months)) == 1 or bool(((days + dates.ONE_DAY).astype("M8[M]") != months).all())
    steps: Ints = np.diff((months if monthly and not several_a_day else days).astype(np.int64))
    if not len(steps):
        return 1.0
    return float(len(steps) * (1 if several_a_day else np.gcd.reduce(steps)) / steps.sum())


def _with_offsets(times: Times, parts: pa.StructArray) -> pd.DatetimeIndex:
    """Zone-aware if most cells give an offset. Cells of the other kind cannot be compared, so are unreadable."""
    read = ~np.isnat(times)
    zoned = as_mask(pc.not_equal(pc.struct_field(parts, "zone"), ""))
    if 2 * (zoned & read).sum() <= read.sum():
        return pd.DatetimeIndex(np.where(zoned, _NAT, times))
    hours = pc.struct_field(parts, "zh")
    unsigned = pa.StructArray.from_arrays([pc.utf8_ltrim(hours, "+-")], ["h"])
    offsets = np.where(matches(hours, "-.*"), -1, 1) * (integers(unsigned, "h") * 60 + integers(parts, "zm"))
    read &= zoned & (np.abs(offsets) <= 18 * 60)
    times, used = np.where(read, times, _NAT), np.unique(offsets[read])
    if len(used) > 1 and (times[read] == times[read].astype("M8[D]")).all():
        return pd.DatetimeIndex(times)  # local midnights, summer and winter: these are dates
    newest = timedelta(minutes=int(offsets[read][times[read].argmax()]) if len(used) else 0)
    return pd.DatetimeIndex(times - offsets * _MINUTE, tz="UTC").tz_convert(timezone(newest))
