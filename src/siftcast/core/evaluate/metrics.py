"""Forecast errors as plain functions of arrays. A NaN actual is never scored."""

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.data.distribution import QUANTILE_LEVELS
from siftcast.core.data.windows import difference, known_mean


def seasonal_scale(history: Floats, season: int, power: int = 1) -> Floats:
    """The mean absolute (or squared) seasonal change. [series, time] -> [series]; NaN for a flat series.

    A history shorter than a season is scaled by its changes from one period to the next.
    """
    scale = known_mean(np.abs(difference(history, season)) ** power)
    if np.isnan(scale).any():
        scale = np.where(np.isnan(scale), known_mean(np.abs(difference(history, 1)) ** power), scale)
    return np.where(scale > 0, scale, np.nan)


def pinball(y_true: Floats, quantiles: Floats) -> Floats:
    """Twice the quantile loss, averaged over the published levels. [...] and [..., levels] -> [...]."""
    error = y_true[..., None] - quantiles
    loss: Floats = 2 * (error * (np.array(QUANTILE_LEVELS) - (error < 0))).mean(axis=-1)
    return loss
