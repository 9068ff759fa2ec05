"""The ways in which people write a day, a week, a month, a quarter or a year."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from siftcast.core.arrays import Ints
from siftcast.core.spec.source import DAY_FIRST, MONTH_FIRST, YEAR_FIRST

Times = NDArray[np.datetime64]

ONE_DAY = np.timedelta64(1, "D")

# English, German, French, Spanish, Italian, Portuguese and Dutch, in full and as they are abbreviated.
MONTHS = (
    "jan(?:uary|uar|uari|vier|v|eiro)?|jän(?:ner)?|ene(?:ro)?|gen(?:naio)?",
    "feb(?:ruary|ruar|ruari|rero|braio|r)?|f[eé]v(?:rier|r|ereiro)?",
    "mar(?:ch|s|zo|ço)?|märz?|mrz|maart|mrt",
    "apr(?:il|ile)?|avr(?:il)?|abr(?:il)?",
    "mayo?|maio?|mag(?:gio)?|mei",
    "jun(?:e|i|io|ho)?|juin|giu(?:gno)?",
    "jul(?:y|i|io|ho)?|juil(?:let)?|lug(?:lio)?",
    "aug(?:ust|ustus)?|ao[uû]t|ago(?:sto)?",
    "sep(?:tember|tembre|tiembre|t)?|set(?:tembre|embro)?",
    "oct(?:ober|obre|ubre)?|okt(?:ober)?|ott(?:obre)?|out(?:ubro)?",
    "nov(?:ember|embre|iembre|embro)?",
    "d[eé]c(?:ember|embre)?|dez(?:ember|embro)?|dic(?:iembre|embre)?",
)
# What statistics offices add to a period: "2024 (provisional)", "Jul-19p", "2023*", "2019 [YR2019]". A forecast or a
# budget is no such remark, so its column is not taken for history.
_REMARK = r"prov(?:isional|isoire)?|prelim(?:inary)?|vorläufig|rev(?:ised)?|est(?:imated?)?|final|actuals?"
_TIDYING = (
    (rf"[(\[] ?(?:(?:{_REMARK})\.?|[a-eprx]|(?:note )?\d\d?|yr\d{{4}}) ?[)\]]|[*†‡¹²³ᵖʳᵉ]", ""),
    (rf"(\d)(?:[pre]\b|[ ,]*(?:{_REMARK}|[pre])\.? *$)", r"\1"),
    (r"^(?:x|fy|cy|yr) ?(\d{4})", r"\1"),  # R puts an X before a header that starts with a digit
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|^(?:dienstag|mittwoch|donnerstag|freitag|samstag|sonntag)", ""),
    (r"(\d)(?:st|nd|rd|th|er)\b", r"\1"),
    (r" (?:of|de) |[-/.,_'\s\x{a0}\x{2013}年月日]+", " "),
    (r"(\d)(\pL)", r"\1 \2"),
    (r"(\pL)(\d)", r"\1 \2"),
)

_Y, _YY, _M, _D = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"#?(?P<m>\d\d?)", r"(?P<d>\d\d?)"
# Each pattern reads tidied text, in which a named month is its number after "#". An earlier layout wins a tie.
_LAYOUTS = {
    "year, month, day": f"{_Y} {_M} {_D}",
    DAY_FIRST: f"{_D} {_M} {_YY}",
    MONTH_FIRST: f"{_M} {_D} {_YY}",
    YEAR_FIRST: rf"(?P<y>\d\d) {_M} {_D}",
    "compact day": rf"{_Y}(?P<m>\d\d)(?P<d>\d\d)",
    "year, month": f"{_Y} (?:m )?{_M}",
    "compact month": rf"{_Y}(?P<m>\d\d)",
    "month, year": f"{_M} {_Y}",
    "named month, year": rf"#(?P<m>\d\d?) {_YY}",
    "year, quarter": f"{_Y} [qt] 0?(?P<q>[1-4])",
    "quarter, year": f"[qt] (?P<q>[1-4]) {_YY}",
    "ordinal quarter, year": f"(?P<q>[1-4]) q {_YY}",
    "year, half": f"{_Y} [hs] (?P<h>[12])",
    "ISO week": rf"{_Y} w (?P<w>\d\d?)",
    "year": r"(?P<y>[12]\d{3})",
}
_YEARS_AHEAD = 10  # a two-digit year further ahead than this belongs to the last century


def readings(texts: pa.Array) -> dict[str, Times]:
    """The days that lower-case texts name under each layout that fits any of them; NaT where it does not fit."""
    tidy = _tidy(texts)
    found = {name: pc.extract_regex(tidy, f"^{pattern}$") for name, pattern in _LAYOUTS.items()}
    return {name: _days(parts) for name, parts in found.items() if parts.null_count < len(parts)}


def integers(parts: pa.StructArray, name: str, default: int = 0) -> Ints:
    """One group of a regular expression's matches, as whole numbers."""
    if parts.type.get_field_index(name) < 0:
        return np.full(len(parts), default)
    digits = pc.struct_field(parts, name)
    return np.asarray(pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.int64()).fill_null(default))


def _tidy(texts: pa.Array) -> pa.Array:
    for pattern, replacement in _TIDYING:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    if pc.any(pc.match_substring_regex(texts, r"\pL\pL")).as_py():
        for number, names in enumerate(MONTHS, 1):
            texts = pc.replace_substring_regex(texts, f"(?:^| )(?:{names})(?: |$)", f" #{number} ")
    return pc.utf8_trim_whitespace(texts)


def _days(parts: pa.StructArray) -> Times:
    year, day = integers(parts, "y"), integers(parts, "d", 1)
    month = integers(parts, "m", 1) + 3 * (integers(parts, "q", 1) - 1) + 6 * (integers(parts, "h", 1) - 1)
    latest = date.today().year + _YEARS_AHEAD
    short = np.asarray(pc.utf8_length(pc.struct_field(parts, "y")).fill_null(0)) == 2
    year = np.where(short, latest - (latest - year) % 100, year)
    first = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = first.astype("M8[D]") + (day - 1) * ONE_DAY
    valid = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == first)
    if parts.type.get_field_index("w") >= 0:
        # Week 1 holds 4 January, and a week belongs to the year of its Thursday.
        days = np.busday_offset(days + 3 * ONE_DAY, integers(parts, "w") - 1, roll="backward", weekmask="Mon")
        valid &= (days + 3 * ONE_DAY).astype("M8[Y]") == first
    return np.where(valid, days, np.datetime64("NaT", "D")).astype("M8[us]")
