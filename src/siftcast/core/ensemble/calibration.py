"""From a blend's centre to a calibrated distribution.

A backtest's errors give two things: their size, as a log-linear function of the step and of the window, and their
shape, which turns lopsided as a forecast nears zero. Members with quantiles of their own get half of the weight.
"""

import numpy as np

from siftcast.core.arrays import Floats, Ints, as_array
from siftcast.core.data.distribution import HIGH, KNOTS, LOW, MEDIAN, Distribution, knot_masses
from siftcast.core.ensemble.recipe import Calibration
from siftcast.core.ensemble.weights import Blend
from siftcast.core.features.prepared import Prepared
from siftcast.core.features.rows import Rows
from siftcast.core.features.stats import FLAT
from siftcast.core.features.target import LEAST_NOISE, noise

# The knots of a somewhat heavy-tailed error, over its mean size: Student's t with about five degrees of freedom.
_UPPER = np.array([0.36, 0.78, 1.13, 1.58, 2.15, 3.05, 4.5])
USUAL_SHAPE = np.r_[-_UPPER[::-1], 0, _UPPER]
USUAL_SHAPE_ERRORS = 30  # the independent errors that it counts for
# Distances from zero, in error sizes, at which shapes are kept. The last stands for any series far from zero.
HEIGHTS = np.array([0.25, 0.7, 1.4, 3.0, 6.0])
USUAL_SPREAD = np.array([0, 0.25, 0, 0, 0, 0, 0, 0])
TAIL = 2  # a tail ends this many times as far beyond q95 as that is from the median, or else the series' range
_SEASONAL_NOISE = 3  # its place among the inputs of the spread
UNCALIBRATED = Calibration(spread=(0, 0.5, 0, 0, 0, 0, 0, 0), shapes=(tuple(USUAL_SHAPE),) * len(HEIGHTS))


def _spread_inputs(rows: Rows, blend: Blend) -> Floats:
    season, step = rows.stats.season, np.log(rows.steps)
    rough, unseasonal = (np.nan_to_num(noise(season, lag).values(rows)) for lag in (1, season))
    change = rows.read(rows.stats.usual_change, rows.origins) / rows.scale
    own_width: Floats | float = 0
    if blend.offsets is not None:
        log_width = np.log(0.01 + blend.offsets[..., HIGH] - blend.offsets[..., LOW])
        own_width = np.nan_to_num(log_width)
    columns: list[Floats | float] = [
        1,
        step,
        rough,
        unseasonal,
        np.log(LEAST_NOISE + change),
        rough * step / np.log(1 + rows.shape[1]),
        np.arcsinh(blend.centre),
        own_width,
    ]
    return np.stack([np.broadcast_to(column, rows.shape) for column in columns], axis=-1, dtype=np.float32)


def _height_shares(rows: Rows, centre: Floats, size: Floats) -> Floats:
    """[rows, steps, HEIGHTS]: how much each kept shape counts, by the forecast's distance from zero."""
    height = np.where(rows.stats.non_negative[rows.series], (centre + rows.level / rows.scale) / size, np.inf)
    return np.stack([np.interp(height, HEIGHTS, row) for row in np.eye(len(HEIGHTS))], axis=-1)


def _size(inputs: Floats, spread: Floats) -> Floats:
    return as_array(np.exp((inputs @ spread).clip(-12, 5)))


def distribution(prepared: Prepared, rows: Rows, blend: Blend, calibration: Calibration) -> Distribution:
    """In the data's units, within each series' bounds. The mean is that of the quantile function."""
    size = _size(_spread_inputs(rows, blend), np.array(calibration.spread))
    offsets = size[..., None] * (_height_shares(rows, blend.centre, size) @ np.array(calibration.shapes))
    if blend.offsets is not None:
        offsets = np.where(np.isnan(blend.offsets), offsets, (offsets + calibration.stretch * blend.offsets) / 2)
    offsets = np.sort(offsets, axis=-1)
    # The future holds surprises that a backtest has not met, so tails are never lighter than usual.
    middle = offsets[..., [MEDIAN]]
    for tail, edge in ((slice(None, 2), LOW), (slice(-2, None), HIGH)):
        least = middle + (offsets[..., [edge]] - middle) * USUAL_SHAPE[tail] / USUAL_SHAPE[edge]
        offsets[..., tail] = (np.minimum if edge == LOW else np.maximum)(offsets[..., tail], least)
    scale = np.where(rows.scale > FLAT, rows.scale, 0)  # a series that has never moved stays where it is
    z = rows.level[..., None] + scale[..., None] * (blend.centre[..., None] + offsets)
    series = rows.series[:, 0]
    bounds = prepared.bounds[series]
    knots = prepared.in_data_units(rows, z)
    # Undoing a strong power can carry a far tail, and with it the mean, beyond all reason.
    span, (first, last) = prepared.span[series, None, None], (KNOTS.index(level) for level in (0.05, 0.95))
    low, middle, high = (knots[..., [i]] for i in (first, MEDIAN, last))
    lower_tail = np.maximum(TAIL * (middle - low), span)
    upper_tail = np.maximum(TAIL * (high - middle), span)
    knots = knots.clip(low - lower_tail, high + upper_tail)
    knots[prepared.closed[rows.series, rows.targets]] = 0
    knots = knots.clip(bounds[:, None, :1], bounds[:, None, 1:])
    mean = knots[..., MEDIAN] + (knots - knots[..., MEDIAN, None]) @ knot_masses()
    # Nothing lies between zero and the smallest amount of a series that is often zero.
    lower = knots[..., : MEDIAN + 1]
    lower[(lower > 0) & (lower < prepared.power.smallest[series, None, None] / 2) & (bounds[:, None, :1] <= 0)] = 0
    return Distribution(KNOTS, knots, mean, bounds)


def calibrate(rows: Rows, actual: Floats, blend: Blend, evidence: float) -> Calibration:
    """Learn from a backtest that is worth ``evidence`` independent errors. Little evidence leans on the usual."""
    error = actual - blend.centre
    scored = np.isfinite(error) & (rows.scale > FLAT)
    if scored.sum() < 3:
        return UNCALIBRATED
    inputs, error = _spread_inputs(rows, blend), error[scored]
    caps = np.broadcast_to(np.where(rows.near_zero, 40, 4), rows.shape)[scored]
    spread = _fit_spread(inputs[scored].astype(float), np.abs(error), caps, evidence)
    size = _size(inputs, spread)
    shares = _height_shares(rows, blend.centre, size)[scored]
    order = np.argsort(standardised := error / size[scored])
    shapes = [
        _fit_shape(standardised[order], *height, evidence) for height in zip(shares[order].T, HEIGHTS, strict=True)
    ]
    stretch = 1.0
    # Near zero most actuals sit on a quantile, and coverage says nothing about width.
    if blend.offsets is not None and shares[:, :2].mean() < 0.15:
        own = blend.offsets[scored]
        own_side = np.where(error > 0, own[:, HIGH], -own[:, LOW])
        reach = np.maximum(own_side, 1e-6)
        shares_of_reach = np.abs(error) / reach
        needed = np.quantile(shares_of_reach, 0.8)
        needed = np.nan_to_num(needed, nan=1)
        stretch = float(np.clip(needed, 0.01, 4))
    ratio = float(np.abs(error).mean() / np.exp(inputs[scored][:, _SEASONAL_NOISE]).mean())
    inflation = _inflation(ratio, evidence)
    return Calibration(
        spread=tuple(spread), shapes=tuple(map(tuple, np.array(shapes) * inflation)), stretch=stretch * inflation
    )


def _inflation(error_to_noise: float, evidence: float) -> float:
    """How much wider than its backtest an interval should be.

    The spread is an estimate, from the very errors that chose the blend; like Student's t, allow for that. A few
    errors far below the series' seasonal changes are more likely chance than skill.
    """
    chance = np.clip(0.7 / max(error_to_noise, 1e-9), 1, 2.5) ** (1 / (1 + (evidence / 3) ** 2))
    return float(chance * (1 + 1 / max(evidence, 2)))


def _fit_spread(x: Floats, size: Floats, caps: Ints, evidence: float) -> Floats:
    """A gamma regression by Fisher scoring. An error counts for at most ``caps`` times its expected size."""
    prior = USUAL_SPREAD.copy()
    ratios = size / _size(x, prior)
    limits = caps * np.quantile(ratios, 0.9)
    capped = np.minimum(ratios, limits)
    prior[0] = np.log(capped.mean() + 1e-6)
    spread, penalty = prior.copy(), np.diag([1e-6, *[5.0] * (len(prior) - 1)]) / evidence
    gram = x.T @ x / len(x) + penalty
    for _ in range(8):
        ratio = np.minimum(size / _size(x, spread), caps)
        gradient = x.T @ (ratio - 1) / len(x) - penalty @ (spread - prior)
        spread += np.linalg.solve(gram, gradient)
    return spread


def _fit_shape(ordered: Floats, share: Floats, height: float, evidence: float) -> Floats:
    seen = evidence * share.mean()
    if seen == 0:
        return USUAL_SHAPE
    quantiles = ordered[np.searchsorted(share.cumsum() / share.sum(), KNOTS)]
    mirrored = (quantiles - quantiles[::-1]) / 2
    # Far from zero, a lean to one side is mostly the chance of the period, and will not come again.
    lean = np.interp(height, [1.4, 3], [1, 0]) * seen / (seen + 10)
    symmetric = (seen * mirrored + USUAL_SHAPE_ERRORS * USUAL_SHAPE) / (seen + USUAL_SHAPE_ERRORS)
    return as_array(lean * quantiles + (1 - lean) * symmetric)
