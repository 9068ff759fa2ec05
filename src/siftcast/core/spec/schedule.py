"""A job's schedule: five fields of cron, or an interval such as ``15m``."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def interval(schedule: str) -> timedelta | None:
    """The time between cycles, or None if the schedule is not an interval."""
    match = re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhd])", schedule)
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match else None


def next_due(schedule: str, timezone: str | None, after: datetime) -> datetime:
    """When the first cycle after an instant is due. Cron follows the given zone's clock, or UTC."""
    if length := interval(schedule):
        return after + length
    return next(CronSim(schedule, after.astimezone(ZoneInfo(timezone) if timezone else UTC))).astimezone(UTC)


def is_schedule(text: str) -> bool:
    try:
        next_due(text, None, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError, StopIteration:
        return False
    # Schedulers disagree on what a sixth field means.
    return len(text.split()) <= 5
