"""One-off shocks, which neither last nor come back each year, and steps to a new level."""

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.gappy import median
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean, trailing_mean
from siftcast.core.features.residuals import Residuals, log_shift, spread
from siftcast.core.spec.drift import Drift
from siftcast.core.time.calendar import Calendar

EXTREME = 5.0  # standard deviations that a shock reaches
UNUSUAL = 2.5  # and that it stays beyond for as long as it lasts
ABRUPT = 4.0  # and that it moves within one period
FEWEST_VALUES = 24
NEW_LEVEL = 5  # values in a row from which a jump is taken to last, unless longer ones have passed before
SETTLED = 7  # values at a new level, and at least the drift persistence, before the history is moved to it
PERSISTENT = 0.6  # the autocorrelation from which a series' jumps tend to stay


def find_shocks(panel: Panel, y: Floats) -> Floats:
    """[series, time]: the logarithm of each shock's value over the usual one, and 0 elsewhere."""
    calendar, shocks = panel.calendar, np.zeros(y.shape, np.float32)
    if y.shape[1] < FEWEST_VALUES:
        return shocks
    residuals, noise = _residuals(y, calendar)
    sizes = residuals.beyond_both / noise
    series = np.flatnonzero((np.abs(sizes) > EXTREME).any(axis=1))
    if len(series):
        sizes, before = sizes[series], residuals.before[series] / noise[series]
        explained = _recurs(sizes, calendar) | _regressor_moved(panel.take(series), y.shape[1])
        explained |= (~np.isnan(y[series])).cumsum(axis=1) == 1  # a series that starts low had no level to leave
        runs = _runs(sizes)
        one_off = _any(runs, np.abs(sizes) > EXTREME) & ~_any(runs, explained)
        # A heat wave builds up and fades, and says something of tomorrow. A shock comes or goes at a stroke.
        jumps = np.abs(np.diff(before, axis=1, prepend=np.nan, append=np.nan)) > ABRUPT
        one_off &= _any(runs, jumps[:, :-1] | jumps[:, 1:])
        one_off &= ~_new_level(before, panel.origins[series].clip(max=y.shape[1] - 1), calendar)
        shocks[series] = np.where(one_off, residuals.centred[series], 0)
    return shocks


def find_steps(panel: Panel, y: Floats) -> Floats:
    """[series, time]: the logarithm of the factor that lifts the history before a recent, lasting step to its level.

    Models that have learnt from a steady history would otherwise expect the series to go back.
    """
    calendar, steps = panel.calendar, np.zeros(y.shape, np.float32)
    shortest = max(SETTLED, Drift().persistence_on(calendar))
    if y.shape[1] < FEWEST_VALUES + shortest:
        return steps
    first = max(y.shape[1] - 4 * _window(calendar), 0)
    recent = _residuals(y[:, first:], calendar)[0]
    # The step itself must not count as noise, so that is taken from changes, which it touches only once.
    noise = np.maximum(spread(np.diff(recent.before, axis=1)) / np.sqrt(2), spread(recent.beyond_both))
    runs = _runs(recent.before / noise)
    newest = runs[np.arange(len(runs)), (panel.origins - first).clip(0)][:, None]
    last = (runs == newest) & (newest > 0)
    series = np.flatnonzero((last.sum(axis=1) >= shortest) & ~last[:, 0])
    if not len(series):
        return steps
    last, before, noise = last[series], recent.before[series], noise[series, 0]
    rows, start = np.arange(len(series)), last.argmax(axis=1)
    height, jump = median(np.where(last, before, np.nan)), before[rows, start] - before[rows, start - 1]
    abrupt = np.abs(jump) > np.maximum(ABRUPT * noise, np.abs(height) / 2)
    during = np.pad(last, ((0, 0), (first, 0)))
    residuals, usual = _residuals(y[series], calendar)
    explained = _recurs(residuals.before / usual, calendar) | _regressor_moved(panel.take(series), y.shape[1])
    lasting = abrupt & (np.abs(height) > ABRUPT * noise) & ((explained & during).sum(axis=1) < last.sum(axis=1) / 3)
    earlier = np.arange(y.shape[1]) < first + start[:, None]
    steps[series] = np.where(lasting[:, None] & earlier, height[:, None], 0)
    return steps


def _residuals(y: Floats, calendar: Calendar) -> tuple[Residuals, Floats]:
    """Of the logarithm, with their standard deviation [series, 1]."""
    repeated = [m for m in calendar.seasons if m <= max(calendar.per_year / 2, 24) and 4 * m <= y.shape[1]]
    residuals = Residuals.of(np.log(y + log_shift(y)), max(repeated, default=1), _window(calendar))
    enough = (~np.isnan(y)).sum(axis=1, keepdims=True) >= FEWEST_VALUES
    return residuals, np.where(enough, spread(residuals.centred), np.nan)


def _window(calendar: Calendar) -> int:
    """Periods on either side that give the level. A shock can be told up to about half this length."""
    return max(8 * calendar.short_season, 24) if calendar.per_year > 25 else 9


def _runs(sizes: Floats) -> Ints:
    """A number for each run of unusual values on one side, and 0 elsewhere."""
    side = (sizes > UNUSUAL).astype(np.int8) - (sizes < -UNUSUAL)
    starts = (np.diff(side, axis=1, prepend=0) != 0) & (side != 0)
    return np.asarray(starts.cumsum().reshape(sizes.shape) * (side != 0))


def _any(runs: Ints, marks: Mask) -> Mask:
    """The runs that have a mark."""
    marked = np.zeros(runs.max() + 1, bool)
    marked[runs[marks]] = True
    return np.asarray(marked[runs] & (runs > 0))


def _recurs(sizes: Floats, calendar: Calendar) -> Mask:
    """Values that were matched, to half of their size, around the same date a year earlier or later."""
    year, slack = round(calendar.per_year), round(calendar.per_year / 120) or int(calendar.per_year > 40)
    found = np.zeros(sizes.shape, bool)
    if year < 2 or sizes.shape[1] <= year:
        return found
    for side in (sizes, -sizes):
        near = trailing_mean((side > 0.6 * EXTREME).astype(float), 2 * slack + 1)[:, slack:] > 0
        near = np.pad(near, ((0, 0), (year, year + slack)))
        found |= (side > EXTREME) & (near[:, : sizes.shape[1]] | near[:, 2 * year :])
    return found


def _regressor_moved(panel: Panel, width: int) -> Mask:
    """Periods in which a known-ahead column was far from usual: a peak under a promotion is its effect."""
    moved = np.zeros((panel.size, width), bool)
    for name, values in panel.known.items():
        values = values[:, :width]
        if name in panel.levels:
            codes = np.nan_to_num(values + 1).astype(int)
            moved |= np.bincount(codes.ravel())[codes] < 0.1 * codes.size
        else:
            distance = np.abs(values - known_mean(values)[:, None])
            moved |= distance > 1.5 * np.sqrt(known_mean(distance**2))[:, None]
    return moved


def _new_level(before: Floats, origins: Ints, calendar: Calendar) -> Mask:
    """The run that reaches the origin, if it has outlasted the series' earlier shocks or its jumps tend to stay."""
    runs = _runs(before)
    newest = runs[np.arange(len(runs)), origins][:, None]
    last = (runs == newest) & (newest > 0)
    earlier = np.where(last, np.nan, before.clip(-EXTREME, EXTREME))
    lag = max(round(calendar.per_year / 365.25), 1)
    correlation = known_mean(earlier[:, lag:] * earlier[:, :-lag]) / (known_mean(earlier**2) + 1e-12)
    # The longest earlier run that did end shows how long this series' shocks can be.
    ended = np.where(last | ~_any(runs, np.abs(before) > EXTREME), 0, np.bincount(runs.ravel())[runs]).max(axis=1)
    needed = np.maximum(ended + 1, NEW_LEVEL)
    lasting = last.sum(axis=1) >= np.minimum(needed, Drift().persistence_on(calendar))
    return as_array(last & (lasting | (correlation > PERSISTENT))[:, None])
