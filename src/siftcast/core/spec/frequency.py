"""The ``frequency`` setting."""

import re
from typing import Literal, NamedTuple

Unit = Literal["minute", "day", "half_month", "month", "fiscal"]

_WEEKDAYS = ("thu", "fri", "sat", "sun", "mon", "tue", "wed")  # 1970 began on a Thursday
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SIZES: dict[str, tuple[Unit, int]] = {
    "minutes?|minutely|mins?": ("minute", 1),
    "hours?|hourly|h": ("minute", 60),
    "days?|daily|d": ("day", 1),
    "weeks?|weekly|w": ("day", 7),
    "months?|monthly|m[se]": ("month", 1),
    "quarters?|quarterly|q[se]?": ("month", 3),
    "years?|yearly|annual|y[se]?": ("month", 12),
}


class Frequency(NamedTuple):
    unit: Unit
    every: int
    offset: int | None = None  # where periods start, if the setting says so
    weekdays: bool = False


def read_frequency(text: str) -> Frequency:
    """Read ``daily``, ``15 minutes``, ``weekdays``, ``weekly from sunday`` and the like."""
    words = "monthly" if text == "M" else text.strip().lower()  # "15m" could be either, so it is refused
    if words in ("weekdays", "business days", "b"):
        return Frequency("day", 1, weekdays=True)
    if re.fullmatch("twice (?:a month|monthly)|semi-?monthly|sm[se]?", words):
        return Frequency("half_month", 1)
    for pattern, (unit, size) in _SIZES.items():
        if match := re.fullmatch(rf"([1-9]\d{{0,3}})? *(?:{pattern})(?: +from +([a-z]{{3}})[a-z]*)?", words):
            every = int(match[1] or 1) * size
            if unit == "minute" and every % 1440 == 0:
                unit, every = "day", every // 1440
            starts = _MONTHS if unit == "month" else _WEEKDAYS if unit == "day" and every % 7 == 0 else ()
            if not match[2] or match[2] in starts:
                return Frequency(unit, every, starts.index(match[2]) % every if match[2] else None)
    raise ValueError(
        f"no frequency '{text}'; use hourly, daily, weekdays, weekly, twice monthly, monthly, quarterly, yearly, "
        "a count such as '15 minutes', or a start such as 'weekly from sunday'"
    )
