"""Standard scores, for the methods that compare columns by their size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats


@dataclass(frozen=True)
class Scaling:
    """Each column's mean and deviation. An unknown value scores 0, and so does all of a constant column."""

    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, x: Floats, weights: Floats | None = None) -> Self:
        """Measure ``x`` [rows, columns] or [rows]."""
        known = np.isfinite(x)
        weights = np.ones(len(x)) if weights is None else weights.astype(np.float64)
        total = np.maximum(weights @ known, np.finfo(float).tiny)
        mean = weights @ np.where(known, x, 0) / total
        centred = np.where(known, x - mean, 0)
        deviation = np.sqrt(weights @ centred**2 / total)
        varies = deviation > 1e-10 * np.abs(mean)
        return cls(mean, np.where(varies, deviation, 0))

    def apply(self, x: Floats) -> Floats:
        scores = (x - self.mean) / np.where(self.deviation > 0, self.deviation, np.inf)
        return np.where(np.isfinite(scores), scores, 0)

    def undo(self, scores: Floats) -> Floats:
        return scores * self.deviation + self.mean
