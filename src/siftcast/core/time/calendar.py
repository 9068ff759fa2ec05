"""A job's grid of periods. Models see whole numbers; only this maps them to and from times."""

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from siftcast.core.arrays import Ints, Mask, as_array
from siftcast.core.spec.frequency import Unit
from siftcast.core.time.holidays import holiday_names

MINUTE = 60_000_000  # times are counted in microseconds
DAY = 1440 * MINUTE
WEEK = 7 * DAY
YEAR = 1461 * DAY // 4
LENGTHS: dict[Unit, int] = {"minute": MINUTE, "day": DAY, "half_month": YEAR // 24, "month": YEAR // 12}
MONTH_END = 31
DRIFT = 6  # half months that a count by their mean length may be out, by the year 9999


def micros(times: pd.DatetimeIndex) -> Ints:
    """Microseconds since 1970: on the wall clock for times without a zone, and in UTC for the others."""
    return times.as_unit("us").to_numpy("datetime64[us]").view(np.int64)


def from_micros(counts: Ints) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(counts.astype("datetime64[us]"))


def distinct(*times: Ints) -> Ints:
    """The times in order, each once. ``np.unique`` hashes, which takes fifty times as long when most differ."""
    ordered = np.sort(np.concatenate(times))
    return ordered if len(ordered) < 2 else ordered[np.r_[True, ordered[1:] != ordered[:-1]]]


def months_of(wall: Ints) -> Ints:
    """Months since January 1970."""
    return wall.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


class Calendar(BaseModel):
    """Periods of ``every`` units on the local wall clock, so that a daily peak keeps its place when clocks change.

    Consecutive periods are consecutive open times: a closed weekend or night has no number. A slot is a place on the
    grid, open or closed. Slot ``n`` is named by unit ``n * every + offset`` since 1970.

    Half months fall on ``day`` and ``other_day``. Fiscal periods lie ``weeks`` apart. Their year is 364 days from day
    ``offset``; or, with ``turn``, it starts on that day's weekday, the first from ``turn`` days after 1 March, and its
    last step takes up any 53rd week.
    """

    model_config = ConfigDict(frozen=True)

    unit: Unit
    every: int = 1
    offset: int = 0
    day: int = 1  # of the month, for months; the last day where a month is shorter
    other_day: int = 16
    weeks: tuple[int, ...] = ()
    turn: int | None = None
    dated_by_end: bool = False  # of half months and fiscal periods
    second: int = 0  # of the day, for days and months, and of the minute, for minutes
    open_slots: tuple[int, ...] = ()  # the slots of a week that are open, modulo its length; none means all
    country: str | None = None
    closed_holidays: tuple[str, ...] = ()  # by name; they keep their numbers, so that weeks keep their length
    zone: str | None = None  # only for periods shorter than a day, whose times are then real instants
    loose: bool = False  # the source's times wobble around the grid, and are moved onto it

    @property
    def length(self) -> int:
        """A period's mean length in microseconds."""
        return YEAR // len(self.weeks) if self.weeks else LENGTHS[self.unit] * self.every

    @property
    def per_year(self) -> float:
        """Open periods in a year."""
        if self.open_slots:
            return YEAR / WEEK * len(self.open_slots)
        return YEAR / self.length

    @property
    def seasons(self) -> tuple[int, ...]:
        """Periods in each of a day, a week and a year that holds at least two; a year is 52 weeks up to weekly data."""
        if self.unit not in ("minute", "day"):
            lengths = [round(self.per_year, 6)]
        elif self.open_slots:
            week = len(self.open_slots)
            per_day = np.bincount(self.slot_names(np.array(self.open_slots)) % WEEK // DAY)
            same_hours = len(set(per_day[per_day > 0])) == 1
            lengths = [int(per_day.max()) if same_hours else 0, week, 52 * week]
        else:
            lengths = [days * DAY / self.length for days in (1, 7, 364)]
        return tuple(sorted({int(n) for n in lengths if n >= 2 and n == int(n)}))

    @property
    def seasonality(self) -> int:
        """The season of seasonal naive, and so of scaled errors: the shortest, or 1 where there is none."""
        return (*self.seasons, 1)[0]

    @property
    def short_season(self) -> int:
        """The season over which a level is taken: the shortest, or 1 if that is a year of more than 12 periods."""
        season = (*self.seasons, 1)[0]
        return 1 if season > max(12, self.per_year / 2) else season

    @property
    def name(self) -> str:
        """A period in words, such as "week" or "15 minutes"."""
        if self.unit in ("half_month", "fiscal"):
            return "fiscal period" if self.weeks else "half month"
        sizes = {"minute": (60, "hour"), "day": (7, "week"), "month": (12, "year")}
        size, word = sizes[self.unit] if self.every % sizes[self.unit][0] == 0 else (1, self.unit)
        return word if self.every == size else f"{self.every // size} {word}s"

    def periods(self, times: pd.DatetimeIndex) -> Ints:
        """The period that each time names, or is nearest to. A closed time gives the open period before it."""
        return self.numbers(micros(self.wall(times)))

    def numbers(self, wall: Ints) -> Ints:
        """The same as ``periods``, for wall-clock microseconds."""
        slots = self.nearest_slots(wall)
        if not self.open_slots:
            return slots
        weeks, places = np.divmod(slots, WEEK // self.length)
        return as_array(weeks * len(self.open_slots) + np.searchsorted(self.open_slots, places, side="right") - 1)

    def local(self, periods: Ints) -> pd.DatetimeIndex:
        """The wall-clock time, without a zone, that names each period."""
        slots = np.asarray(periods, dtype=np.int64)
        if self.open_slots:
            weeks, places = np.divmod(slots, len(self.open_slots))
            slots = weeks * (WEEK // self.length) + np.array(self.open_slots)[places]
        return from_micros(self.slot_names(slots))

    def times(self, periods: Ints) -> pd.DatetimeIndex:
        """The real time that names each period: the first of a repeated hour, and NaT for a skipped one."""
        local = self.local(periods)
        return local.tz_localize(self.zone, ambiguous=np.ones(len(local), bool), nonexistent="NaT")

    def days_covered(self, periods: Ints) -> tuple[Ints, Ints]:
        """The first day of each period and the day after its last, since 1970. Shorter periods give their day."""
        before, own, after = (micros(self.local(periods + step)) for step in (-1, 0, 1))
        if self.length <= DAY:
            return own // DAY, own // DAY + 1
        if self.unit == "month":
            first = months_of(own) - (self.every - 1) * (self.day > 27)  # a quarter may be dated by its end
            return month_starts(first) // DAY, month_starts(first + self.every) // DAY
        return (before // DAY + 1, own // DAY + 1) if self.dated_by_end else (own // DAY, after // DAY)

    def text(self, periods: Ints | int) -> np.ndarray:
        """Periods as a person would write them, in the shape given."""
        times = self.local(np.atleast_1d(periods)).to_numpy().reshape(np.shape(periods))
        return np.char.replace(np.datetime_as_string(times, "m" if self.unit == "minute" else "D"), "T", " ")

    def wall(self, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """Times as the local clock shows them."""
        return (times.tz_convert(self.zone) if times.tz and self.zone else times).tz_localize(None)

    def is_open(self, times: pd.DatetimeIndex) -> Mask:
        if not self.open_slots:
            return np.ones(len(times), bool)
        return np.isin(self.nearest_slots(micros(self.wall(times))) % (WEEK // self.length), self.open_slots)

    def is_holiday(self, periods: Ints) -> Mask:
        """Which periods fall on a holiday that closes the source."""
        if not (self.country and self.closed_holidays):
            return np.zeros(len(periods), bool)
        days = self.local(periods).normalize()
        names = holiday_names(self.country, days.min().year, days.max().year)
        return days.isin(names.index[names.isin(self.closed_holidays)])

    def span(self, wall: Ints) -> tuple[Ints, Ints]:
        """The names of the slots at or before each wall-clock time, and of those after."""
        slots = self._floor(wall)
        return self.slot_names(slots), self.slot_names(slots + 1)

    def snap(self, wall: Ints) -> Ints:
        """The name of the slot nearest to each wall-clock time."""
        return self.slot_names(self.nearest_slots(wall))

    def nearest_slots(self, wall: Ints) -> Ints:
        slots = self._floor(wall)
        return slots + (2 * wall > self.slot_names(slots) + self.slot_names(slots + 1))

    def _floor(self, wall: Ints) -> Ints:
        if self.unit in ("half_month", "fiscal"):  # from above, by the mean length
            length = 364 * DAY // len(self.weeks) if self.weeks and self.turn is None else self.length
            slots = (wall - self.slot_names(np.zeros(1, np.int64))) // length + DRIFT
            for _ in range(2 * DRIFT):
                slots -= self.slot_names(slots) > wall
            return np.asarray(slots)
        units = months_of(wall) if self.unit == "month" else wall // LENGTHS[self.unit]
        slots = (units - self.offset) // self.every
        return slots - (self.slot_names(slots) > wall)

    def slot_names(self, slots: Ints) -> Ints:
        if self.unit == "fiscal":
            years, places = np.divmod(slots, len(self.weeks))
            starts = (self._fiscal_years(years) + 7 * np.cumsum([0, *self.weeks])[places]) * DAY
        elif self.unit == "half_month":
            starts = _on_day(slots // 2, np.where(slots % 2, self.other_day, self.day))
        elif self.unit == "month":
            starts = _on_day(slots * self.every + self.offset, self.day)
        else:
            starts = (slots * self.every + self.offset) * LENGTHS[self.unit]
        return np.asarray(starts + self.second * 1_000_000)

    def _fiscal_years(self, years: Ints) -> Ints:
        """The day that names each year's first period."""
        if self.turn is None:
            return self.offset + 364 * years
        earliest = month_starts(12 * years + 2) // DAY + self.turn
        return as_array(earliest + (self.offset - earliest) % 7)


def _on_day(months: Ints, day: Ints | int) -> Ints:
    """That day of each month, or the last of a shorter one."""
    wanted = month_starts(months) + (day - 1) * DAY
    last_day = month_starts(months + 1) - DAY
    return np.minimum(wanted, last_day)
