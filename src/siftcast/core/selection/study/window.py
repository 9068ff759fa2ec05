"""A stretch of periods to forecast, one step ahead or recursively, by models trained on the rows before it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean
from siftcast.core.errors import UsageError
from siftcast.core.features.encoding import Encoder
from siftcast.core.features.rows import design
from siftcast.core.features.shapes import bounds_of
from siftcast.core.features.target import Lag
from siftcast.core.features.variable import Variable
from siftcast.core.selection.importance import Predict
from siftcast.core.selection.scaling import Scaling
from siftcast.core.selection.study.recursion import Recursion
from siftcast.core.selection.subsets import sample

MAX_ROWS = 10_000
_FEWEST_ROWS = 6


@dataclass(frozen=True)
class Forecasts:
    """Several models' forecasts of the same values. A case is a series and an origin."""

    series: Ints  # [cases]
    origins: Ints  # [cases]
    actual: Floats  # [cases, steps]; NaN where unknown or past the window
    values: Floats  # [models, cases, steps]
    unit: Floats  # [cases]; the scale that makes series of any size count alike

    @property
    def losses(self) -> Floats:
        """[models, cases with an actual]: the mean squared error."""
        scored = ~np.isnan(self.actual).all(axis=1)
        return known_mean(((self.values - self.actual) / self.unit[:, None])[:, scored] ** 2)


def training_cells(panel: Panel, variables: Sequence[Variable]) -> tuple[Ints, Ints]:
    """The series and column of each known target, in time order.

    The first ones lack their lags and are left out, but never more than a third of a series.
    """
    known = ~np.isnan(panel.y)
    first = known.argmax(axis=1)
    deepest = max((variable.size for variable in variables if isinstance(variable, Lag)), default=0)
    skipped = np.minimum(deepest, (panel.width - first) // 3)
    start = first + np.maximum(skipped, 1)
    columns, series = np.nonzero((known & (np.arange(panel.width) >= start[:, None])).T)
    return series, columns


class Window:
    """Columns from ``first`` up to ``stop``. ``x`` (standard scores) and ``y`` are the training rows before them.

    All series train, and a sample of ``most_series`` is forecast.
    """

    def __init__(self, panel: Panel, variables: Sequence[Variable], first: int, stop: int, most_series: int) -> None:
        panel = Encoder.fit(panel, first).apply(panel.between(0, stop))
        history = panel.y[:, :first]
        # A pooled series is centred on values that are never targets. Around their own mean, targets sum to zero,
        # and a model would learn to read each one off the others.
        opening = _opening(history) & (panel.size > 1)
        opening_mean = known_mean(np.where(opening, history, np.nan))
        self.level, self.unit = np.nan_to_num(opening_mean), _units(history)
        self.bounds = bounds_of(panel.between(0, first), ~(history < 0).any(axis=1))
        self.actual, self.variables, self.first = panel.y, variables, first
        present = np.flatnonzero(~np.isnan(panel.y[:, first:]).all(axis=1))
        self.scored = present[sample(len(present), most_series)]
        self.panel = replace(panel, y=(panel.y - self.level[:, None]) / self.unit[:, None])

        before = self.panel.between(0, first)
        series, columns = training_cells(before, variables)
        series, columns = series[~opening[series, columns]], columns[~opening[series, columns]]
        if len(series) < _FEWEST_ROWS or not len(present):
            raise UsageError(
                "Gaps leave the study too few values to train or to score on. "
                "Change study.validation or study.test, or set `gaps: zero` if that is what a gap means."
            )
        rows = sample(len(series), MAX_ROWS)
        x = design(before, variables, series[rows], columns[rows] - 1)
        self.scaling = Scaling.of(x)
        self.x, self.y = self.scaling.apply(x), before.y[series[rows], columns[rows]].astype(np.float64)

    def one_step(self, models: Sequence[Predict], most: int = sys.maxsize) -> Forecasts:
        """Each period forecast from the actual values before it; a sample, if there are over ``most``."""
        series, columns = np.nonzero(~np.isnan(self.actual[self.scored, self.first :]))
        rows = sample(len(series), most)
        series, origins = self.scored[series[rows]], self.first + columns[rows] - 1
        x = self.scaling.apply(design(self.panel, self.variables, series, origins))
        values = self._bounded(np.array([predict(x) for predict in models]), series)
        return self._forecasts(series, origins, values[:, :, None])

    def dynamic(self, models: Sequence[Predict], origins: Ints, steps: int, most: int = sys.maxsize) -> Forecasts:
        """``steps`` periods forecast recursively from each origin, for about ``most`` values at most."""
        known = np.cumsum(~np.isnan(self.actual[self.scored]), axis=1)
        ends = np.minimum(origins + steps, self.panel.width - 1)
        series, which = np.nonzero(known[:, ends] > known[:, origins])
        cases = sample(len(series), max(most // steps, len(origins)))
        series, origins = self.scored[series[cases]], origins[which[cases]]
        recursion = Recursion(self.panel, self.variables, series, origins, steps, len(models))
        values = np.empty((len(models), len(series), steps))
        for step in range(steps):
            x = self.scaling.apply(recursion.inputs())
            ahead = self._bounded(np.array([predict(rows) for predict, rows in zip(models, x, strict=True)]), series)
            recursion.advance(ahead)
            values[:, :, step] = ahead
        return self._forecasts(series, origins, values)

    def _bounded(self, values: Floats, series: Ints) -> Floats:
        """Within each series' bounds, and finite even where a model feeds on its own growth."""
        low, high = ((bound - self.level[series]) / self.unit[series] for bound in self.bounds[series].T)
        room = 10 * np.ptp(self.y)
        return as_array(values.clip(self.y.min() - room, self.y.max() + room).clip(low, high))

    def _forecasts(self, series: Ints, origins: Ints, values: Floats) -> Forecasts:
        columns = origins[:, None] + np.arange(1, values.shape[2] + 1)
        last = self.panel.width - 1
        clipped = np.minimum(columns, last)
        actual = np.where(columns <= last, self.actual[series[:, None], clipped], np.nan)
        values = values * self.unit[series, None] + self.level[series, None]
        # The scale takes in the window, or one series that was flat and then moved would outweigh all others.
        return Forecasts(series, origins, actual, values, _units(self.actual)[series])


def _opening(history: Floats) -> Mask:
    """The first third of each series' values, and at least one."""
    seen = np.cumsum(~np.isnan(history), axis=1)
    third = np.maximum(seen[:, -1:] // 3, 1)
    return as_array((seen <= third) & ~np.isnan(history))


def _units(history: Floats) -> Floats:
    """What to divide each series by, so that one model can learn from all. One series keeps its own units."""
    if len(history) == 1:
        return np.ones(1)
    scaling = Scaling.of(history.T)
    magnitude = np.maximum(np.abs(scaling.mean), 1)
    return np.where(scaling.deviation > 0, scaling.deviation, magnitude)
