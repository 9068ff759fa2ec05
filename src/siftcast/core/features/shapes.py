"""What a series' own history shows for certain: closed times, bounds, running totals and exact patterns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.distribution import Distribution
from siftcast.core.data.gappy import last_known
from siftcast.core.data.panel import Panel
from siftcast.core.features.clock import periods_of

CHANCE = 1e-4  # a run of zeros that is less likely than this is a closure
RECENT_CYCLES = 10  # of a day or a week, which decide whether a time of it is closed
FEW_VALUES = 10  # a regressor with no more is a flag
FEWEST_TOUCHES = 5  # of an extreme, before it can be a bound
FEWEST_RISES = 30  # with no fall, before a series is a running total
LONGEST_PATTERN = 14  # periods, beside the calendar's seasons
FEWEST_REPEATS = 24  # values, and at least three cycles, before a pattern is exact


def closed_by_flag(panel: Panel, cutoff: int, flags: list[Floats]) -> Mask:
    """[series, width + steps]: where one of ``flags`` has a value under which the series has always been zero."""
    closed = np.zeros((panel.size, panel.width + panel.steps), bool)
    series = np.flatnonzero((panel.y[:, :cutoff] == 0).sum(axis=1) > 1)
    for values in flags if len(series) else ():
        levels, codes = np.unique(np.broadcast_to(values, closed.shape)[series], return_inverse=True)
        if len(levels) <= FEW_VALUES:
            closed[series] |= _always_zero(panel.y[series, :cutoff], codes) & ~np.isnan(levels)[codes]
    return closed


def closed_by_season(panel: Panel, y: Floats) -> Mask:
    """[series, width + steps]: the times of the day, the week or the year that have lately always been zero."""
    closed = np.zeros((panel.size, panel.width + panel.steps), bool)
    series = np.flatnonzero((y == 0).sum(axis=1) > 1)
    for codes, recent in _places(panel) if len(series) else ():
        first = max(y.shape[1] - recent, 0)
        codes = np.broadcast_to(codes[first:], (len(series), len(codes) - first))
        closed[series, first:] |= _always_zero(y[series, first:], codes)
    return closed


def _places(panel: Panel) -> Iterator[tuple[Ints, int]]:
    calendar, periods = panel.calendar, periods_of(panel)
    for season in calendar.seasons:
        if season < max(calendar.per_year / 2, 60):
            yield periods % season, RECENT_CYCLES * season
    if calendar.per_year > 200:
        times = calendar.local(periods)
        yield np.asarray(times.month * 32 + times.day), panel.width


def _always_zero(y: Floats, codes: Ints) -> Mask:
    """Where ``codes`` [series, time and beyond] names a group with more zeros running than chance would give."""
    cells = codes + (groups := codes.max() + 1) * np.arange(len(y))[:, None]
    past = cells[:, : y.shape[1]]
    zeros, others = (
        np.bincount(past[marks], minlength=groups * len(y)).reshape(-1, groups) for marks in (y == 0, abs(y) > 0)
    )
    trading = others > 0
    chance = ((zeros * trading).sum(axis=1) + 1) / (((zeros + others) * trading).sum(axis=1) + 2)
    closed = ~trading & (chance[:, None] ** zeros < CHANCE) & (zeros > 1)
    # A series that has stopped altogether is zero at every time, but no time is closed.
    return np.asarray((closed & trading.any(axis=1, keepdims=True)).ravel()[cells])


def bounds_of(panel: Panel, non_negative: Mask) -> Floats:
    """[series, 2]: the job's min and max; or else an extreme that values pile up on; or else zero and no ceiling."""
    low = np.fmax(np.where(non_negative, 0.0, -np.inf), -_ceiling(-panel.y))
    high = np.where(_running_totals(panel.y), np.inf, _ceiling(panel.y))
    low, high = (
        np.full(panel.size, own) if np.isfinite(own) else seen
        for own, seen in zip(panel.bounds, (low, high), strict=True)
    )
    return np.column_stack(
        [np.where(low > high, -np.inf, low) if np.isinf(panel.bounds[0]) else low, np.where(high < low, np.inf, high)]
    )


def _ceiling(y: Floats) -> Floats:
    """The largest value, where the series keeps coming back to it, and far more often than to the next below."""
    top = np.fmax.reduce(y, axis=1, initial=-np.inf)
    touches = y == top[:, None]
    series = np.flatnonzero((touches[:, 1:] & ~touches[:, :-1]).sum(axis=1) >= FEWEST_TOUCHES)
    below = np.where(touches[series], np.nan, y[series])
    second = (below == np.fmax.reduce(below, axis=1, initial=-np.inf)[:, None]).sum(axis=1)
    count = touches[series].sum(axis=1)
    piled = series[count - second > 2 * np.sqrt(count + second) * (second > 1)]
    ceiling = np.full(len(y), np.inf)
    ceiling[piled] = top[piled]
    return ceiling


def _running_totals(y: Floats) -> Mask:
    peak = np.fmax.accumulate(y, axis=1)
    return np.asarray(~(y < peak).any(axis=1) & ((np.diff(peak, axis=1) > 0).sum(axis=1) >= FEWEST_RISES))


def respect_shapes(panel: Panel, forecast: Distribution, closed: Mask) -> Distribution:
    """``closed`` is [series, steps]."""
    values = np.concatenate([forecast.mean[..., None], forecast.knots], axis=-1)
    bounds = forecast.bounds.copy()
    totals = _running_totals(panel.y)
    bounds[totals, 0] = np.clip(last_known(panel.y[totals]), *bounds[totals].T)
    values[totals] = np.maximum.accumulate(values[totals], axis=1)
    for series, path in _exact_patterns(panel):
        values[series] = path[..., None]
    values[closed] = 0
    values = values.clip(bounds[:, None, :1], bounds[:, None, 1:])
    return replace(forecast, mean=values[..., 0], knots=values[..., 1:], bounds=bounds)


def _exact_patterns(panel: Panel) -> Iterator[tuple[Ints, Floats]]:
    """Series that have repeated themselves exactly, and their next values [series, steps]."""
    for length in sorted({*range(2, LONGEST_PATTERN + 1), *panel.calendar.seasons}, reverse=True):
        count = max(3 * length, FEWEST_REPEATS)
        series = np.flatnonzero(panel.origins + 1 >= count)
        last = panel.origins[series]
        series = series[panel.y[series, last] == panel.y[series, last - length]] if len(series) else series
        recent = panel.y[series[:, None], panel.origins[series, None] + np.arange(1 - count, 1)]
        exact = (recent[:, length:] == recent[:, :-length]).all(axis=1) & (recent != recent[:, :1]).any(axis=1)
        yield series[exact], recent[exact][:, count - length + np.arange(panel.steps) % length]
