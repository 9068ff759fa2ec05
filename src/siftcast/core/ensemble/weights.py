"""Members' forecasts combined, and the weights that combine them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Mask
from siftcast.core.data.distribution import MEDIAN
from siftcast.core.data.windows import known_mean

ALIKE = 0.22  # the logarithm of the ratio of errors up to which members count as about equally good
LOCAL_BONUS = 6
MOST_TRUST = 0.85  # of the fitted weights, however much evidence there is
LEAST_WEIGHT = 0.03  # a member with less is not worth retraining


@dataclass(frozen=True)
class Blend:
    """Relative to each window's level and scale."""

    centre: Floats  # [rows, steps]
    offsets: Floats | None  # [rows, steps, KNOTS] from the median, of the members that have a spread

    @classmethod
    def of(cls, forecasts: Sequence[Floats], weights: Sequence[float]) -> Self:
        """Where a member has no forecast, the others share its weight."""
        centre = _weighted([centre_of(forecast) for forecast in forecasts], weights)
        own = [(forecast, weight) for forecast, weight in zip(forecasts, weights, strict=True) if forecast.ndim == 3]
        if not own:
            return cls(centre, None)
        quantiles = _weighted(*zip(*own, strict=True))
        return cls(centre, quantiles - quantiles[..., MEDIAN, None])


def _weighted(forecasts: Sequence[Floats], weights: Sequence[float]) -> Floats:
    if len(forecasts) == 1:
        return forecasts[0]
    shares = np.reshape(weights, (-1,) + (1,) * forecasts[0].ndim)
    return known_mean(np.array(forecasts, float), axis=0, weights=shares)


def centre_of(forecast: Floats) -> Floats:
    return forecast if forecast.ndim == 2 else forecast[..., MEDIAN]


def fit_weights(errors: Floats, importance: Floats, evidence: float, local: Mask) -> Floats:
    """Weights on members, from their errors [members, cells], which are worth ``evidence`` independent ones.

    Which member does best changes from one stretch of time to the next, so the weights that minimise the backtest's
    error are shrunk towards a prior. That is even among members of like error, and leaves out one that is far worse.
    On a very short history it favours the ``local`` members, which have little to learn.
    """
    alone = np.abs(errors) @ importance + 1e-12
    shrinkage = 10 / (10 + evidence)
    log_ratio = np.log(alone / alone.min())
    distance = log_ratio / (ALIKE + 50 / (50 + evidence))
    bonus = 1 + LOCAL_BONUS * shrinkage**2 * local
    prior = np.exp(-(distance**2)) * bonus
    weights = prior = prior / prior.sum()
    for _ in range(40):  # exponentiated gradient descent on the absolute error
        blended = weights @ errors
        slope = errors @ (np.sign(blended) * importance) / (np.abs(blended) @ importance + 1e-12)
        excess_slope = (slope - slope @ weights).clip(-1, 1)
        weights = weights * np.exp(-2 * excess_slope)
        weights /= weights.sum()
    trust = MOST_TRUST * evidence / (evidence + 150)
    weights = trust * weights + (1 - trust) * prior
    weights[weights < min(LEAST_WEIGHT, 1 / len(errors))] = 0
    return np.asarray(weights / weights.sum())
