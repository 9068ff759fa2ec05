"""From a blend's centre to a mean and calibrated quantiles.

A backtest's errors teach two things: their size, as a log-linear function of the step and of the window, and their
shape, which turns lopsided as a forecast nears zero. A member with quantiles of its own gets half of the say.
"""

from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.engine.features import Rows
from siftcast.core.engine.metrics import LEVELS
from siftcast.core.engine.recipe import Calibration, Variable
from siftcast.core.engine.stats import FLAT

COLUMNS = ("forecast", "q05", "q10", "q25", "q50", "q75", "q90", "q95")
LOW, MEDIAN, HIGH = (COLUMNS.index(name) for name in ("q10", "q50", "q90"))

# The mean and the quantiles of a somewhat heavy-tailed error, over its mean size.
USUAL_SHAPE = np.array([0, -2.15, -1.58, -0.78, 0, 0.78, 1.58, 2.15])
# Distances from zero, in error sizes, at which shapes are kept. The last stands for any series far from zero.
HEIGHTS = np.array([0.25, 0.7, 1.4, 3.0, 6.0])
USUAL_SPREAD = np.array([0, 0.25, 0, 0, 0, 0, 0, 0])
_SEASONAL_NOISE = 3  # its place among the inputs of the spread
UNCALIBRATED = Calibration(spread=(0, 0.5, 0, 0, 0, 0, 0, 0), shapes=(tuple(USUAL_SHAPE),) * len(HEIGHTS))


@dataclass(frozen=True)
class Blend:
    """Members' forecasts combined, relative to each window's level and scale."""

    centre: Floats  # [rows, steps]
    offsets: Floats | None  # [rows, steps, 8] from the median, if a member has quantiles


def _spread_inputs(rows: Rows, blend: Blend) -> Floats:
    season = rows.stats.season
    noise = [Variable(name="", kind="noise", size=lag, count=max(3 * season, 8)) for lag in (1, season)]
    step = np.log(rows.steps)
    rough, unseasonal = (np.nan_to_num(rows.values(variable)) for variable in noise)
    usual = np.log(0.02 + rows.read(rows.stats.usual_change, rows.origins) / rows.scale)
    columns: list[Floats | float] = [
        1,
        step,
        rough,
        unseasonal,
        usual,
        rough * step / np.log(1 + rows.shape[1]),
        np.arcsinh(blend.centre),
    ]
    columns.append(0 if blend.offsets is None else np.log(0.01 + blend.offsets[..., HIGH] - blend.offsets[..., LOW]))
    return np.stack([np.broadcast_to(column, rows.shape) for column in columns], axis=-1, dtype=np.float32)


def _height_shares(rows: Rows, centre: Floats, size: Floats) -> Floats:
    """[rows, steps, HEIGHTS]: how much each kept shape counts, by the forecast's distance from zero."""
    height = (centre + rows.level / rows.scale) / size if rows.stats.panel.bounds[0] == 0 else size * np.inf
    return np.stack([np.interp(height, HEIGHTS, row) for row in np.eye(len(HEIGHTS))], axis=-1)


def _size(inputs: Floats, spread: Floats) -> Floats:
    size: Floats = np.exp((inputs @ spread).clip(-12, 5))
    return size


def offsets(rows: Rows, blend: Blend, calibration: Calibration) -> Floats:
    """[rows, steps, 8]: the mean and the quantiles, less the blend's centre."""
    size = _size(_spread_inputs(rows, blend), np.array(calibration.spread))
    learned: Floats = size[..., None] * (_height_shares(rows, blend.centre, size) @ np.array(calibration.shapes))
    if blend.offsets is None:
        return learned
    own: Floats = blend.offsets * np.r_[1, [calibration.stretch] * len(LEVELS)]
    return (learned + own) / 2


def calibrate(rows: Rows, blend: Blend, evidence: float) -> Calibration:
    """Learn from a backtest that is worth ``evidence`` independent errors. Little evidence leans on the usual."""
    error = rows.actual() - blend.centre
    scored = np.isfinite(error) & (rows.scale > FLAT)
    if scored.sum() < 3:
        return UNCALIBRATED
    inputs, error = _spread_inputs(rows, blend), error[scored]
    caps = np.broadcast_to(np.where(rows.near_zero, 40, 4), rows.shape)[scored]
    spread = _fit_spread(inputs[scored].astype(float), np.abs(error), caps, evidence)
    size = _size(inputs, spread)
    shares = _height_shares(rows, blend.centre, size)[scored]
    shapes = [_fit_shape(error, size[scored], *height, evidence) for height in zip(shares.T, HEIGHTS, strict=True)]
    stretch = 1.0
    # Near zero most actuals sit on a quantile, and coverage says nothing about width.
    if blend.offsets is not None and shares[:, :2].mean() < 0.15:
        own = blend.offsets[scored]
        reach = np.maximum(np.where(error > 0, own[:, HIGH], -own[:, LOW]), 1e-6)
        stretch = float(np.clip(np.quantile(np.abs(error) / reach, 0.8), 0.01, 4))
    doubt = _doubt(np.abs(error).mean() / np.exp(inputs[scored][:, _SEASONAL_NOISE]).mean(), evidence)
    widened = np.array(shapes) * np.r_[1, [doubt] * len(LEVELS)]
    return Calibration(spread=tuple(spread), shapes=tuple(map(tuple, widened)), stretch=stretch * doubt)


def _doubt(error_to_noise: float, evidence: float) -> float:
    """How much wider than its backtest an interval should be.

    The spread is an estimate, from the very errors that chose the blend; like Student's t, allow for that. A few
    errors far below the series' seasonal changes are more likely luck than skill.
    """
    luck = np.clip(0.7 / max(error_to_noise, 1e-9), 1, 2.5) ** (1 / (1 + (evidence / 3) ** 2))
    return float(luck * (1 + 1 / max(evidence, 2)))


def _fit_spread(x: Floats, size: Floats, caps: Ints, evidence: float) -> Floats:
    """A gamma regression by Fisher scoring. An error counts for at most ``caps`` times its expected size."""
    prior = USUAL_SPREAD.copy()
    prior[0] = np.log(np.mean(size / _size(x, prior)) + 1e-6)
    spread, penalty = prior.copy(), np.diag([1e-6, *[5.0] * (len(prior) - 1)]) / evidence
    gram = x.T @ x / len(x) + penalty
    for _ in range(8):
        ratio = np.minimum(size / _size(x, spread), caps)
        spread += np.linalg.solve(gram, x.T @ (ratio - 1) / len(x) - penalty @ (spread - prior))
    return spread


def _fit_shape(error: Floats, size: Floats, share: Floats, height: float, evidence: float) -> Floats:
    seen = evidence * share.mean()
    if seen == 0:
        return USUAL_SHAPE
    quantiles = np.quantile(error / size, LEVELS, weights=share, method="inverted_cdf")
    lopsided = np.r_[share @ error / (share @ size), quantiles]
    mirrored = np.r_[0, (quantiles - quantiles[::-1]) / 2]
    # Far from zero, a lean to one side is mostly the luck of the period, and will not come again.
    lean = np.interp(height, [1.4, 3], [1, 0]) * seen / (seen + 10)
    shape: Floats = lean * lopsided + (1 - lean) * (seen * mirrored + 30 * USUAL_SHAPE) / (seen + 30)
    return shape
