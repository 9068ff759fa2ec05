"""How far forecast errors move together, across series and steps.

The models' own errors would take a prediction from every past origin. Those of a cheap baseline stand in for them,
and only their correlation is used: the size of each error comes from the published distribution.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel

Adder = Callable[[Floats], Floats]  # from [series, steps] to [members, spans]

ORIGINS = 48
HORIZONS_BACK = 12  # the origins reach back this many horizons, and at least LEAST_WINDOW periods
LEAST_WINDOW = 120
SMOOTHING_RATES = np.array([0.02, 0.1, 0.3, 0.6, 1.0], np.float32)
LARGEST_ERROR = 3.0  # standard deviations; beyond it, one shock would decide the correlation
PRIOR_CORRELATION = 0.3  # where the history holds no pair of errors to judge by
POOLING = 0.5  # the share of a total's correlation that is taken from the other members of its level
_BATCH_CELLS = 200_000  # of history that is adjusted at a time


def mean_correlations(panel: Panel, ahead: Ints, spread: Floats, adders: Sequence[Adder]) -> list[Floats]:
    """For each total, the mean correlation between the errors of its cells, weighted by their ``spread``.

    ``spread`` is [series, steps], for the periods that lie ``ahead`` beyond the next. Origins are taken one at a
    time, so memory does not grow with their number, and what each adds to a total is a plain sum over series.
    """
    spread = spread / (spread.max() or 1)
    squares, variances = np.zeros_like(spread), np.zeros_like(spread)
    summed, possible = ([np.zeros_like(add(spread)) for add in adders] for _ in range(2))
    for errors in _standardised_errors(panel, ahead):
        present = np.where(np.isnan(errors), 0, spread)
        weighted = present * _filled(errors)
        squares += weighted**2
        variances += present**2
        for place, add in enumerate(adders):
            summed[place] += add(weighted) ** 2
            possible[place] += add(present) ** 2

    correlations = []
    for add, total, most in zip(adders, summed, possible, strict=True):
        own, expected = add(squares), add(variances)
        pairs = np.where(most > expected * (1 + 1e-9), most - expected, 0)
        alone = _ratio((total - own) * expected, pairs * own).clip(-1, 1)
        pooled = np.nan_to_num(_mean(alone, axis=0), nan=PRIOR_CORRELATION)
        mixed = POOLING * pooled + (1 - POOLING) * alone
        correlations.append(np.where(np.isnan(alone), pooled, mixed).clip(0, 1))
    return correlations


def _standardised_errors(panel: Panel, ahead: Ints) -> Iterator[Floats]:
    """For each of some past origins, [series, steps] errors of unit size. NaN where there is no actual."""
    stop, reach = int(panel.origins.min()) + 1, int(ahead.max()) + 1
    start = max(0, stop - max(HORIZONS_BACK * reach, LEAST_WINDOW, 4 * panel.calendar.short_season))
    width = stop - start
    origins = np.unique(np.linspace(width // 8, width - 2, ORIGINS).astype(int)) if width > 3 else ahead[:0]
    y = np.full((width + reach, panel.size), np.nan, np.float32)  # by time, so that each origin reads whole rows
    for first in range(0, panel.size, batch := _BATCH_CELLS // width + 1):
        y[:width, first : first + batch] = _adjusted(panel, slice(first, first + batch), slice(start, stop)).T
    levels = _best_levels(y, origins, ahead)

    def errors() -> Iterator[Floats]:
        return (y[origin + 1 + ahead] - level for origin, level in zip(origins, levels, strict=True))

    # The models follow a trend, which leaves this baseline with a bias.
    bias = _mean_of(errors())
    size = _mean_of(np.abs(error - bias) for error in errors()) * math.sqrt(math.pi / 2)
    size = np.where(size > 0, size, np.nan)
    for error in errors():
        yield ((error - bias) / size).clip(-LARGEST_ERROR, LARGEST_ERROR).T.copy()


def _adjusted(panel: Panel, series: slice, columns: slice) -> Floats:
    """A stretch of the history in each series' own scale, less its seasons and the linear effects of known columns."""
    y = panel.y[series, columns] - _mean(panel.y[series, columns])[:, None]
    magnitude = np.fmax(_mean(np.abs(y)), np.finfo(float).tiny)
    y = (y / magnitude[:, None]).astype(np.float32)
    width = y.shape[1]
    for season in (season for season in panel.calendar.seasons if 3 * season <= width):
        cycles = np.pad(y - _moving_mean(y, season), ((0, 0), (0, -width % season)), constant_values=np.nan)
        profile = np.nan_to_num(_mean(cycles.reshape(len(y), -1, season), axis=1))
        y -= profile[:, np.arange(width) % season]
    for name in [name for name in panel.known if name not in panel.levels]:
        column = panel.known[name][series, columns]
        column = np.nan_to_num(column - _mean(column)[:, None])
        changes, responses = np.diff(column), np.diff(y)
        y -= np.nan_to_num(_ratio(_mean(changes * responses), _mean(changes**2)))[:, None] * column
    return np.asarray(y)


def _best_levels(y: Floats, origins: Ints, ahead: Ints) -> Floats:
    """[origins, series] smoothed levels, from [times, series] values, each series at the rate that suits it best."""
    level, count = np.zeros((len(SMOOTHING_RATES), y.shape[1]), np.float32), np.zeros(y.shape[1], np.float32)
    levels, loss = np.empty((len(origins), *level.shape), np.float32), np.zeros_like(level)
    some = ahead[:: max(1, len(ahead) // 6)]
    for place, origin in enumerate(origins):
        for value in y[origins[place - 1] + 1 if place else 0 : origin + 1]:
            count += (seen := ~np.isnan(value))
            mean_rate = 1 / np.maximum(count, 1)
            rate = np.maximum(SMOOTHING_RATES[:, None], mean_rate)  # a plain mean, to begin with
            level += rate * seen * (_filled(value) - level)
        levels[place] = np.where(count > 0, level, np.nan)
        errors: Floats = np.abs(y[origin + 1 + some, None] - levels[place])
        loss += _filled(errors).sum(axis=0)
    return levels[:, loss.argmin(axis=0), np.arange(y.shape[1])]


def _moving_mean(y: Floats, length: int) -> Floats:
    """Centred, and held level over the half length at each end."""
    sums, counts = (np.pad(part.cumsum(axis=1), ((0, 0), (1, 0))) for part in (_filled(y), ~np.isnan(y)))
    first = (np.arange(y.shape[1]) - length // 2).clip(0, y.shape[1] - length)
    return _ratio(sums[:, first + length] - sums[:, first], counts[:, first + length] - counts[:, first])


def _filled(values: Floats) -> Floats:
    """Zero for NaN, in a fraction of the time that ``nan_to_num`` takes."""
    return np.where(np.isnan(values), 0, values)


def _mean_of(arrays: Iterator[Floats]) -> Floats:
    total: Floats = np.zeros((), np.float32)
    count = total
    for array in arrays:
        total, count = total + _filled(array), count + ~np.isnan(array)
    return _ratio(total, count)


def _mean(values: Floats, axis: int = -1) -> Floats:
    return _ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def _ratio(above: Floats, below: Floats | Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    divisor = np.where(below > 0, below, np.nan)
    ratio: Floats = above / divisor
    return ratio
