"""What a series' own history shows for certain: closed times, bounds, running totals and exact patterns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.distribution import Distribution
from siftcast.core.data.gappy import count_known, last_known
from siftcast.core.data.panel import Panel
from siftcast.core.features.clock import periods_of

CHANCE = 1e-4  # a run of zeros that is less likely than this is a closure
RECENT_CYCLES = 10  # of a day or a week, which decide whether a time of it is closed
FEW_VALUES = 10  # a regressor with no more is a flag
MOST_LEVELS = 100  # of a text column, such as the names of holidays
FEWEST_TOUCHES = 5  # of an extreme, before it can be a bound
FEWEST_RISES = 30  # with no fall, before a series is a running total
LONGEST_PATTERN = 14  # periods, beside the calendar's seasons
ROUNDING = 1e-9
FEWEST_REPEATS = 24  # values, and at least three cycles, before a pattern is exact


def closed_by_flag(panel: Panel, cutoff: int, rules: Floats | None = None) -> Mask:
    """[series, width + steps]: where a flag has a value under which the series has always been zero.

    The flags are the known-ahead columns with few values, and the calendar's ``rules`` [width + steps, rules].
    """
    closed = np.zeros((panel.size, panel.width + panel.steps), bool)
    series = np.flatnonzero((panel.y[:, :cutoff] == 0).sum(axis=1) > 1)
    if not len(series):
        return closed
    y = panel.y[series, :cutoff]
    for name, values in panel.known.items():
        levels = pd.unique(values[series[0]])
        if len(levels) > FEW_VALUES and name not in panel.levels:
            continue
        codes, levels = pd.factorize(values[series].ravel(), use_na_sentinel=False)
        if len(levels) <= (MOST_LEVELS if name in panel.levels else FEW_VALUES):
            closed[series] |= _always_zero(y, codes.reshape(len(series), -1)) & ~np.isnan(values[series])
    if rules is not None:
        on = (rules > 0).astype(np.float32)
        zeros, others = (marks.astype(np.float32) @ on[:cutoff] for marks in (y == 0, abs(y) > 0))
        chance = ((y == 0).sum(axis=1, keepdims=True) - zeros + 1) / (count_known(y)[:, None] - zeros + 2)
        closed[series] |= ((others == 0) & (zeros > 1) & (chance**zeros < CHANCE)).astype(np.float32) @ on.T > 0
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
        yield np.asarray(times.day), round(calendar.per_year)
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
    floor = np.where(non_negative, 0.0, -np.inf)
    low = np.fmax(floor, -_ceiling(-panel.y))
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
    margin = 2 * np.sqrt(count + second) * (second > 1)
    piled = series[count - second > margin]
    ceiling = np.full(len(y), np.inf)
    ceiling[piled] = top[piled]
    return ceiling


def _running_totals(y: Floats) -> Mask:
    peak = np.fmax.accumulate(y, axis=1)
    return as_array(~(y < peak).any(axis=1) & ((np.diff(peak, axis=1) > 0).sum(axis=1) >= FEWEST_RISES))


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
    """Series that have repeated themselves exactly, or along a straight line, and their next values [series, steps]."""
    ahead = np.arange(panel.steps)
    for length in sorted({*range(1, LONGEST_PATTERN + 1), *panel.calendar.seasons}, reverse=True):
        count = max(3 * length, FEWEST_REPEATS)
        series = np.flatnonzero(panel.origins + 1 >= count)
        ends = panel.y[series[:, None], panel.origins[series, None] - length * np.arange(3)]
        series = series[np.abs(np.diff(ends, 2)[:, 0]) <= ROUNDING * np.abs(ends).max(axis=1)]
        recent = panel.y[series[:, None], panel.origins[series, None] + np.arange(1 - count, 1)]
        rises, span = recent[:, length:] - recent[:, :-length], np.ptp(recent, axis=1)
        exact = (np.ptp(rises, axis=1) <= ROUNDING * span) & (span > 0)
        yield series[exact], recent[exact][:, ahead % length - length] + rises[exact, -1:] * (1 + ahead // length)
