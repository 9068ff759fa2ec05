"""Trailing statistics along time. Arrays are [series, time], and no result looks past its own column."""

import numpy as np

from siftcast.core.arrays import Floats


def _by_phase(values: Floats, stride: int) -> Floats:
    """Reshape to [series, cycle, phase], so that axis 1 steps through time by ``stride``."""
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % stride)), constant_values=np.nan) if stride > 1 else values
    return padded.reshape(len(values), -1, stride)


def trailing_mean(values: Floats, count: int, stride: int = 1) -> Floats:
    """The mean of those known among the last ``count`` values that lie ``stride`` apart."""
    folded = _by_phase(values, stride)
    known = ~np.isnan(folded)
    total = np.where(known, folded, 0).cumsum(axis=1)
    if (known == known[:1]).all():  # the usual case, in which one row of counts serves every series
        known = known[:1]
    seen = known.cumsum(axis=1, dtype=np.float32)
    total[:, count:] -= total[:, :-count].copy()
    seen[:, count:] -= seen[:, :-count].copy()
    seen[seen == 0] = np.nan
    total /= seen
    return total.reshape(len(values), -1)[:, : values.shape[1]]


def trailing_std(values: Floats, count: int) -> Floats:
    """The sample deviation of the last ``count`` values of an array with no gaps after each series' start."""
    # Centring keeps the running sum of squares from swamping small deviations.
    first_known = (~np.isnan(values)).argmax(axis=1)[:, None]
    centred = values - np.take_along_axis(values, first_known, axis=1)
    seen = np.minimum((~np.isnan(values)).cumsum(axis=1), count)
    variance = trailing_mean(centred**2, count) - trailing_mean(centred, count) ** 2
    freedom = np.where(seen > 1, seen - 1, np.nan)
    unbiased = np.maximum(variance, 0) * seen / freedom
    deviation: Floats = np.sqrt(unbiased)
    return deviation


def carry_forward(values: Floats, stride: int = 1, reach: int | None = None) -> Floats:
    """Fill each gap with the last value a whole number of strides before it, at most ``reach`` strides back."""
    folded = _by_phase(values, stride)
    cycle = np.arange(folded.shape[1], dtype=np.int32)[:, None]
    known_cycles = np.where(np.isnan(folded), 0, cycle)
    source = np.maximum.accumulate(known_cycles, axis=1)
    if reach is not None:
        source = np.where(cycle - source <= reach, source, cycle)
    return np.take_along_axis(folded, source, axis=1).reshape(len(values), -1)[:, : values.shape[1]]


def difference(values: Floats, lag: int) -> Floats:
    """Each value less the one ``lag`` periods before it."""
    change = np.full_like(values, np.nan)
    change[:, lag:] = values[:, lag:] - values[:, :-lag]
    return change


def known_mean(values: Floats, axis: int | tuple[int, ...] = -1, weights: Floats | float = 1.0) -> Floats:
    """The weighted mean of the known values; NaN, without a warning, where there are none."""
    known = ~np.isnan(values)
    count = (known * weights).sum(axis=axis)
    mean: Floats = (np.where(known, values, 0) * weights).sum(axis=axis) / np.where(count > 0, count, np.nan)
    return mean


def surprise(values: Floats, season: int) -> Floats:
    """What is left of each value once the recent level and the recent seasonal pattern are taken out."""
    swing = values - trailing_mean(values, max(2 * season, 6))
    return swing - trailing_mean(swing, 6, season) if season > 1 else swing


def fill_gaps(values: Floats, season: int) -> Floats:
    """Fill gaps from the season before where that is the better guide for the series, else from the last value."""
    started = np.maximum.accumulate(~np.isnan(values), axis=1)
    gappy = np.flatnonzero((started & np.isnan(values)).any(axis=1))
    if not len(gappy):
        return values
    rows = values[gappy]
    seasonal = known_mean(np.abs(difference(rows, season))) < 2 * known_mean(np.abs(difference(rows, 1)))
    filled = values.copy()
    filled[gappy] = carry_forward(np.where(seasonal[:, None], carry_forward(rows, season, reach=4), rows))
    return filled


def fill_regressor(values: Floats, season: int) -> Floats:
    """Bridge a short gap with the last value. In a long one use the recent mean, so a promotion does not run on."""
    if not np.isnan(values).any():
        return values
    bridged = carry_forward(values, reach=season // 8)
    usual = carry_forward(np.where(np.isnan(values), np.nan, trailing_mean(values, max(2 * season, 4))))
    return np.where(np.isnan(bridged), usual, bridged)
