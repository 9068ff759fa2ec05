"""A power transform for each series, under which its swings stay the same size as its level moves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.windows import known_mean

SHIFT = 0.01  # of the series' mean; keeps a zero finite under a strong power
STRONGEST = 0.25  # the logarithm itself is too hard to undo safely
FARTHEST = 1e4  # standard deviations from zero, beyond which a series is moved nearer so that rounding spares its noise


@dataclass(frozen=True)
class Power:
    """Box-Cox of each series over its mean size. Each field is [series], and arrays have the series first."""

    offset: Floats
    size: Floats
    power: Floats
    smallest: Floats  # the least amount above zero that an intermittent series takes; 0 for other series

    @classmethod
    def of(cls, y: Floats, season: int) -> Self:
        mean = known_mean(y)
        room = FARTHEST * np.sqrt(known_mean((y - mean[:, None]) ** 2))
        far_from_zero = (np.abs(mean) > room) & (room > 1e-10 * np.abs(mean))
        offset = np.where(far_from_zero, mean - np.sign(mean) * room, 0)
        y = y - offset[:, None]
        size = np.nan_to_num(known_mean(np.abs(y)))
        size = np.where(size > 1e-100, size, 1.0)
        positive = ~(y < 0).any(axis=1) & ((y == 0).sum(axis=1) <= 0.1 * (y > 0).sum(axis=1))
        power = np.clip(1 - _spread_slope(y / size[:, None], season), STRONGEST, 1)
        smallest = np.zeros(len(y))
        sparse = y[~positive]
        least = np.where(sparse > 0, sparse, np.inf).min(axis=1, initial=np.inf)
        whole = ~(sparse % 1 > 0).any(axis=1)
        smallest[~positive] = np.where((sparse < 0).any(axis=1) | np.isinf(least), 0, np.where(whole, 1, least))
        return cls(offset, size, np.where(positive & (offset == 0), power, 1.0), smallest)

    def take(self, series: Ints) -> Self:
        return type(self)(*(values[series] for values in vars(self).values()))

    def apply(self, y: Floats) -> Floats:
        power = self.power[:, None]
        shift = np.where(power < 1, SHIFT, 0)
        shifted = (y - self.offset[:, None]) / self.size[:, None] + shift
        # The sign is kept, so that a first negative value in a backtest is no fault.
        return (np.sign(shifted) * np.abs(shifted) ** power - shift**power) / power

    def undo(self, z: Floats) -> Floats:
        """``z`` is [series, steps, levels]."""
        offset, size, power = (values[:, None, None] for values in (self.offset, self.size, self.power))
        shift = np.where(power < 1, SHIFT, 0)
        base = z * power + shift**power
        return (np.sign(base) * np.abs(base) ** (1 / power) - shift) * size + offset


def _spread_slope(y: Floats, season: int) -> Floats:
    """How fast the spread grows with the level, in logs, over blocks of time: 0 is additive and 1 multiplicative."""
    width = max(season, 4)
    count = y.shape[1] // width
    if count < 3:
        return np.zeros(len(y))
    blocks = y[:, y.shape[1] - count * width :].reshape(len(y), count, width)
    level, spread = blocks.mean(axis=2), blocks.std(axis=2)
    usable = (level > 0) & (spread > 1e-9)
    x, z = (np.log(np.where(usable, values, np.nan)) for values in (level, spread))
    x, z = x - known_mean(x)[:, None], z - known_mean(z)[:, None]
    # A series whose level has hardly moved says little, and leans on a square root.
    slope: Floats = (np.nansum(x * z, axis=1) + 0.25) / (np.nansum(x * x, axis=1) + 0.5)
    return slope
