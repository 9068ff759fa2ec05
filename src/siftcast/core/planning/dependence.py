"""How far forecast errors move together, across series and steps.

The models' own errors would take a prediction from every past origin. Those of a cheap baseline stand in for them,
and only their correlation is used: the size of each error comes from the published distribution.
"""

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
CENTRING = 1.0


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
        weighted = present * np.nan_to_num(errors)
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
        correlations.append(np.where(np.isnan(alone), pooled, POOLING * pooled + (1 - POOLING) * alone).clip(0, 1))
    return correlations


def _standardised_errors(panel: Panel, ahead: Ints) -> Iterator[Floats]:
    """For each of some past origins, [series, steps] errors of unit size. NaN where there is no actual."""
    stop, reach = int(panel.origins.min()) + 1, int(ahead.max()) + 1
    start = max(0, stop - max(HORIZONS_BACK * reach, LEAST_WINDOW, 4 * panel.calendar.short_season))
    y = _adjusted(panel, start, stop)
    width = stop - start
    origins = np.unique(np.linspace(width // 8, width - 2, ORIGINS).astype(int)) if width > 3 else ahead[:0]
    y = np.pad(y, ((0, 0), (0, reach)), constant_values=np.nan)
    levels = _best_levels(y, origins, ahead)

    def errors() -> Iterator[Floats]:
        return (y[:, origin + 1 + ahead] - level[:, None] for origin, level in zip(origins, levels, strict=True))

    # The models follow a trend, which leaves this baseline with a bias.
    bias = CENTRING * _mean_of(errors())
    size = _mean_of(np.abs(error - bias) for error in errors()) * np.sqrt(np.pi / 2)
    for error in errors():
        yield _ratio(error - bias, size).clip(-LARGEST_ERROR, LARGEST_ERROR)


def _adjusted(panel: Panel, start: int, stop: int) -> Floats:
    """A stretch of the history in each series' own scale, less its seasons and the linear effects of known columns."""
    y = panel.y[:, start:stop] - _mean(panel.y[:, start:stop])[:, None]
    y = (y / np.fmax(_mean(np.abs(y)), np.finfo(float).tiny)[:, None]).astype(np.float32)
    width = stop - start
    for season in (season for season in panel.calendar.seasons if 3 * season <= width):
        cycles = np.pad(y - _moving_mean(y, season), ((0, 0), (0, -width % season)), constant_values=np.nan)
        profile = np.nan_to_num(_mean(cycles.reshape(len(y), -1, season), axis=1))
        y -= profile[:, np.arange(width) % season]
    for name in [name for name in panel.known if name not in panel.levels]:
        column = panel.known[name][:, start:stop]
        column = np.nan_to_num(column - _mean(column)[:, None])
        changes, responses = np.diff(column), np.diff(y)
        y -= np.nan_to_num(_ratio(_mean(changes * responses), _mean(changes**2)))[:, None] * column
    return y


def _best_levels(y: Floats, origins: Ints, ahead: Ints) -> Floats:
    """[origins, series] smoothed levels, each series at the rate that forecasts it best."""
    level, count = np.full((len(SMOOTHING_RATES), len(y)), np.nan, np.float32), np.zeros(len(y), np.float32)
    levels, loss = np.empty((len(origins), *level.shape), np.float32), np.zeros_like(level)
    some = ahead[:: max(1, len(ahead) // 6)]
    for place, origin in enumerate(origins):
        for value in y.T[origins[place - 1] + 1 if place else 0 : origin + 1]:
            count += ~np.isnan(value)
            rate = np.maximum(SMOOTHING_RATES[:, None], 1 / np.maximum(count, 1))  # a plain mean, to begin with
            level = np.where(np.isnan(level), value, level + rate * np.nan_to_num(value - level))
        levels[place] = level
        loss += np.nansum(np.abs(y[:, origin + 1 + some] - level[..., None]), axis=-1)
    return levels[:, loss.argmin(axis=0), np.arange(len(y))]


def _moving_mean(y: Floats, length: int) -> Floats:
    """Centred, and held level over the half length at each end."""
    sums, counts = (np.pad(part.cumsum(axis=1), ((0, 0), (1, 0))) for part in (np.nan_to_num(y), ~np.isnan(y)))
    first = (np.arange(y.shape[1]) - length // 2).clip(0, y.shape[1] - length)
    return _ratio(sums[:, first + length] - sums[:, first], counts[:, first + length] - counts[:, first])


def _mean_of(arrays: Iterator[Floats]) -> Floats:
    total = count = np.zeros((), np.float32)
    for array in arrays:
        total, count = total + np.nan_to_num(array), count + ~np.isnan(array)
    return _ratio(total, count)


def _mean(values: Floats, axis: int = -1) -> Floats:
    return _ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def _ratio(above: Floats, below: Floats | Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    ratio: Floats = above / np.where(below > 0, below, np.nan)
    return ratio
