"""A panel's running statistics, computed once and shared by every variable and model."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import difference, fill_gaps, trailing_mean
from siftcast.core.time.calendar import Calendar

FLAT = 1e-9  # the scale of a window that has never moved


@dataclass(frozen=True)
class Stats:
    """Tables are [series, time], and no value depends on a later target. The panel's regressors are numeric."""

    panel: Panel
    _tables: dict[Hashable, Floats] = field(default_factory=dict, repr=False)

    @property
    def season(self) -> int:
        return self.panel.calendar.short_season

    @cached_property
    def filled(self) -> Floats:
        """Inputs have their gaps filled. Targets come from ``panel.y``, which never does."""
        return fill_gaps(self.panel.y, self.season)

    @cached_property
    def first(self) -> Ints:
        """The column of each series' first value."""
        return as_array(np.isnan(self.filled).sum(axis=1))

    @cached_property
    def non_negative(self) -> Mask:
        return ~self.panel.negative if self.panel.negative is not None else ~(self.panel.y < 0).any(axis=1)

    @cached_property
    def level(self) -> Floats:
        return self.mean(level_window(self.season))

    @cached_property
    def usual_change(self) -> Floats:
        """The mean absolute seasonal change: the unit in which errors are judged."""
        window = scale_window(self.panel.calendar, self.panel.steps)
        usual = trailing_mean(np.abs(difference(self.panel.y, self.season)), window)
        # In its first season, or while it is flat, a series has no seasonal change to go by.
        return np.where(usual > FLAT, usual, trailing_mean(self._deviation, window))

    @cached_property
    def scale(self) -> Floats:
        """What a window is divided by, so that series of any size can train one model."""
        recent = trailing_mean(self._deviation, max(6 * self.season, 4 * self.panel.steps, 24))
        return np.maximum((recent + self.usual_change) / 2, FLAT)

    @cached_property
    def _deviation(self) -> Floats:
        return np.abs(self.filled - self.level)

    def mean(self, count: int, stride: int = 1) -> Floats:
        return self.table(("mean", count, stride), lambda: trailing_mean(self.filled, count, stride))

    def table(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        if key not in self._tables:
            self._tables[key] = np.ascontiguousarray(compute())
        return self._tables[key]


def level_window(season: int) -> int:
    return max(season, 2)


def scale_window(calendar: Calendar, steps: int) -> int:
    """The periods over which a series' usual change is taken."""
    return max(28 * calendar.short_season, 4 * steps, 120)
