"""The value of each variable for a forecast made at an origin, some steps ahead.

Training, backtests and forecasts all read their inputs here, so they cannot disagree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.panel import Panel
from siftcast.core.engine.recipe import Variable
from siftcast.core.engine.regressors import as_numbers
from siftcast.core.engine.stats import Stats, level_window
from siftcast.core.engine.windows import (
    difference,
    known_mean,
    trailing_mean,
    trailing_std,
)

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
STEP = Variable(name="step", kind="step")  # a model that serves every step always reads it


@dataclass(frozen=True)
class Rows:
    """Forecasts to make or to learn from. ``series`` and ``origins`` are [rows, 1]; ``steps`` broadcasts on them."""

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

    def take(self, chosen: Mask | slice) -> Self:
        steps = self.steps if len(self.steps) < len(self.series) else self.steps[chosen]
        return replace(self, series=self.series[chosen], origins=self.origins[chosen], steps=steps)

    def read(self, table: Floats, columns: Ints) -> Floats:
        """A [series, time] table at these columns of each row's series; NaN outside the table."""
        width = table.shape[1]
        if columns.size and columns.min() >= 0 and columns.max() < width:
            return table[self.series, columns]
        return np.where((columns >= 0) & (columns < width), table[self.series, columns.clip(0, width - 1)], np.nan)

    def relative(self, values: Floats) -> Floats:
        return (values - self.level) / self.scale

    def actual(self) -> Floats:
        return self.relative(self.read(self.stats.panel.y, self.targets))

    def cycles_back(self, season: int) -> Ints:
        """The fewest whole seasons, in periods, that take each target back to known history."""
        return season * -(-self.steps // season)

    def values(self, variable: Variable) -> Floats:
        return _KINDS[variable.kind](self, variable)

    def at_origin(self, variables: Sequence[Variable]) -> Floats:
        """[rows, variables], for variables that are the same at every step."""
        matrix = np.empty((len(self.series), len(variables)), np.float32)
        lags = [i for i, variable in enumerate(variables) if variable.kind == "lag"]
        back = np.array([variables[i].size for i in lags], dtype=int) - 1
        matrix[:, lags] = self.relative(self.read(self.stats.filled, self.origins - back))
        for i, variable in enumerate(variables):
            if variable.kind != "lag":
                matrix[:, i : i + 1] = self.values(variable)
        return matrix

    def matrix(self, variables: Sequence[Variable]) -> Floats:
        """[rows * steps, variables]"""
        columns = np.empty((len(variables), *self.shape), np.float32 if self.scaled else np.float64)
        for i, variable in enumerate(variables):
            columns[i] = self.values(variable)
        return columns.reshape(len(variables), self.shape[0] * self.shape[1]).T


def design(panel: Panel, variables: Sequence[Variable], series: Ints, origins: Ints, steps: Ints | int) -> Floats:
    """[rows, variables] in the data's own units. A variable that reaches back before a series began is NaN."""
    stats = Stats(as_numbers(panel, variables))
    ahead = np.broadcast_to(steps, series.shape)[:, None]
    return Rows(stats, series[:, None], origins[:, None], ahead, scaled=False).matrix(variables)


def _lag(rows: Rows, variable: Variable) -> Floats:
    return rows.relative(rows.read(rows.stats.filled, rows.origins + 1 - int(variable.size)))


def _rolling_mean(rows: Rows, variable: Variable) -> Floats:
    return rows.relative(rows.read(rows.stats.mean(int(variable.size)), rows.origins))


def _rolling_std(rows: Rows, variable: Variable) -> Floats:
    table = rows.stats.table(("std", variable.size), lambda: trailing_std(rows.stats.filled, int(variable.size)))
    return rows.read(table, rows.origins) / rows.scale


def _seasonal_lag(rows: Rows, variable: Variable) -> Floats:
    season = int(variable.size)
    back = rows.cycles_back(season) + (variable.count - 1) * season
    return rows.relative(rows.read(rows.stats.filled, rows.targets - back))


def _seasonal_mean(rows: Rows, variable: Variable) -> Floats:
    season = int(variable.size)
    return rows.relative(rows.read(rows.stats.mean(variable.count, season), rows.targets - rows.cycles_back(season)))


def _seasonal_change(rows: Rows, variable: Variable) -> Floats:
    """How far the series moved from the origin's level to the target, on average, in earlier seasons."""
    stats, season, back = rows.stats, int(variable.size), rows.cycles_back(int(variable.size))
    ends = rows.targets - back
    smooth = variable.detail == "smooth"
    if smooth:  # a window centred on the target, as far as the origin allows
        ends = np.minimum(ends + level_window(stats.season) // 2, rows.origins)
    cycles = season * np.arange(variable.count)[:, None, None]
    moves = rows.read(stats.level if smooth else stats.filled, ends - cycles)
    moves = moves - rows.read(stats.level, rows.origins - back - cycles)
    return (moves[0] if variable.count == 1 else known_mean(moves, axis=0)) / rows.scale


def _signal(rows: Rows, variable: Variable) -> Floats:
    """The level in units of the scale, which scaling would otherwise hide."""
    signal: Floats = np.arcsinh(rows.level / rows.scale)
    return signal


def _noise(rows: Rows, variable: Variable) -> Floats:
    stats, lag = rows.stats, int(variable.size)
    table = stats.table(
        ("noise", lag, variable.count), lambda: trailing_mean(np.abs(difference(stats.filled, lag)), variable.count)
    )
    noise: Floats = np.log(0.02 + rows.read(table, rows.origins) / rows.scale)
    return noise


def _age(rows: Rows, variable: Variable) -> Floats:
    """The share of the lag window that the series has filled."""
    age: Floats = np.minimum(rows.origins + 1 - rows.stats.first[rows.series], variable.size) / variable.size
    return age


def _step(rows: Rows, variable: Variable) -> Floats:
    return np.log(rows.steps)


def _periods(panel: Panel) -> Ints:
    return panel.start + np.arange(panel.width + panel.steps)


def _calendar_field(panel: Panel, name: str) -> Floats:
    values = np.asarray(getattr(panel.calendar.local(_periods(panel)), CALENDAR_FIELDS[name][0]), dtype=float)
    return (values + 6) // 7 if name == "week" else values


def _over_time(compute: Callable[[Panel, Variable], Floats]) -> Callable[[Rows, Variable], Floats]:
    """A variable that depends on the target's time alone."""

    def read(rows: Rows, variable: Variable) -> Floats:
        return rows.stats.table(variable, lambda: compute(rows.stats.panel, variable))[rows.targets]

    return read


def _wave(panel: Panel, variable: Variable) -> Floats:
    position = _calendar_field(panel, variable.source) if variable.source else _periods(panel)
    angle = 2 * np.pi * position / variable.size
    return np.sin(angle) if variable.detail == "sin" else np.cos(angle)


def _regressor_mean(rows: Rows, variable: Variable, count: int) -> Floats:
    stats, name = rows.stats, variable.source
    return stats.table(("regressor mean", name, count), lambda: trailing_mean(stats.regressor(name), count))


def _known(rows: Rows, variable: Variable) -> Floats:
    # A lead stops at the horizon, as it must when forecasting.
    columns = np.minimum(rows.targets - int(variable.size), rows.origins + rows.stats.panel.steps)
    return rows.read(rows.stats.regressor(variable.source), columns)


def _known_mean(rows: Rows, variable: Variable) -> Floats:
    return rows.read(_regressor_mean(rows, variable, int(variable.size)), rows.targets)


def _regressor_change(rows: Rows, variable: Variable, columns: Ints, count: int) -> Floats:
    """A regressor less its recent mean, in its usual spread for that series: prices of any size can be pooled."""
    stats, name = rows.stats, variable.source
    values, recent = stats.regressor(name), _regressor_mean(rows, variable, count)
    spread = stats.table(("regressor spread", name), lambda: trailing_std(values, values.shape[1]))
    change = rows.read(values, columns) - rows.read(recent, rows.origins)
    return change / np.maximum(rows.read(spread, rows.origins), 0.2 * np.abs(change) + 1e-12)


def _known_change(rows: Rows, variable: Variable) -> Floats:
    return _regressor_change(rows, variable, rows.targets, level_window(rows.stats.season))


def _past(rows: Rows, variable: Variable) -> Floats:
    return rows.read(rows.stats.regressor(variable.source), rows.origins + 1 - int(variable.size))


def _past_change(rows: Rows, variable: Variable) -> Floats:
    return _regressor_change(rows, variable, rows.origins + 1 - int(variable.size), variable.count)


_ORIGIN_KINDS: dict[str, Callable[[Rows, Variable], Floats]] = {
    "lag": _lag,
    "rolling_mean": _rolling_mean,
    "rolling_std": _rolling_std,
    "signal": _signal,
    "noise": _noise,
    "age": _age,
    "past": _past,
    "past_change": _past_change,
}
_KINDS = _ORIGIN_KINDS | {
    "step": _step,
    "seasonal_lag": _seasonal_lag,
    "seasonal_mean": _seasonal_mean,
    "seasonal_change": _seasonal_change,
    "calendar": _over_time(lambda panel, variable: _calendar_field(panel, variable.source)),
    "trend": _over_time(lambda panel, _: np.arange(1.0, panel.width + panel.steps + 1)),
    "wave": _over_time(_wave),
    "known": _known,
    "known_mean": _known_mean,
    "known_change": _known_change,
}


def split_by_timing(variables: Sequence[Variable]) -> tuple[list[Variable], list[Variable]]:
    """Those fixed at the origin, and those that differ from step to step."""
    return [v for v in variables if v.kind in _ORIGIN_KINDS], [v for v in variables if v.kind not in _ORIGIN_KINDS]
