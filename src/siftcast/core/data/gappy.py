"""Statistics of each row of a [series, periods] array in which NaN is a gap."""

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array


def count_known(values: Floats) -> Ints:
    return np.asarray((~np.isnan(values)).sum(axis=1))


def rank_from_end(values: Floats) -> Ints:
    """1 at each row's last known value and after the one before it, 2 from there back to the next, and so on."""
    return np.cumsum(~np.isnan(values[:, ::-1]), axis=1, dtype=np.int32)[:, ::-1]


def last_known(values: Floats) -> Floats:
    """Each row's last known value."""
    return as_array(values[np.arange(len(values)), -1 - np.isnan(values[:, ::-1]).argmin(axis=1)])


def last_run(values: Floats) -> Mask:
    """The known cells at the end of each row that all hold the same value."""
    differs = ~np.isnan(values) & (values != last_known(values)[:, None])
    return as_array(~np.isnan(values) & ~np.logical_or.accumulate(differs[:, ::-1], axis=1)[:, ::-1])


def median(values: Floats) -> Floats:
    """The median of the known values along the last axis; several times faster than numpy's, and silent."""
    ordered, count = np.sort(values), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([(count - 1) // 2, count // 2], axis=-1), axis=-1)
    return np.asarray(middle.mean(axis=-1))


def seasonal_median(values: Floats, season: int) -> Floats:
    """For each cell, the median of its row at the same place in the season, or else of the whole row."""
    count, width = values.shape
    cycles = -(-width // season)
    padded = np.pad(values, ((0, 0), (0, cycles * season - width)), constant_values=np.nan)
    by_place = median(padded.reshape(count, cycles, season).transpose(0, 2, 1))
    usual = median(values)[:, None]
    return np.tile(np.where(np.isnan(by_place), usual, by_place), cycles)[:, :width]


def log_size(values: Floats) -> Floats:
    """The logarithm of each value's size. A zero becomes a gap."""
    nonzero = np.where(values == 0, np.nan, values)
    return np.log(np.abs(nonzero))


def grain_of(values: Floats) -> Floats:
    """The power of ten that each row's values are rounded to, or 0."""
    grain = np.zeros(len(values))
    for size in 10.0 ** np.arange(-5, 5):
        steps = values / size
        rounded = ~(np.abs(steps - np.round(steps)) > 1e-3).any(axis=1) & (np.abs(steps) > 0.5).any(axis=1)
        grain[rounded] = size
    return grain
