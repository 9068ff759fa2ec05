"""What is left of a series, on a logarithmic scale, once a robust level and season are taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from siftcast.core.arrays import Floats, as_array
from siftcast.core.data.gappy import median, seasonal_median
from siftcast.core.data.windows import known_mean

LEAST_SHIFT = 0.02  # of the mean; keeps the logarithm of a zero finite
MEDIANS_A_WINDOW = 4  # a running median is moved on this often within its own length
NORMAL_P90 = 1.645  # the 90th percentile of a standard normal's absolute value


def log_shift(y: Floats) -> Floats:
    """[series, 1]: what to add before taking logarithms. For a sparse or signed series they are then nearly linear."""
    size = np.nan_to_num(known_mean(np.abs(y)))
    zeros = (y == 0).sum(axis=1) / np.maximum((~np.isnan(y)).sum(axis=1), 1)
    lowest = np.fmin.reduce(y, axis=1, initial=0)
    counts = (y == np.round(y)).sum(axis=1) == (~np.isnan(y)).sum(axis=1)  # their noise grows with the square root
    count_shift = counts * 2 * np.sqrt(size)
    sparse_shift = size * (LEAST_SHIFT + 2 * zeros)
    shift = np.maximum(sparse_shift, count_shift)
    signed_shift = 5 * size - 2 * lowest
    lift = np.where(lowest < 0, signed_shift, 0)
    return np.asarray(shift + lift + 1e-300)[:, None]


@dataclass(frozen=True)
class Residuals:
    """Each seasonally adjusted value less the median of the ``window`` before it, and less that of the one after."""

    before: Floats  # [series, time]
    after: Floats

    @classmethod
    def of(cls, z: Floats, season: int, window: int, basis: Floats | None = None) -> Self:
        """The level and the season are taken from ``basis``, which is ``z`` unless given."""
        centre = np.nan_to_num(known_mean(z))[:, None]
        z = (z - centre).astype(np.float32)
        basis = z if basis is None else (basis - centre).astype(np.float32)
        if season > 1 and z.shape[1] >= 3 * season:
            pattern = seasonal_median(basis - _cycle_means(basis, season), season)
            z, basis = z - pattern, basis - pattern
        before, after = _neighbours(basis, window)
        return cls(z - np.where(np.isnan(before), after, before), z - np.where(np.isnan(after), before, after))

    @property
    def centred(self) -> Floats:
        """Unbiased along a straight trend."""
        return (self.before + self.after) / 2

    @property
    def beyond_both(self) -> Floats:
        """Zero along a trend and on either side of a lasting step."""
        smaller = np.minimum(self.before, self.after)
        larger = np.maximum(self.before, self.after)
        above, below = np.maximum(smaller, 0), np.minimum(larger, 0)
        return as_array(above + below)


def _cycle_means(z: Floats, season: int) -> Floats:
    """The mean of each whole season, joined by straight lines."""
    count = z.shape[1] // season
    means = known_mean(z[:, -count * season :].reshape(len(z), count, season)).astype(np.float32)
    place = (np.arange(z.shape[1]) - z.shape[1] % season - (season - 1) / 2) / season
    left = place.astype(int).clip(0, count - 2)
    return as_array(means[:, left] + np.diff(means)[:, left] * (place - left).astype(np.float32))


def _neighbours(z: Floats, window: int) -> tuple[Floats, Floats]:
    stride = 1 if window < 3 * MEDIANS_A_WINDOW else window // MEDIANS_A_WINDOW
    blocks, width = window // stride, z.shape[1]
    # Blocks end with the history, so the newest value is always judged the same way.
    lead = -width % stride
    padded = np.pad(z, ((0, 0), (blocks * stride + lead, blocks * stride)), constant_values=np.nan)
    medians = median(sliding_window_view(padded, blocks * stride, axis=1)[:, ::stride])
    block = (np.arange(width) + lead) // stride
    return medians[:, block], medians[:, block + blocks + 1]


def spread(residuals: Floats) -> Floats:
    """[series, 1]: a standard deviation that a tenth of outliers cannot move; NaN where there is none."""
    sizes = np.sort(np.abs(residuals), axis=1)
    place = (0.9 * (~np.isnan(residuals)).sum(axis=1, keepdims=True)).astype(int).clip(max=sizes.shape[1] - 1)
    found = np.take_along_axis(sizes, place, axis=1) / NORMAL_P90
    return np.where(found > 0, found, np.nan)
