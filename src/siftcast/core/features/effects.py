"""The effect of each kept calendar rule on each series, as a factor, shrunk towards the fleet's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.gappy import median, seasonal_median
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean
from siftcast.core.features.residuals import Residuals, log_shift, spread
from siftcast.core.features.rules import CalendarRule, Event, rule_matrix, spans

PASSES = 2  # each takes the level and the season from the series as the last pass adjusted it
DENSE = 0.1  # of the periods
FEWEST_TO_POOL = 8  # series; fewer cannot tell how far effects differ between them
UNLIKE = 4  # standard deviations from the fleet's effect
OUTLIER = 3  # standard deviations beyond which an occurrence counts for less


def is_dense(x: Floats) -> Mask:
    """[rules]: those that count the days of each period, and do not pick out a few."""
    return np.asarray((x != 0).mean(axis=0) > DENSE)


@dataclass(frozen=True)
class ByDay:
    """A panel's history as logarithms, with periods shorter than a day averaged into days."""

    z: Floats  # [series, units]
    columns: Ints  # the first column of the panel in each unit
    season: int
    window: int  # the units on either side that give the level

    @classmethod
    def of(cls, panel: Panel, y: Floats, shift: Floats) -> Self:
        calendar = panel.calendar
        days = spans(panel)[0][: y.shape[1]]
        columns = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
        per_day = round(y.shape[1] / len(columns))
        season = calendar.short_season
        if per_day > 1:
            # A gap stands at the usual value for its hour, or a day with gaps would be mistaken for a quiet one.
            filled = np.where(np.isnan(y), seasonal_median(y, season), y)
            whole = np.add.reduceat(~np.isnan(y), columns, axis=1, dtype=int) > per_day / 2
            whole &= np.diff(columns, append=y.shape[1]) >= 0.9 * per_day
            y = np.where(whole, np.add.reduceat(filled, columns, axis=1) / np.diff(columns, append=y.shape[1]), np.nan)
            season = len(np.unique(days % 7))
        window = 21 if calendar.per_year > 200 else 5
        shifted = np.maximum(y + shift, 1e-3 * shift)
        return cls(np.log(shifted), columns, season, window)

    def residuals(self, effects: Floats | float = 0.0, hidden: Floats | float = 0.0) -> Floats:
        adjusted = self.z - effects
        return Residuals.of(adjusted, self.season, self.window, adjusted + hidden).centred

    @staticmethod
    def during(rules: Floats) -> Floats:
        """NaN on the days of these rules [units, rules], to hide them from the level, which a run would move."""
        days = rules.any(axis=1)
        return np.where(days & (days.mean() < 0.5), np.nan, 0)

    def deseasonalised(self, x: Floats) -> Floats:
        """A rule's count less its usual count at that place in the season, which the season already allows for."""
        units = len(self.columns)
        usual = seasonal_median(x[:units].T, self.season).T if self.season > 1 else median(x[:units].T)
        return np.asarray(x[:units] - usual)


@dataclass(frozen=True)
class Effects:
    """A normal prior for each rule's coefficient, learnt from a sample of the fleet."""

    rules: tuple[CalendarRule, ...]
    country: str | None
    mean: Floats  # [rules]
    variance: Floats

    @classmethod
    def fit(cls, panel: Panel, rules: Sequence[CalendarRule], country: str | None, cutoff: int) -> Self:
        vague = cls(tuple(rules), country, np.zeros(len(rules)), np.full(len(rules), 4.0))
        if not rules:
            return vague
        found, error = vague._regress(panel, cutoff)[1:]
        informed = error < vague.variance / 2
        if panel.size < FEWEST_TO_POOL:  # each rule's own estimates say how large its effects may be
            size = np.nan_to_num(known_mean(np.where(informed, found**2, np.nan), axis=0))
            return cls(vague.rules, country, vague.mean, size + 1e-6)
        # The method of DerSimonian and Laird, as in a meta-analysis with a study for each series.
        weights = informed / (error + np.median(error, axis=0)) + 1e-12
        mean = np.average(found, axis=0, weights=weights)
        squares = (found - mean) ** 2
        upper = np.quantile(squares, 0.8, axis=0)
        cap = np.maximum(UNLIKE**2 * error, upper)
        squares = np.minimum(squares, cap)
        between = np.average(squares - error, axis=0, weights=weights)
        floor = np.average(error, axis=0, weights=weights) / np.sqrt(panel.size)
        return cls(vague.rules, country, mean, np.maximum(between, floor) + 1e-6)

    def estimate(self, panel: Panel, cutoff: int) -> tuple[Floats, Floats]:
        """The rules [width + steps, rules], and their coefficients [series, rules], learnt before ``cutoff``."""
        if not self.rules:
            return np.zeros((panel.width + panel.steps, 0)), np.zeros((panel.size, 0))
        return self._regress(panel, cutoff)[:2]

    def _regress(self, panel: Panel, cutoff: int) -> tuple[Floats, Floats, Floats]:
        y = panel.y[:, :cutoff]
        days = ByDay.of(panel, y, log_shift(y))
        counts = rule_matrix(panel, self.rules, self.country, np.arange(panel.width + panel.steps))
        x = days.deseasonalised(counts[days.columns])
        counts = counts - np.median(counts, axis=0)
        hidden = days.during(counts[days.columns][:, [isinstance(rule, Event) for rule in self.rules] | ~is_dense(x)])
        touched = np.flatnonzero(x.any(axis=1))
        x, size = x[touched], len(self.rules)
        products = (x[:, :, None] * x[:, None, :]).reshape(len(x), size * size).astype(np.float32)
        found = np.tile(self.mean, (panel.size, 1))
        for done in range(PASSES):
            residuals = days.residuals(found @ counts[days.columns].T, hidden)
            noise = np.maximum(np.nan_to_num(spread(residuals), nan=1.0), 1e-3)
            usual = known_mean(residuals.clip(-OUTLIER * noise, OUTLIER * noise))  # skew sets it apart from zero
            left = residuals[:, touched] - usual[:, None]
            excess = np.abs(left) / (OUTLIER * noise) * bool(done)
            damping = 1 / np.maximum(excess, 1)
            weights = np.nan_to_num(damping) / noise**2
            information, pull = (
                (weights.astype(np.float32) @ products).astype(float).reshape(-1, size, size),
                (weights * np.nan_to_num(left)) @ x,
            )
            # The prior has heavy tails: a series that is clearly unlike the fleet keeps its own effect.
            error = 1 / (np.einsum("sii->si", information) + 1e-9)
            apart = (found + pull * error - self.mean) ** 2
            variance = np.where(apart > UNLIKE**2 * (error + self.variance), apart, self.variance)
            precision = information + np.eye(size) * (1 / variance + 1e-5 / error)[:, None]
            covariance = np.linalg.inv(precision)
            slope = pull + (self.mean - found) / variance
            found = found + np.einsum("sij,sj->si", covariance, slope)
        return counts, found, np.einsum("sii->si", covariance)
