"""Regressors that have left their usual range for the season."""

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel

_LEAST_HISTORY = 24
_SEASON = 1 / 8  # of a year, on either side of today's date
_FARTHEST = 99.0  # stands for any move of a regressor that had never moved


def excursions(panel: Panel, persistence: int, fresh: int) -> dict[str, Floats]:
    """For each numeric regressor, how far [series] it has stayed outside its range for ``persistence`` periods.

    The unit is its standard deviation. The ``fresh`` newest periods are on trial and have no say in what is usual.
    """
    stop = panel.now - panel.start + 1
    split = stop - max(fresh, persistence)
    if split < max(_LEAST_HISTORY, 4 * persistence):
        return {}
    # The latest weeks count as the season too, so that a trend is not forever out of range.
    years = (stop - 1 - np.arange(split)) / panel.calendar.per_year
    in_season = np.abs(years - np.rint(years)) <= _SEASON
    in_season[-4 * persistence :] = True
    return {
        name: _excursion(values[:, :split], values[:, :split][:, in_season], values[:, stop - persistence : stop])
        for name, values in (panel.known | panel.past).items()
        if name not in panel.levels
    }


def _excursion(history: Floats, season: Floats, latest: Floats) -> Floats:
    low, high = np.fmin.reduce(season, axis=1), np.fmax.reduce(season, axis=1)
    over = latest.min(axis=1) - high
    under = low - latest.max(axis=1)
    beyond = np.maximum(over, under)
    distance = np.zeros(len(history))
    outside = np.flatnonzero(beyond > 0)
    past = history[outside]
    # A switch or a price point that was used before, in any season, is known to the model.
    novel = ~(past == latest[outside, -1:]).any(axis=1) & ((~np.isnan(past)).sum(axis=1) >= _LEAST_HISTORY)
    excess: Floats = beyond[outside]
    usual: Floats = np.nanstd(past, axis=1)
    least = excess / _FARTHEST
    deviation = np.maximum(usual, least)
    scaled = novel * excess / deviation
    distance[outside] = scaled
    return distance
