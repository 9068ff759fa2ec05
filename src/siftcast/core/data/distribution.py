"""A forecast as a distribution, which gives its mean and any quantile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints

QUANTILE_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)  # those that every forecast publishes
# The levels at which a forecast is worked out. They include the published ones, and reach into both tails.
KNOTS = (0.005, 0.02, 0.05, 0.1, 0.17, 0.25, 0.375, 0.5, 0.625, 0.75, 0.83, 0.9, 0.95, 0.98, 0.995)
LOW, MEDIAN, HIGH = (KNOTS.index(level) for level in (0.1, 0.5, 0.9))
COLUMNS = ("forecast", *(f"q{round(100 * level):02}" for level in QUANTILE_LEVELS))


def normal_scores(levels: Sequence[float] | Floats) -> Floats:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


@cache
def knot_masses() -> Floats:
    """[KNOTS]: the weights under which the knots add up to the mean of their quantile function."""
    scores = normal_scores((np.arange(1000) + 0.5) / 1000)
    return np.array([np.interp(scores, normal_scores(KNOTS), unit).mean() for unit in np.eye(len(KNOTS))])


@dataclass(frozen=True)
class Distribution:
    """A quantile function for each series and step, linear in the normal score between its knots and beyond them."""

    levels: tuple[float, ...]  # of the knots
    knots: Floats  # [series, steps, levels], in order
    mean: Floats  # [series, steps]
    bounds: Floats  # [series, 2]

    def quantiles(self, quantile_levels: Sequence[float] = QUANTILE_LEVELS) -> Floats:
        """[series, steps, quantile_levels]"""
        return self.at_scores(normal_scores(quantile_levels)[None, None])

    def at_scores(self, scores: Floats) -> Floats:
        """The values at standard normal ``scores``, which broadcast to [series, steps, draws].

        Scores that are correlated across series and steps give joint sample paths.
        """
        known = normal_scores(self.levels)
        below = (np.searchsorted(known, scores, side="right") - 1).clip(0, len(known) - 2)
        low, high = (np.take_along_axis(self.knots, index, axis=-1) for index in (below, below + 1))
        values = low + (high - low) * ((scores - known[below]) / np.diff(known)[below])
        return values.clip(self.bounds[:, None, :1], self.bounds[:, None, 1:])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The series of each part in turn."""
        arrays = zip(*((part.knots, part.mean, part.bounds) for part in parts), strict=True)
        return cls(parts[0].levels, *map(np.concatenate, arrays))

    def with_knots(self, knots: Floats) -> Self:
        """The mean moves with them."""
        return replace(self, knots=knots, mean=self.mean + (knots - self.knots) @ knot_masses())

    def take(self, series: Ints | slice) -> Self:
        return replace(self, knots=self.knots[series], mean=self.mean[series], bounds=self.bounds[series])

    def columns(self) -> Floats:
        """[series, steps, COLUMNS]"""
        return np.concatenate([self.mean[..., None], self.quantiles()], axis=-1)
