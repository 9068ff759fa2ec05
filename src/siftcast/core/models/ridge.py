"""Weighted ridge regression from a Gram matrix, which the pooled models share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.features.variable import Variable

LIMIT = 30.0  # scales; beyond this an input or a target is an outlier


@dataclass(frozen=True)
class Inputs:
    """Puts variables on one footing: centred, of the size of a lag, finite."""

    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, x: Floats, variables: Sequence[Variable]) -> Self:
        sample = x[:: len(x) // 4000 + 1].astype(float)
        known = ~np.isnan(sample)
        count = np.maximum(known.sum(axis=0), 1)
        centre = np.where(known, sample, 0).sum(axis=0) / count
        centred = np.where(known, sample - centre, 0)
        spread = np.sqrt((centred**2).sum(axis=0) / count)
        # A rare event, such as a holiday, must not be blown up by its small deviation.
        spread = np.maximum(spread, np.where(known, np.abs(sample - centre), 0).max(axis=0, initial=0) / 6)
        varies = spread > 1e-6 * np.abs(centre) + 1e-30
        spread = np.where(varies, spread, np.inf)
        relative = np.array([variable.relative for variable in variables], dtype=bool)
        return cls(np.where(relative, 0, centre).astype(np.float32), np.where(relative, 1, spread).astype(np.float32))

    def take(self, columns: slice) -> Self:
        return type(self)(self.centre[columns], self.spread[columns])

    def __call__(self, x: Floats) -> Floats:
        scaled = x - self.centre
        scaled /= self.spread
        np.copyto(scaled, 0, where=np.isnan(scaled))
        return np.clip(scaled, -LIMIT, LIMIT, out=scaled)


def with_intercept(x: Floats) -> Floats:
    return np.vstack([np.ones(len(x), x.dtype), x.T]).T  # a column is contiguous, as it is in ``x``


def solve(gram: Floats, moments: Floats, penalty: float) -> Floats:
    gram = gram.astype(float)
    # The second term covers the rounding of a Gram matrix summed in single precision.
    gram[np.diag_indices_from(gram)] += penalty + 1e-7 * np.trace(gram) + 1e-9
    return np.linalg.solve(gram, moments).astype(np.float32)


def robust_ridge(x: Floats, y: Floats, weights: Floats, penalty: float) -> Floats:
    """Ridge with a Huber loss, by reweighting. The penalty is relative to the residuals' variance."""
    y = y.clip(-LIMIT, LIMIT).astype(np.float32)
    magnitude = np.abs(y) / 4
    robust, variance = 1 / np.maximum(magnitude, 1), 0.1
    for _ in range(3):
        root = np.sqrt(weights * robust / weights.mean()).astype(np.float32)
        weighted = x * root[:, None]
        coefficients = solve(weighted.T @ weighted, (y * root) @ weighted, penalty * variance)
        error = np.abs(y - x @ coefficients)
        typical = float(np.average(error, weights=weights)) + 1e-9
        excess = error / (1.5 * typical)
        robust, variance = 1 / np.maximum(excess, 1), typical**2
    return coefficients
