"""Exponential smoothing of each series alone, after its seasons and its regressors' effects are taken out.

Smoothing runs over a fixed grid of settings for all series at once, and the grid is averaged by likelihood. That
costs a small fraction of optimising each series, and averaging is steadier than choosing.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from siftcast.core.arrays import Floats, Mask
from siftcast.core.data.windows import known_mean, surprise, trailing_mean
from siftcast.core.features.regressors import Known
from siftcast.core.features.rows import Rows
from siftcast.core.features.variable import Variable
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.training import Training
from siftcast.core.time.calendar import Calendar

# Smoothing of the level, of the slope (as a share of the level's), damping, and the share of the window's drift.
ALPHAS = (0.02, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0)
TRENDS = ((0, 0, 0), (0, 0, 0.5), (0, 0, 1), (0.1, 0.9, 0), (0.3, 0.85, 0.3))
LONGEST_SEASON = 2_100  # a week of five-minute periods fits
LONGEST_MEMORY = 1_000  # periods that the level and the slope are smoothed over
SEASONAL_MEMORY = 0.88  # what a cycle counts for, against the one after it
OLD_REGIME = 0.05  # what a period before a break counts for, in the choice of settings and drift
SEAM = 3  # periods on each side of a break that measure its height


def _centred_mean(values: Floats, count: int) -> Floats:
    """A centred moving average; NaN where its window reaches past the first or the last value."""
    trailing = trailing_mean(values, count)
    if count % 2 == 0:
        trailing[:, 1:] = (trailing[:, 1:] + trailing[:, :-1]) / 2
    reach = count // 2
    centred = np.full_like(values, np.nan)
    known = ~np.isnan(values)
    begun, ended = np.maximum.accumulate(known, axis=1), ~np.maximum.accumulate(known[:, ::-1], axis=1)[:, ::-1]
    whole = begun[:, : -2 * reach] & ~ended[:, 2 * reach :]
    centred[:, reach:-reach] = np.where(whole, trailing[:, 2 * reach :], np.nan)
    return centred


def seasonal_indices(y: Floats, season: int) -> Floats:
    """[rows, season], from the phase after the window's end on, shrunk as far as noise could explain them."""
    padding = ((0, 0), (-y.shape[1] % season, 0))
    swings = np.pad(y - _centred_mean(y, season), padding, constant_values=np.nan).reshape(len(y), -1, season)
    cycles = swings.shape[1]
    fading = (SEASONAL_MEMORY ** np.arange(cycles)[::-1, None]).astype(np.float32)
    weights = fading * ~np.isnan(swings)
    swings = np.nan_to_num(swings)
    total = weights.sum(axis=1) + 1e-12
    index = (weights * swings).sum(axis=1) / total
    seen = total**2 / ((weights**2).sum(axis=1) + 1e-24)
    deviation = swings - index[:, None]
    noise = (weights * deviation**2).sum(axis=(1, 2)) / total.sum(axis=1)
    limit = 1.3 * np.sqrt(noise)[:, None, None]  # one Huber step, so that an outlier does not become a season
    index += (weights * deviation.clip(-limit, limit)).sum(axis=1) / total
    index -= index.mean(axis=1, keepdims=True)
    spare = seen.mean(axis=1) - 1
    share = 1 - noise / np.maximum(spare, 1e-6) / ((index**2).mean(axis=1) + 1e-12)
    shrunk: Floats = index * np.where(spare > 0.3, share.clip(0, 1), 0)[:, None]
    return shrunk


def smooth(y: Floats, weights: Floats, steps: int) -> Floats:
    """[rows, time] -> [rows, steps]. A gap moves the state on without correcting it."""
    grid = np.array([(alpha, *trend) for alpha, trend in product(ALPHAS, TRENDS)], np.float32)
    alpha, beta, damping, drift_share = grid.T[:, :, None]
    known = ~np.isnan(y)
    time = np.where(known, np.arange(y.shape[1], dtype=np.float32), np.nan)
    time -= known_mean(time, weights=weights)[:, None]
    covariance, variance = (known_mean(time * values, weights=weights) for values in (y, time))
    slope = np.nan_to_num(covariance / np.maximum(variance, 1e-9)).astype(np.float32)
    drift = drift_share * slope

    # The level starts from the mean of as many values as its memory holds.
    seen = known.cumsum(axis=1, dtype=np.float32).T
    gain = (known.T / np.maximum(seen, 1)).astype(np.float32)
    scored = (weights * known).T * (seen > 2)
    values, mask = np.nan_to_num(y).T.copy(), known.T.astype(np.float32)
    level, trend, loss = np.zeros((3, len(grid), len(y)), np.float32)
    # Settings are judged one step ahead and at this lead, since one step alone favours too short a memory.
    lead = max(1, min(int(0.3 * steps), y.shape[1] // 6))
    reach = np.cumsum(damping ** np.arange(1, steps + 1), axis=1, dtype=np.float32)
    lead_loss = np.zeros_like(loss)
    for t in range(y.shape[1]):
        trend *= damping
        level += trend
        level += drift
        error = (values[t] - level) * mask[t]
        loss += scored[t] * np.abs(error)
        level += np.maximum(alpha, gain[t]) * error
        trend += alpha * beta * error * (seen[t] > 1)
        if t + lead < y.shape[1]:
            projected = level + reach[:, lead - 1 : lead] * trend + lead * drift
            lead_loss += scored[t + lead] * (seen[t] > 1) * np.abs(values[t + lead] - projected)
    count = scored.sum(axis=0)
    ahead = np.arange(1, steps + 1, dtype=np.float32)
    # Near steps trust the settings that did well one step ahead, and far ones those that did well at the lead.
    log_lead = np.log(np.float32(max(lead, 2)))
    progress = np.minimum(np.log(ahead) / log_lead, 1)
    far = 0.1 + 0.85 * progress[:, None, None]
    fit = (1 - far) * np.log(loss + 1e-6) + far * np.log(lead_loss + 1e-6)
    # A tempered likelihood: no window is sure enough to rule settings out. The full drift starts at a handicap.
    cost = np.minimum(count, 60) / 2 * fit + (drift_share == 1)
    share = np.exp(cost.min(axis=1, keepdims=True) - cost)
    paths = level + drift * ahead[:, None, None] + trend * reach.T[..., None]
    forecast: Floats = ((share * paths).sum(axis=1) / share.sum(axis=1)).T
    return forecast


def _seasons(calendar: Calendar) -> list[int]:
    """A year of days or hours has too few cycles to learn each of its periods from."""
    return [m for m in calendar.seasons if m <= 200 or m < min(calendar.per_year / 2, LONGEST_SEASON)]


def window_length(calendar: Calendar, steps: int) -> int:
    longest = max(_seasons(calendar), default=1)
    return max(120, (4 if longest > 24 else 10) * longest, min(3 * steps, 800))


class Smoothing(Forecaster):
    pooled = False

    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        return [v for v in variables if isinstance(v, Known) and v.lag == 0]

    def fit(self, training: Training) -> None:
        self.since = training.since

    def predict(self, rows: Rows) -> Floats:
        panel, steps = rows.stats.panel, rows.shape[1]
        longest = int((rows.origins - rows.stats.first[rows.series]).max()) + 1
        width = int(np.clip(longest, 1, window_length(panel.calendar, panel.steps)))
        columns = rows.origins + np.arange(1 - width, 1)
        y: Floats = rows.relative(rows.read(panel.y, columns)).astype(np.float32)
        # Each estimates an effect through the window and the horizon: [rows, width] -> [rows, width + steps].
        estimators = [
            partial(_seasonal_effects, season=m, steps=steps) for m in _seasons(panel.calendar) if width > 2 * m
        ]
        if known := [v for v in self.inputs if isinstance(v, Known)]:
            x = np.stack([v.read(rows, np.hstack([columns, rows.targets])) for v in known], axis=-1, dtype=np.float32)
            estimators.insert(0, partial(regressor_effects, x=x, season=rows.stats.season))

        # A new regime starts from the old one's effects, and changes them as far as its own values can prove.
        new = columns >= (np.inf if self.since is None else self.since - panel.start)
        broken = new.any() and not new.all()
        stages = [(~new, np.ones_like(new)), (new, new)] if broken else [(np.ones_like(new),) * 2]
        forecast = np.zeros(rows.shape, np.float32)
        for estimate, (evidence, affected) in product(estimators, stages):
            effect = estimate(np.where(evidence, y, np.nan))
            y -= effect[:, :width] * affected
            forecast += effect[:, width:]
        weights = np.ones_like(y)
        if broken:
            y, weights[~new] = _spliced(y, new), OLD_REGIME
        return np.asarray(forecast + smooth(y[:, -LONGEST_MEMORY:], weights[:, -LONGEST_MEMORY:], steps))


def _spliced(y: Floats, new: Mask) -> Floats:
    """The old regime moved up or down to meet the new, so that the break is neither a trend nor a level to forget."""
    distance = np.arange(y.shape[1]) - (~new).sum(axis=1, keepdims=True) + 0.5
    near = np.exp(-np.abs(distance) / SEAM)
    jump = known_mean(y, weights=near * new) - known_mean(y, weights=near * ~new)
    spliced: Floats = y + (np.nan_to_num(jump)[:, None] * ~new).astype(y.dtype)
    return spliced


def _seasonal_effects(y: Floats, season: int, steps: int) -> Floats:
    return seasonal_indices(y, season)[:, np.arange(-y.shape[1], steps) % season]


def regressor_effects(y: Floats, x: Floats, season: int) -> Floats:
    """A ridge regression for each row, of the series' surprises on the regressors'. x is [rows, time + steps, k]."""
    width = y.shape[1]
    x = x - known_mean(x[:, :width], axis=1)[:, None]
    x_size = np.sqrt(known_mean(x**2, axis=1))
    x = np.nan_to_num(x / (x_size[:, None] + 1e-30))

    dy = np.nan_to_num(surprise(y, season))
    observed = np.where(np.isnan(y)[..., None], np.nan, x[:, :width])
    dx = np.nan_to_num(np.stack([surprise(observed[..., k], season) for k in range(x.shape[2])], axis=1))
    gram = dx @ dx.transpose(0, 2, 1) + np.eye(x.shape[2])
    slopes = np.linalg.solve(gram, dx @ dy[..., None])
    effects: Floats = (x @ slopes)[..., 0].astype(np.float32)
    return effects
