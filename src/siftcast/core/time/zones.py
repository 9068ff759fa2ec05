"""Put rows on the local wall clock, and on real instants where the zone is known."""

from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.time.calendar import DAY, Calendar, micros

EASTERNMOST, WESTERNMOST = pd.Timedelta(hours=14), pd.Timedelta(hours=12)
_CONVERTIBLE = np.array(["0002-01-01", "9998-12-31"], "datetime64[us]")  # a zone's offset must not leave the calendar


@dataclass(frozen=True)
class Clock:
    """A cycle's ``as_of``, as the data's own clock shows it."""

    zone: str | None
    now: pd.Timestamp  # wall clock; UTC where the zone is not known
    instant: pd.Timestamp | None  # None where ``as_of`` is itself a time on the data's clock
    live: bool = False  # ``as_of`` is the present, so the source cannot hold real values from after it

    @classmethod
    def at(cls, as_of: datetime, zone: str | None, live: bool = False) -> Self:
        time = pd.Timestamp(as_of)
        if zone:
            time = time.tz_convert(zone) if time.tz else time.tz_localize(zone, True, "shift_forward")
            return cls(zone, time.tz_localize(None), time, live)
        return cls(None, time.tz_convert(None), time, live) if time.tz else cls(None, time, None, live)

    @property
    def zone_unknown(self) -> bool:
        """Whether ``now`` may be hours away from the data's own clock."""
        return self.zone is None and self.instant is not None

    def wall(self, time: pd.Timestamp) -> int:
        """A time as wall-clock microseconds."""
        return int(micros(pd.DatetimeIndex([time.tz_convert(self.zone) if time.tz else time]).tz_localize(None))[0])

    def is_later(self, rows: pd.DataFrame) -> Mask:
        later = rows["instant"] > self.instant if "instant" in rows else rows["time"] > self.now
        return later.to_numpy(bool)


def zone_of(times: pd.Series[pd.Timestamp]) -> str | None:
    """The name of the zone, or of the fixed offset, that times carry."""
    zone: tzinfo | None = times.dt.tz
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = pd.Timestamp(times.max()).utcoffset() if times.notna().any() else None
    return str(timezone(offset)) if offset else "UTC"


def on_wall_clock(frame: pd.DataFrame, zone: str | None, within_days: bool) -> pd.DataFrame:
    """The rows with a wall-clock ``time`` and, if they have a zone and times of day, an ``instant``.

    ``within_days`` says that the job is known to have times of day, even if these rows all fall at midnight.
    """
    if zone is None:
        return frame
    times = pd.DatetimeIndex(frame["time"])
    written = times.tz_localize(None)
    if not within_days and not (micros(written.dropna()) % DAY).any():
        return frame.assign(time=written)  # dates, which belong to no zone
    inside = pd.DatetimeIndex(np.clip(written.to_numpy(), *_CONVERTIBLE))
    if times.tz:
        instants = times.where(inside == written, inside.tz_localize("UTC").tz_convert(times.tz)).tz_convert(zone)
        return frame.assign(time=instants.tz_localize(None).where(inside == written, written), instant=instants)
    return frame.assign(instant=inside.tz_localize(zone, ~_second_pass(frame, inside, zone), "shift_forward"))


def _second_pass(frame: pd.DataFrame, times: pd.DatetimeIndex, zone: str) -> Mask:
    """The rows that belong to the second pass through an hour that the clocks repeat."""
    second = np.zeros(len(frame), bool)
    repeated = np.asarray(times.tz_localize(zone, "NaT", "shift_forward").isna()) & np.asarray(times.notna())
    if repeated.any():
        rows = frame[repeated]
        groups = rows.groupby(["series", "time"], observed=True, dropna=False)["value"]
        place, count = groups.cumcount(), groups.transform("size")
        differs = rows["value"].ne(groups.transform("first"))
        # Rows delivered twice make four; the value then tells the passes apart better than the order does.
        varied = groups.transform("nunique") > 1
        later = differs.where(varied, place % 2 == 1)
        newest_first = (count > 1) & bool(np.sign(np.diff(micros(times.dropna()))).sum() < 0)
        second[repeated] = later ^ newest_first
    return second


def relabel(rows: pd.DataFrame, wall: pd.DatetimeIndex, calendar: Calendar) -> pd.DataFrame:
    """Move rows to other wall-clock times nearby. Within a repeated hour they keep to their own pass."""
    moved = rows.assign(time=wall)
    if calendar.zone and calendar.length <= DAY // 24:
        return moved.assign(instant=rows["instant"] + (moved["time"] - rows["time"]))
    return for_calendar(moved.drop(columns="instant", errors="ignore"), calendar)


def for_calendar(rows: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """The rows with an ``instant`` if, and only if, the calendar has a zone."""
    if not calendar.zone:
        return rows.drop(columns="instant", errors="ignore")
    if "instant" in rows:
        return rows
    first_pass = np.ones(len(rows), bool)
    return rows.assign(instant=pd.DatetimeIndex(rows["time"]).tz_localize(calendar.zone, first_pass, "shift_forward"))
