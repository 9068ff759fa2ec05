"""Variables that are read from the target's own past."""

from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, as_array
from siftcast.core.data.windows import difference, known_mean, trailing_mean, trailing_std
from siftcast.core.features.rows import Rows
from siftcast.core.features.stats import level_window
from siftcast.core.features.variable import Variable
from siftcast.core.time.calendar import Calendar

LEAST_NOISE = 0.02  # of the scale; keeps the logarithm of an exact pattern's noise finite


@dataclass(frozen=True)
class OverWindow(Variable):
    """A statistic of the ``size`` periods up to the origin."""

    at_origin = True
    size: int

    def reach(self, calendar: Calendar, steps: int) -> int:
        return self.size


class Lag(OverWindow):
    """One step ahead, the value ``size`` periods before the target.

    Further ahead, counting from the origin and counting from the target are two things, and a model gets both.
    """

    relative = True

    @property
    def label(self) -> str:
        return f"lag_{self.size}"

    @property
    def inputs(self) -> tuple[Variable, ...]:
        return (self, SeasonalLag(self.size, 1)) if self.size > 1 else (self,)

    def values(self, rows: Rows) -> Floats:
        return rows.relative(rows.read(rows.stats.filled, rows.origins + 1 - self.size))


class RollingMean(OverWindow):
    relative = True

    @property
    def label(self) -> str:
        return f"rolling_mean_{self.size}"

    def values(self, rows: Rows) -> Floats:
        return rows.relative(rows.read(rows.stats.mean(self.size), rows.origins))


class RollingStd(OverWindow):
    extrapolates = False

    @property
    def label(self) -> str:
        return f"rolling_std_{self.size}"

    def values(self, rows: Rows) -> Floats:
        table = rows.stats.table(self, lambda: trailing_std(rows.stats.filled, self.size))
        return rows.read(table, rows.origins) / rows.scale


class HistoryShare(OverWindow):
    """The share of the window that the series has filled."""

    extrapolates = reads_target = False
    label = "history_share"

    def values(self, rows: Rows) -> Floats:
        age = rows.origins + 1 - rows.stats.first[rows.series]
        return as_array(np.minimum(age, self.size) / self.size)


@dataclass(frozen=True)
class Noise(OverWindow):
    """The logarithm of the mean absolute change over ``lag`` periods."""

    extrapolates = False
    lag: int

    @property
    def label(self) -> str:
        return f"noise_{self.lag}"

    def reach(self, calendar: Calendar, steps: int) -> int:
        return self.size + self.lag

    def values(self, rows: Rows) -> Floats:
        table = rows.stats.table(self, lambda: trailing_mean(abs(difference(rows.stats.filled, self.lag)), self.size))
        return as_array(np.log(LEAST_NOISE + rows.read(table, rows.origins) / rows.scale))


def noise(season: int, lag: int) -> Noise:
    return Noise(max(3 * season, 8), lag)


class LevelToScale(Variable):
    """The level in units of the scale, which scaling would otherwise hide."""

    at_origin, extrapolates = True, False
    label = "level_to_scale"

    def values(self, rows: Rows) -> Floats:
        return as_array(np.arcsinh(rows.level / rows.scale))


@dataclass(frozen=True)
class OverSeasons(Variable):
    """A statistic of the target's place in the last ``count`` seasons."""

    relative = True
    season: int
    count: int

    def reach(self, calendar: Calendar, steps: int) -> int:
        return self.season * self.count

    def cycle(self, calendar: Calendar) -> float:
        return self.season


class SeasonalLag(OverSeasons):
    @property
    def label(self) -> str:
        return f"seasonal_lag_{self.season}x{self.count}"

    def values(self, rows: Rows) -> Floats:
        back = rows.cycles_back(self.season) + (self.count - 1) * self.season
        return rows.relative(rows.read(rows.stats.filled, rows.origins + (rows.steps - back)))


class SeasonalMean(OverSeasons):
    @property
    def label(self) -> str:
        return f"seasonal_mean_{self.season}x{self.count}"

    def values(self, rows: Rows) -> Floats:
        table = rows.stats.mean(self.count, self.season)
        return rows.relative(rows.read(table, rows.targets - rows.cycles_back(self.season)))


@dataclass(frozen=True)
class SeasonalChange(OverSeasons):
    """How far the series moved from the origin's level to the target, on average, in earlier seasons."""

    smooth: bool = False  # to a window centred on the target, as far as the origin allows

    @property
    def label(self) -> str:
        return f"seasonal_change_{self.season}x{self.count}" + "_smooth" * self.smooth

    def reach(self, calendar: Calendar, steps: int) -> int:
        return self.season * (self.count - 1 - -steps // self.season) + level_window(calendar.short_season)

    def values(self, rows: Rows) -> Floats:
        stats, back = rows.stats, rows.cycles_back(self.season)
        ends = rows.targets - back
        if self.smooth:
            ends = np.minimum(ends + level_window(stats.season) // 2, rows.origins)
        cycles = self.season * np.arange(self.count)[:, None, None]
        moves = rows.read(stats.level if self.smooth else stats.filled, ends - cycles)
        moves = moves - rows.read(stats.level, rows.origins - back - cycles)
        return (moves[0] if self.count == 1 else known_mean(moves, axis=0)) / rows.scale
