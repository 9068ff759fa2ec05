"""What a reduction finds, and the rule that picks one subset from those it tried."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.models.estimators import Regressor


@dataclass(frozen=True)
class Trail:
    """The subsets that a method passed through, the full set first, and the regressor that is to judge them."""

    subsets: Mask  # [tried, columns]
    estimator: Regressor
    settings: list[dict[str, Any]]  # those tuned, for each subset


@dataclass(frozen=True)
class Selection:
    """The subsets that were tried, the full set first, with their validation errors."""

    subsets: Mask  # [tried, columns]
    errors: Floats  # [tried]; root mean squared
    chosen: int
    settings: dict[str, Any]  # as tuned

    @property
    def kept(self) -> Mask:
        return np.asarray(self.subsets[self.chosen])

    @property
    def error(self) -> float:
        return float(self.errors[self.chosen])


def sample(count: int, most: int) -> Ints:
    """Up to ``most`` positions among ``count``, in order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def choose(subsets: Mask, losses: Floats, tolerance: float = 0.0) -> int:
    """The smallest subset that trails the best by at most one standard error of their difference.

    ``losses`` is [tried, validation cases]. The lowest of many noisy errors is partly chance, and so keeps noise.
    Trailing by ``tolerance``, a share of the best loss, is allowed even where the standard error is less.
    """
    errors = losses.mean(axis=1)
    behind = losses - losses[errors.argmin()]
    standard_error = behind.std(axis=1) / np.sqrt(losses.shape[1])
    # A subset whose few large misses swell its own standard error must not pass for that reason.
    allowed = standard_error.clip(tolerance * errors.min(), 0.1 * errors.min()) + 1e-9 * errors.max()
    return int(np.lexsort((errors, subsets.sum(axis=1), behind.mean(axis=1) > allowed))[0])
