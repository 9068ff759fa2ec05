"""Calendar rules: named sets of days, such as the last business day or the third day before Easter.

A rule's effect is taken out of a series before the models see it, and put back into the forecast (see effects.py).
"""

import calendar as names
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from dateutil.easter import easter

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.panel import Panel
from siftcast.core.features.clock import periods_of
from siftcast.core.features.variable import Variable
from siftcast.core.time.calendar import Calendar
from siftcast.core.time.holidays import holiday_names

ANY_HOLIDAY = "any_public_holiday"
AROUND = range(-10, 8)  # days from a holiday: shopping starts early, and a break lasts a week
FROM_EITHER_END = 5  # days and business days of a month or a quarter that are counted from its ends
WEEKDAYS = tuple(day.name.lower() for day in names.Day)
MONTHS = tuple(month.name.lower() for month in names.Month)
ORDINALS = ("first", "second", "third", "fourth", "fifth")
YEARS_OF_REACH = 3.1  # a yearly effect is estimated from at least three occurrences


@dataclass(frozen=True)
class CalendarRule(Variable):
    """The days that ``rule`` names in ``Days.rules``. A longer period has the number of them that it holds."""

    reads_target = False
    rule: str

    @property
    def label(self) -> str:
        return self.rule

    @property
    def inputs(self) -> tuple[Variable, ...]:
        return ()

    def reach(self, calendar: Calendar, steps: int) -> int:
        return round(YEARS_OF_REACH * calendar.per_year)


class Event(CalendarRule):
    """The days of one of the job's ``events``."""


@dataclass(frozen=True)
class Days:
    """Whole years of days, and every rule on them. A public holiday is no business day."""

    first_year: int
    last_year: int
    country: str | None

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        first, stop = (np.datetime64(f"{year:04}-01-01") for year in (self.first_year, self.last_year + 1))
        return pd.DatetimeIndex(np.arange(first, stop))

    @cached_property
    def holidays(self) -> pd.Series[str]:
        none = pd.Series([], pd.DatetimeIndex([]), dtype="str")
        return holiday_names(self.country, self.first_year, self.last_year) if self.country else none

    @cached_property
    def business(self) -> Mask:
        return np.asarray((self.dates.day_of_week < 5) & ~self.dates.isin(self.holidays.index))

    @cached_property
    def counts(self) -> dict[str, Mask]:
        """The kinds of day whose number in a week or a month may matter."""
        weekdays = {f"{name}s": self.dates.day_of_week == i for i, name in enumerate(WEEKDAYS)}
        return {"days": np.ones_like(self.business), "business_days": self.business, **weekdays}

    @cached_property
    def rules(self) -> dict[str, Mask]:
        """Of two rules that name the same days, the earlier is the one reported."""
        return dict([*self._positions(), *self.around_holidays(), *self._dates(), *self._weekdays()])

    def _positions(self) -> Iterator[tuple[str, Mask]]:
        months = self.dates.year * 12 + self.dates.month - 1
        for suffix, groups in (("", months), ("_of_quarter", months // 3)):
            for kind, counted in (("day", self.counts["days"]), ("business_day", self.business)):
                grouped = pd.Series(counted).groupby(np.asarray(groups))
                place = grouped.cumsum().to_numpy()
                left = grouped.transform("sum").to_numpy() - place
                for n in range(FROM_EITHER_END):
                    yield f"{ORDINALS[n] + '_' if n else ''}last_{kind}{suffix}", counted & (left == n)
                for n in range(1, FROM_EITHER_END + 1 if suffix else place.max() + 1):
                    yield f"{kind}_{n}{suffix}", counted & (place == n)
        business = np.flatnonzero(self.business)
        for day in range(1, 32):
            due = np.flatnonzero(self.dates.day == day)
            for word, side, back in (("before", "right", 1), ("after", "left", 0)):
                moved = business.take(np.searchsorted(business, due, side) - back, mode="clip")  # type: ignore[call-overload]
                yield f"day_{day}_or_business_day_{word}", self._at(moved)

    def around_holidays(self) -> Iterator[tuple[str, Mask]]:
        years = range(self.first_year, self.last_year + 1)
        anchors: dict[str, list[object]] = {"easter": [easter(year) for year in years]}
        for day, name in self.holidays.str.split("; ").explode().items():
            anchors.setdefault(re.sub(r"\W+", "_", name.replace("'", "").lower()).strip("_"), []).append(day)
        if self.country:
            yield ANY_HOLIDAY, self.dates.isin(self.holidays.index)
        # A holiday of several days is counted from its first.
        places = {
            key: np.sort(self.dates.get_indexer(pd.DatetimeIndex(np.array(days, "datetime64[s]"))))
            for key, days in anchors.items()
        }
        places = {key: days[np.diff(days, prepend=-9) > 1] for key, days in places.items()}
        for offset in sorted(AROUND, key=abs):
            words = (
                f"{abs(offset)}_day{'s' * (abs(offset) > 1)}_{'before' if offset < 0 else 'after'}_" if offset else ""
            )
            yield from ((words + key, self._at(days + offset)) for key, days in places.items())

    def _dates(self) -> Iterator[tuple[str, Mask]]:
        codes = np.asarray(self.dates.month * 32 + self.dates.day)
        yield from ((f"{MONTHS[code // 32 - 1]}_{code % 32}", codes == code) for code in np.unique(codes))

    def _weekdays(self) -> Iterator[tuple[str, Mask]]:
        day, month = np.asarray(self.dates.day), np.asarray(self.dates.month)
        weeks = {word: (day - 1) // 7 == n for n, word in enumerate(ORDINALS[:4])}
        weeks["last"] = day + 7 > np.asarray(self.dates.days_in_month)
        week = (self.dates.to_numpy("datetime64[D]").astype(int) + 3) // 7  # weeks start on a Monday
        for weekday in WEEKDAYS:
            days = self.counts[f"{weekday}s"]
            for word, within in weeks.items():
                yield f"{word}_{weekday}", days & within
                yield from ((f"{word}_{weekday}_of_{m}", days & within & (month == i)) for i, m in enumerate(MONTHS, 1))
            for cycle in (2, 3, 4):
                yield from ((f"{weekday}_{n + 1}_of_{cycle}_weeks", days & (week % cycle == n)) for n in range(cycle))
        # The day after Thanksgiving is not always a month's fourth Friday, and a job need not name its country.
        thanksgiving = np.flatnonzero(self.counts["thursdays"] & weeks["fourth"] & (month == 11))
        yield from (("black_friday", self._at(thanksgiving + 1)), ("cyber_monday", self._at(thanksgiving + 4)))

    def _at(self, places: Ints) -> Mask:
        days = np.zeros(len(self.dates), bool)
        days[places[(places >= 0) & (places < len(days))]] = True
        return days


_days = lru_cache(maxsize=4)(Days)


def spans(panel: Panel) -> tuple[Ints, Ints]:
    """The first day of each period of the history and the horizon, and the day after its last, since 1970."""
    return panel.calendar.days_covered(periods_of(panel))


def _days_of(panel: Panel, country: str | None) -> Days:
    first, stop = spans(panel)
    years = np.array([first[0] - 31, stop[-1] + 31]).astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    return _days(int(years[0]), int(years[1]), country)


def calendar_rules(panel: Panel, country: str | None, *, defaults: bool) -> list[CalendarRule]:
    """The rules that can tell a panel's periods apart."""
    events: list[CalendarRule] = [Event(name) for name in panel.events]
    calendar = panel.calendar
    if not defaults or calendar.per_year < 3 or (panel.width + panel.steps) / calendar.per_year > 1000:
        return events
    days = _days_of(panel, country)
    if calendar.per_year > 200:
        offered = list(days.rules)
    else:
        # In a month only a movable feast moves, and the rest is the season.
        weekly = calendar.per_year > 20
        moving = days.rules if weekly else dict(days.around_holidays())
        offered = [
            *days.counts,
            *(name for name in moving if not re.search(r"business_day_[1-9ab]|day_of_[a-z]{3}", name)),
        ]
    return events + [CalendarRule(name) for name in offered]


def rule_matrix(panel: Panel, rules: Sequence[CalendarRule], country: str | None, periods: Ints) -> Floats:
    """[periods, rules]: how many of each rule's days lie in these columns of the history and the horizon."""
    days = _days_of(panel, country)
    numbers = days.dates.to_numpy("datetime64[D]")
    marks = np.zeros((len(rules), len(numbers) + 1), np.int8)
    for row, rule in zip(marks[:, 1:], rules, strict=True):
        if isinstance(rule, Event):
            for first, last in panel.events.get(rule.rule, ()):
                row[(numbers >= np.datetime64(first)) & (numbers <= np.datetime64(last))] = 1
        else:
            row[:] = days.counts[rule.rule] if rule.rule in days.counts else days.rules.get(rule.rule, False)
    running = marks.cumsum(axis=1, dtype=np.int32)
    first_day, stop_day = (edge[periods] - numbers[0].astype(int) for edge in spans(panel))
    return np.asarray((running[:, stop_day] - running[:, first_day]).T, np.float32)
