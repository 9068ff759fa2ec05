"""A fleet's running statistics, computed once and shared by every variable and model."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.engine.windows import difference, fill_gaps, fill_regressor, trailing_mean
from siftcast.core.time.calendar import Calendar

FLAT = 1e-9  # the scale of a window that has never moved


@dataclass(frozen=True)
class Stats:
    """A fleet with numeric regressors, and the running statistics that variables are read from."""

    panel: Panel
    _tables: dict[Hashable, Floats] = field(default_factory=dict, repr=False)

    @property
    def season(self) -> int:
        return base_season(self.panel.calendar)

    @cached_property
    def filled(self) -> Floats:
        """Inputs have their gaps filled. Targets come from ``fleet.y``, which never does."""
        return fill_gaps(self.panel.y, self.season)

    @cached_property
    def first(self) -> Ints:
        """The column of each series' first value."""
        first: Ints = np.isnan(self.filled).sum(axis=1)
        return first

    @cached_property
    def level(self) -> Floats:
        return self.mean(level_window(self.season))

    @cached_property
    def usual_change(self) -> Floats:
        """The mean absolute seasonal change so far: the unit in which errors are judged."""
        moved = np.abs(difference(self.panel.y, self.season))
        usual = trailing_mean(moved, self.panel.width)
        # In its first season, or while it is flat, a series has no seasonal change to go by.
        spare = trailing_mean(np.abs(self.filled - self.level), self.panel.width)
        return np.where(usual > 0, usual, spare)

    @cached_property
    def scale(self) -> Floats:
        """What a window is divided by, so that series of any size can train one model."""
        recent = trailing_mean(np.abs(self.filled - self.level), max(6 * self.season, 4 * self.panel.steps, 24))
        return np.maximum((recent + self.usual_change) / 2, FLAT)

    def mean(self, count: int, stride: int = 1) -> Floats:
        return self.table(("mean", count, stride), lambda: trailing_mean(self.filled, count, stride))

    def regressor(self, name: str) -> Floats:
        values = self.panel.known[name] if name in self.panel.known else self.panel.past[name]
        return self.table(("regressor", name), lambda: fill_regressor(values, self.season))

    def table(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        if key not in self._tables:
            self._tables[key] = np.ascontiguousarray(compute())
        return self._tables[key]


def base_season(calendar: Calendar) -> int:
    """The shortest season, over which a level is taken. A year of weeks is too long for that."""
    season = (*calendar.seasons, 1)[0]
    return 1 if season > max(12, calendar.per_year / 2) else season


def level_window(season: int) -> int:
    return max(season, 2)
