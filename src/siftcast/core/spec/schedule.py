"""A job's schedule: five fields of cron, or an interval such as ``15m``."""

import re
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_CLOCK_CHANGE = timedelta(hours=2)  # the most by which any zone's clocks go forward


def interval(schedule: str) -> timedelta | None:
    """The time between cycles, or None if the schedule is not an interval."""
    match = re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhd])", schedule)
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match else None


def next_due(schedule: str, timezone: str | None, after: datetime) -> datetime:
    """When the first cycle after an instant is due. Cron follows the given zone's clock, or UTC.

    As in Prefect, a time that the clocks repeat comes once, and one that they skip comes later by the length of the
    change. Such a time can then fall after one that follows it on the clock.
    """
    if length := interval(schedule):
        return after + length
    zone = ZoneInfo(timezone) if timezone else UTC
    walls = CronSim(schedule, after.astimezone(zone).replace(tzinfo=None) - _CLOCK_CHANGE)
    instants = (wall.replace(tzinfo=zone).astimezone(UTC) for wall in walls)
    coming = (instant for instant in instants if instant > after)
    first = next(coming)
    return min([first, *takewhile(lambda instant: instant <= first + _CLOCK_CHANGE, coming)])


def is_plain_cron(schedule: str) -> bool:
    """Whether all cron libraries read it alike.

    They differ on L, W and #, on a range from a number to itself, on a step after one number, and on how a day of the
    month combines with a weekday.
    """
    *_, day, _, weekday = schedule.upper().split()
    special = re.search(r"L|W(?!ED)|#", day + weekday) or re.search(r"\b0*(\w+)-0*\1\b|(^|[ ,])\w+/", schedule)
    return "*" in (day, weekday) and not special


def is_schedule(text: str) -> bool:
    try:
        next_due(text, None, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError, StopIteration:
        return False
    # Schedulers disagree on what a sixth field means.
    return len(text.split()) <= 5
