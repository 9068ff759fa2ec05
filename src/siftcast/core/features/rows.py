"""Forecasts to make or to learn from. Training, backtests and forecasts all read their inputs here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.panel import Panel
from siftcast.core.features.stats import Stats
from siftcast.core.features.variable import Variable


@dataclass(frozen=True)
class Rows:
    """``series`` and ``origins`` are [rows, 1]; ``steps`` broadcasts on them."""

    stats: Stats
    series: Ints
    origins: Ints
    steps: Ints
    scaled: bool = True

    @classmethod
    def ahead(cls, stats: Stats, series: Ints, origins: Ints) -> Self:
        """Every step after each origin."""
        return cls(stats, series[:, None], origins[:, None], np.arange(1, stats.panel.steps + 1)[None, :])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.series), self.steps.shape[1]

    @cached_property
    def targets(self) -> Ints:
        return self.origins + self.steps

    @cached_property
    def level(self) -> Floats:
        return self.read(self.stats.level, self.origins) if self.scaled else np.zeros(self.series.shape)

    @cached_property
    def scale(self) -> Floats:
        return self.read(self.stats.scale, self.origins) if self.scaled else np.ones(self.series.shape)

    @property
    def near_zero(self) -> Mask:
        """Windows in which a spike is no outlier, but what makes up the mean."""
        return np.abs(self.level) < 1.5 * self.scale

    def take(self, chosen: Mask | Ints | slice) -> Self:
        steps = self.steps if len(self.steps) < len(self.series) else self.steps[chosen]
        return replace(self, series=self.series[chosen], origins=self.origins[chosen], steps=steps)

    def read(self, table: Floats, columns: Ints) -> Floats:
        """A [series, time] table at these columns of each row's series; NaN outside the table."""
        width = table.shape[1]
        values: Floats = table.take(self.series * width + columns, mode="clip")
        if columns.size and (columns.min() < 0 or columns.max() >= width):
            return np.where((columns >= 0) & (columns < width), values, np.nan)
        return values

    def relative(self, values: Floats) -> Floats:
        return (values - self.level) / self.scale

    def actual(self) -> Floats:
        return self.relative(self.read(self.stats.panel.y, self.targets))

    def cycles_back(self, season: int) -> Ints:
        """The fewest whole seasons, in periods, that take each target back to known history."""
        return season * -(-self.steps // season)

    def at_origin(self, variables: Sequence[Variable]) -> Floats:
        """[rows, variables], for variables that are the same at every step."""
        return replace(self, steps=np.ones((1, 1), int)).matrix(variables)

    def matrix(self, variables: Sequence[Variable]) -> Floats:
        """[rows * steps, variables]"""
        columns = np.empty((len(variables), *self.shape), np.float32 if self.scaled else np.float64)
        for i, variable in enumerate(variables):
            columns[i] = variable.values(self)
        return columns.reshape(len(variables), self.shape[0] * self.shape[1]).T


def design(panel: Panel, variables: Sequence[Variable], series: Ints, origins: Ints) -> Floats:
    """[rows, variables] one step ahead, in the data's own units; NaN where one reaches before its series began."""
    return Rows(Stats(panel), series[:, None], origins[:, None], np.ones((1, 1), int), scaled=False).matrix(variables)
