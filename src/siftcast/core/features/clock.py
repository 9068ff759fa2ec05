"""Variables that depend on the target's time alone."""

from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.features.rows import Rows
from siftcast.core.features.variable import Variable
from siftcast.core.time.calendar import Calendar

# A calendar field's name in pandas, and the length of its cycle.
CALENDAR_FIELDS = {
    "minute": ("minute", 60),
    "hour": ("hour", 24),
    "weekday": ("day_of_week", 7),
    "day": ("day", 31),
    "day_of_year": ("day_of_year", 366),
    "week": ("day_of_year", 53),
    "month": ("month", 12),
    "quarter": ("quarter", 4),
    "year": ("year", 0),
}


def periods_of(panel: Panel) -> Ints:
    """The periods of the history and the horizon."""
    return panel.start + np.arange(panel.width + panel.steps)


class OverTime(Variable):
    reads_target = False

    def over(self, panel: Panel) -> Floats:
        """The value in each period of the history and the horizon."""
        raise NotImplementedError

    def values(self, rows: Rows) -> Floats:
        return rows.stats.table(self, lambda: self.over(rows.stats.panel))[rows.targets]


@dataclass(frozen=True)
class CalendarField(OverTime):
    extrapolates = False
    field: str

    @property
    def label(self) -> str:
        return self.field

    def cycle(self, calendar: Calendar) -> float:
        return calendar.per_year if self.field in ("day_of_year", "week", "month", "quarter") else 0

    def over(self, panel: Panel) -> Floats:
        values = np.asarray(getattr(panel.calendar.local(periods_of(panel)), CALENDAR_FIELDS[self.field][0]), float)
        return (values + 6) // 7 if self.field == "week" else values


@dataclass(frozen=True)
class Fourier(OverTime):
    """A sine or a cosine of a calendar field, or else of a cycle of ``length`` periods."""

    extrapolates = False
    function: str
    length: float
    field: str = ""

    @property
    def label(self) -> str:
        return f"{self.field or f'cycle_{round(self.length, 2):g}'}_{self.function}"

    def cycle(self, calendar: Calendar) -> float:
        return CalendarField(self.field).cycle(calendar) if self.field else self.length

    def over(self, panel: Panel) -> Floats:
        position = CalendarField(self.field).over(panel) if self.field else periods_of(panel)
        return np.asarray(getattr(np, self.function)(2 * np.pi * position / self.length))


@dataclass(frozen=True)
class Trend(OverTime):
    first: int  # the period that counts as 1
    label = "trend"

    def over(self, panel: Panel) -> Floats:
        return np.asarray(periods_of(panel) - self.first + 1.0)


class Step(Variable):
    """A model that serves every step always reads this."""

    reads_target = False
    label = "step"

    def values(self, rows: Rows) -> Floats:
        return np.asarray(np.log(rows.steps))
