"""Variables that are read from a regressor's column."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from siftcast.core.arrays import Floats, Ints, as_array
from siftcast.core.data.windows import fill_regressor, known_mean, trailing_mean, trailing_std
from siftcast.core.features.rows import Rows
from siftcast.core.features.stats import Stats, level_window
from siftcast.core.features.variable import Variable
from siftcast.core.time.calendar import Calendar

HOLIDAYS = "holidays:"  # the column that the job's public holidays become


@dataclass(frozen=True)
class OfColumn(Variable):
    reads_target = False
    column: str
    curved: bool = field(default=False, kw_only=True)  # its distance from its usual value, for a U-shaped effect

    @property
    def label(self) -> str:
        return ("public_holiday" if self.column == HOLIDAYS else self.column) + "_bend" * self.curved

    def reach(self, calendar: Calendar, steps: int) -> int:
        return _usual_window(calendar) + steps

    def table(self, stats: Stats, lead: int | None = None) -> Floats:
        """The column with its gaps filled: as it turned out, or as it was known at one of the panel's leads."""

        def compute() -> Floats:
            panel = stats.panel
            values = (panel.known | panel.past)[self.column]
            if lead is not None:
                issued = panel.issued[self.column]
                never_issued = np.isnan(issued).all(axis=2)
                values = np.where(never_issued, values, issued[:, :, lead])
            return fill_regressor(values, stats.season)

        values = stats.table((self.column, lead), compute)
        return stats.table((self.column, lead, "curved"), lambda: _curve(values, stats)) if self.curved else values

    def mean(self, stats: Stats, count: int, lead: int | None = None) -> Floats:
        return stats.table((self, count, lead), lambda: trailing_mean(self.table(stats, lead), count))

    def read(self, rows: Rows, columns: Ints, table: Callable[[int | None], Floats] | None = None) -> Floats:
        """Values as they were known at each row's origin. At the newest origin, the panel holds just those."""
        panel, table = rows.stats.panel, table or (lambda lead: self.table(rows.stats, lead))
        values = rows.read(table(None), columns)
        if self.column in panel.issued:
            leads = np.searchsorted(panel.leads, columns - rows.origins).clip(max=len(panel.leads) - 1)
            earlier = (columns > rows.origins) & (rows.origins < panel.origins[rows.series])
            for lead in range(len(panel.leads)):
                values = np.where(earlier & (leads == lead), rows.read(table(lead), columns), values)
        return values

    def change(self, rows: Rows, columns: Ints, count: int) -> Floats:
        """The column less its recent mean, in its usual spread for that series: prices of any size can be pooled."""
        stats, window = rows.stats, _usual_window(rows.stats.panel.calendar)
        spread = stats.table((self.column, self.curved, "spread"), lambda: trailing_std(self.table(stats), window))
        change = self.read(rows, columns) - rows.read(self.mean(stats, count), rows.origins)
        least: Floats = 0.2 * np.abs(change) + 1e-12
        return as_array(change / np.maximum(rows.read(spread, rows.origins), least))


def _usual_window(calendar: Calendar) -> int:
    """A year shows the whole range of the weather and of most prices."""
    return max(round(calendar.per_year), 120)


def _curve(values: Floats, stats: Stats) -> Floats:
    """The distance from the series' usual value in standard deviations, rounded at the bottom."""
    history = values[:, : stats.panel.width][:, -_usual_window(stats.panel.calendar) :]
    centre = known_mean(history)[:, None]
    spread = np.sqrt(known_mean((history - centre) ** 2))[:, None]
    varies = spread > 1e-6 * np.abs(centre)
    distance = (values - centre) / np.where(varies, spread, np.inf)
    return as_array(np.sqrt(0.5 + distance.clip(-6, 6) ** 2))


@dataclass(frozen=True)
class Known(OfColumn):
    """A known-ahead column, ``lag`` periods before the target."""

    lag: int = 0

    @property
    def label(self) -> str:
        return super().label + (f"_{'lag' if self.lag > 0 else 'lead'}_{abs(self.lag)}" if self.lag else "")

    def values(self, rows: Rows) -> Floats:
        # A lead stops at the horizon, as it must when forecasting.
        last_planned = rows.origins + rows.stats.panel.steps
        return self.read(rows, np.minimum(rows.targets - self.lag, last_planned))


@dataclass(frozen=True)
class KnownMean(OfColumn):
    size: int

    @property
    def label(self) -> str:
        return f"{super().label}_mean_{self.size}"

    def values(self, rows: Rows) -> Floats:
        return self.read(rows, rows.targets, lambda lead: self.mean(rows.stats, self.size, lead))


class KnownChange(OfColumn):
    @property
    def label(self) -> str:
        return f"{super().label}_change"

    def values(self, rows: Rows) -> Floats:
        return self.change(rows, rows.targets, level_window(rows.stats.season))


@dataclass(frozen=True)
class Past(OfColumn):
    """A past-only column; a ``lag`` of 1 is its value at the origin."""

    at_origin = True
    lag: int

    @property
    def label(self) -> str:
        return f"{self.column}_lag_{self.lag}"

    def values(self, rows: Rows) -> Floats:
        return self.read(rows, rows.origins + 1 - self.lag)


@dataclass(frozen=True)
class PastChange(Past):
    size: int  # the periods of the mean that it is measured from

    @property
    def label(self) -> str:
        return f"{self.column}_change_{self.lag}"

    def values(self, rows: Rows) -> Floats:
        return self.change(rows, rows.origins + 1 - self.lag, self.size)
