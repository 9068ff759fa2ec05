"""For each series, how far its latest scores lie from a standard normal, in standard errors.

Each statistic is the largest over windows of several lengths that end now, so the best window dates the break. The
calibration came from a finite backtest, so it is only a prior: the scores before the window correct it, and some
error in it always remains.
"""

from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.drift.scores import EDGE

MEMORY = 96  # blocks
_WINDOWS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 27, 32)
_MEAN_SIZE = 0.8  # the mean absolute value of a standard normal
_MISSES = 0.2
_FEWEST_FOR_SIZE = 6  # fewer large errors than this are what heavy tails give anyway
_PRIOR_BLOCKS = 20  # the weight of the calibration against live scores
_LEAST_CORRELATION = 0.4
_SLACK = 1.5  # how far the largest scores of a window may stand above the rest
# The least standard errors, since the calibration is an estimate; each in its signal's unit.
_BIAS_FLOOR, _SIZE_FLOOR, _MISSES_FLOOR = 0.25, 0.12, 0.06


@dataclass(frozen=True)
class Evidence:
    """One signal's strongest window in each series. Each array is [series]."""

    statistic: Floats
    periods: Ints  # the window's length
    effect: Floats  # what the window shows, in the signal's own unit


@dataclass(frozen=True)
class _Usual:
    """What to expect of each series' scores. Each array is [series]."""

    bias: Floats
    size: Floats
    misses: Floats
    correlation: Floats


def block_length(persistence: int) -> int:
    """Periods that are pooled into one score, so that hours are weighed like days and not 24 times as much."""
    return -(-persistence // 5)


def error_evidence(scores: Floats, growth: Floats, persistence: int) -> dict[str, Evidence]:
    """The evidence of bias, of larger errors and of lost coverage in ``scores`` [series, periods]."""
    block = block_length(persistence)
    needed = -(-persistence // block)
    # Time runs backwards down the rows from here on: a window is the first rows, and sums run along contiguous series.
    latest = np.ascontiguousarray(scores[:, ::-1].T)
    signed, sizes = _pool(latest, block), _pool(np.abs(latest), block)
    misses = _pool(np.where(np.isnan(latest), latest, np.abs(latest) > EDGE), block)
    # What is new in each score: a run of like errors is one surprise, and a matter for the test of bias.
    # The divisor is its standard deviation at a correlation of one half.
    shifted = np.concatenate([latest[1:], np.zeros_like(latest[:1])])
    before = np.nan_to_num(shifted)
    surprises = _pool(np.abs(latest - before / 2) / np.float32(0.87), block)
    seen = ~np.isnan(signed)
    signed, sizes, surprises, misses = (np.where(seen, part, 0) for part in (signed, sizes, surprises, misses))
    # Intervals widen with the step just as far as errors carry over from one period to the next.
    from_growth = 1 - 1 / np.maximum(growth, 1) ** 2
    carried = np.clip((from_growth) ** (0.75 * block), _LEAST_CORRELATION, 1)
    lengths = sorted({min(length, len(signed)) for length in _WINDOWS if length >= needed})

    found: dict[str, list[tuple[Floats, Floats]]] = {"bias": [], "error_size": [], "coverage": []}
    moments = _moments(seen, signed, sizes, misses)
    for length in lengths:
        usual = _usual(carried, *(moment[length:].sum(axis=0) for moment in moments))
        count = seen[:length].sum(axis=0, dtype=np.float32)
        enough, count = count >= needed, np.maximum(count, 1)
        tests = (
            _bias(signed[:length], count, needed, usual),
            _size(sizes[:length], surprises[:length], count, needed, usual),
            _coverage(misses[:length], count, usual),
        )
        for results, (statistic, effect) in zip(found.values(), tests, strict=True):
            results.append((np.where(enough, np.maximum(statistic, 0), 0), effect))
    return {name: _strongest(results, np.array(lengths) * block) for name, results in found.items()}


def _strongest(results: list[tuple[Floats, Floats]], periods: Ints) -> Evidence:
    statistics, effects = (np.stack(part) for part in zip(*results, strict=True))
    best, series = statistics.argmax(axis=0), np.arange(statistics.shape[1])
    return Evidence(statistics[best, series], periods[best], effects[best, series])


def _pool(values: Floats, block: int) -> Floats:
    """The mean of each ``block`` rows, or NaN where none is known."""
    if block == 1:
        return values
    starts = np.arange(0, len(values), block)
    counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.float32)
    return as_array(np.add.reduceat(np.nan_to_num(values), starts) / np.where(counts > 0, counts, np.nan))


def _moments(seen: Mask, signed: Floats, sizes: Floats, misses: Floats) -> tuple[Floats, ...]:
    tamed = np.clip(signed, -3, 3)  # an old spike must not excuse a new change
    products = tamed * np.roll(tamed, -1, axis=0)
    products[-1] = 0
    return seen.astype(np.float32), tamed, np.minimum(sizes, 3), misses, tamed**2, products


def _usual(
    carried: Floats, count: Floats, total: Floats, sizes: Floats, misses: Floats, squares: Floats, products: Floats
) -> _Usual:
    """The prior, corrected by sums over earlier scores. Smaller errors than expected do not tighten it."""
    weight = count + _PRIOR_BLOCKS
    bias = total / weight
    centre = total * bias
    correlation = (products - centre + _PRIOR_BLOCKS * carried) / (squares - centre + _PRIOR_BLOCKS)
    mean_size = (sizes + _PRIOR_BLOCKS * _MEAN_SIZE) / weight / _MEAN_SIZE
    mean_misses = (misses + _PRIOR_BLOCKS * _MISSES) / weight
    return _Usual(
        bias=bias,
        size=np.maximum(mean_size, 1),
        misses=np.maximum(mean_misses, _MISSES),
        correlation=np.clip(correlation, 0.1, 0.95),
    )


def _variance_of_mean(count: Floats, correlation: Floats) -> Floats:
    """Of ``count`` consecutive values of a first-order autoregression with unit variance."""
    ends = 2 * correlation * (1 - correlation**count) / (count * (1 - correlation) ** 2)
    return as_array(((1 + correlation) / (1 - correlation) - ends) / count)


def _capped_sum(values: Floats, needed: int) -> Floats:
    """The sum with the largest values cut down: fewer than ``needed``, or a third of a long window, make no case."""
    rank = max(len(values) - max(needed, 1 + len(values) // 3), 0)
    return as_array(np.minimum(values, _SLACK * np.sort(values, axis=0)[rank]).sum(axis=0))


def _bias(signed: Floats, count: Floats, needed: int, usual: _Usual) -> tuple[Floats, Floats]:
    side = np.where(signed.sum(axis=0) < 0, np.float32(-1), np.float32(1))
    mean = _capped_sum(signed * side, needed) / count
    tails = 10 / count**3  # a mean of two or three keeps the heavy tails of its terms
    error = usual.size * np.sqrt(_variance_of_mean(count, usual.correlation) + _BIAS_FLOOR**2 + tails)
    lean = np.maximum(usual.bias * side, 0)
    return (mean - lean) / error, signed.sum(axis=0) / count


def _size(sizes: Floats, surprises: Floats, count: Floats, needed: int, usual: _Usual) -> tuple[Floats, Floats]:
    needed = max(needed, _FEWEST_FOR_SIZE)
    total = np.minimum(_capped_sum(sizes, needed), _capped_sum(surprises, needed))
    ratio = np.where(count >= needed, total, 0) / count / _MEAN_SIZE / usual.size
    variance = (np.pi / 2 - 1) / count + _SIZE_FLOOR**2
    # The square root makes a mean of absolute values nearly normal.
    return 2 * (np.sqrt(ratio) - 1) / np.sqrt(variance), sizes.sum(axis=0) / count / _MEAN_SIZE


def _coverage(misses: Floats, count: Floats, usual: _Usual) -> tuple[Floats, Floats]:
    share = misses.sum(axis=0) / count
    variance = usual.misses * (1 - usual.misses) * _variance_of_mean(count, usual.correlation) + _MISSES_FLOOR**2
    return (share - usual.misses) / np.sqrt(variance), 1 - share
