"""The part of a total that has happened already."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import History
from siftcast.core.data.panel import Panel
from siftcast.core.planning.spans import is_open


@dataclass(frozen=True)
class Elapsed:
    """Actuals come from the history, since the panel lacks ended series and values that are not learnt from."""

    panel: Panel
    history: History
    active: Ints
    forecasts: Floats  # [active series, steps]
    zeros: bool  # a gap means zero

    def sums(self, periods: range) -> tuple[Floats, Floats, int]:
        """Each series' actuals in these periods, the estimates for its gaps there, and how many gaps there are."""
        calendar, gaps = self.panel.calendar, np.zeros(len(self.history.ids))
        if not periods:
            return gaps, gaps, 0
        held = calendar.periods(self.history.instants(calendar))
        actuals = np.nansum(self.history.values["value"][:, (held >= periods.start) & (held < periods.stop)], axis=1)
        _, estimates = self.read(np.array(periods), np.ones((self.panel.size, len(periods)), bool))
        gaps[self.active] = estimates.sum(axis=1)
        return actuals, gaps, int(np.count_nonzero(estimates))

    def read(self, periods: Ints, wanted: Mask) -> tuple[Floats, Floats]:
        """[active series, periods] actuals, and estimates where there are none. Both are zero where not ``wanted``.

        A gap would understate a total, so the forecast for the same place in the season stands in for it.
        """
        if not wanted.any():
            return np.zeros(wanted.shape), np.zeros(wanted.shape)
        panel, start = self.panel, int(periods.min())
        values = self.history.on_grid("value", panel.calendar, self.active, start, int(periods.max()) + 1)
        values = values[:, periods - start]
        first, last = self._first_and_last
        missing = wanted & np.isnan(values) & is_open(panel.calendar, periods) & (periods > first[:, None])
        if self.zeros:  # only a late series lacks values
            missing &= np.isnan(panel.y[np.arange(panel.size), panel.origins])[:, None] & (periods > last[:, None])
        season = panel.calendar.short_season
        steps = (periods - (panel.start + panel.origins + 1)[:, None]) % season
        estimates = np.take_along_axis(self.forecasts, np.where(steps < panel.steps, steps, 0), axis=1)
        return np.where(wanted, np.nan_to_num(values), 0), np.where(missing, estimates, 0)

    @cached_property
    def _first_and_last(self) -> tuple[Ints, Ints]:
        """The first and last periods in which each active series has a value."""
        history, calendar = self.history, self.panel.calendar
        periods, present = calendar.periods(history.instants(calendar)), ~np.isnan(history.values["value"])[self.active]
        older = np.zeros(len(present), bool) if history.older is None else history.older[self.active]
        earliest = periods[present.argmax(axis=1)]
        first = np.where(older, periods[0] - 1, earliest)
        return first, periods[::-1][present[:, ::-1].argmax(axis=1)]
