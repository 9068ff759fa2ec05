"""Actuals that fall far outside their published forecast, and which of them deserve an alert.

A score is an actual's distance from the median forecast, in deviations: those of a normal distribution with the
forecast's 80% interval on that side. Real errors have heavier tails than normal ones, and a large fleet has a large
error every day. So the limit of an alert comes from the fleet's size and from the job's own past scores.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri, softmax, stdtr, stdtrit

from siftcast.core.arrays import Floats, as_array

HISTORY = 200  # periods that show how coarse a series' values are
BINS = np.array([0, 0.67, 1.28, 2, 2.5, 3, 3.5, 4, 4.5])  # of past scores; larger ones may be real anomalies

_EDGE = float(ndtri(0.9))  # the score of q90
_FALSE_ALERTS = 0.004  # the aim for one cycle, well under 1 in 50 since the tail is only an estimate
_LIMITS = (3.5, 4.5)  # for one series, and for the largest fleets: a jump of 7 must pass even where noise hides it
_INTERMITTENT = 0.2  # the share of zeros from which a series' sizes say more than its interval
_FLAT_CHANGE = 0.05  # the share of its level that counts as one step for a series that has never moved
_SKEW_STEPS = 2  # small counts are skewed: a high one is about this many steps less rare than its score says
_MEMORY = 200_000  # scores; older ones fade

# The candidates for the distribution of scores: Student's t, with an 80% interval around the published one.
_FREEDOM = np.array([2, 2.5, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, 1000])[:, None, None]
_WIDTHS = np.geomspace(0.5, 2, 57)[None, :, None]
_WIDTH_DEVIATION = 0.2  # the deviation of the logarithm of that width, before any score is seen
_SCALES = _WIDTHS * _EDGE / stdtrit(_FREEDOM, 0.9)
_CANDIDATE_LIMITS = np.r_[np.geomspace(_LIMITS[0], 32, 80), np.geomspace(40, 2000, 20)]


@dataclass(frozen=True)
class Deviations:
    """Each array is [actuals]. An actual between ``low`` and ``high`` is no anomaly."""

    score: Floats  # negative below the median
    low: Floats
    high: Floats
    rarity: Floats  # the size of the score, as compared with ``alert_limit``
    informative: Floats  # the sizes of the scores that say something of the tail


def anomaly_limit(series_count: int) -> float:
    """The score beyond which an actual is recorded."""
    return float(np.clip(-ndtri(_FALSE_ALERTS / 2 / series_count), *_LIMITS))


def deviations(actual: Floats, quantiles: Floats, sizes: Floats, limit: float) -> Deviations:
    """``quantiles`` is [3, actuals] for q10, q50 and q90, and ``sizes`` is ``value_sizes`` for each actual's series."""
    (q10, q50, q90), (step, usual, spread) = quantiles, sizes
    flat_step = _FLAT_CHANGE * np.abs(q50)
    fallback = np.where(np.isclose(q10, q90), flat_step, 0)
    step = np.where(np.isnan(step), fallback, step)
    # An interval of whole numbers, or of a flat series, can have no width at all.
    below, above = (np.maximum(side / _EDGE, step / 2).clip(1e-300) for side in (q50 - q10, q90 - q50))
    # Where zeros are common, the interval mostly says whether there is a value, and not how large it may be.
    lumpy = ~np.isnan(usual)
    centre, above = np.fmax(q50, usual), np.fmax(above, spread)
    score = np.where(actual > q50, np.maximum(actual - centre, 0) / above, (actual - q50) / below).clip(-1e9, 1e9)
    informative = np.abs(score[~lumpy | (actual > centre)])
    rarity = np.where(score > 0, score - _SKEW_STEPS * step / above, -score)
    return Deviations(score, q50 - limit * below, centre + limit * above, rarity, informative)


def value_sizes(y: Floats) -> Floats:
    """[3, series]: the smallest change; and for intermittent series, the mean and deviation of values above zero."""
    changes = np.abs(np.diff(y, axis=1))
    step = np.where(changes > 0, changes, np.inf).min(axis=1, initial=np.inf)
    sizes = np.full((3, len(y)), np.nan)
    sizes[0] = np.where(np.isinf(step), np.nan, step)

    intermittent = ((y == 0).sum(axis=1) > _INTERMITTENT * np.isfinite(y).sum(axis=1)) & ~(y < 0).any(axis=1)
    values = np.nan_to_num(y[intermittent]).astype(float)
    count = (values > 0).sum(axis=1)
    mean = values.sum(axis=1) / count.clip(1)
    mean[count == 0] = np.median(mean[count > 0]) if count.any() else 1
    variance = ((values**2).sum(axis=1) / count.clip(1) - mean**2).clip(0)
    # A few values say little of the spread, which in lumpy demand is about as large as the mean.
    sizes[1:, intermittent] = mean, np.sqrt((count * variance + 3 * mean**2) / (count + 3))
    return sizes


def count_scores(counts: Floats, scores: Floats) -> Floats:
    """The counts of past scores in each of BINS, with these added."""
    kept = min(1, _MEMORY / max(counts.sum().item(), 1))
    return as_array(kept * counts + np.histogram(scores, BINS)[0])


def alert_limit(counts: Floats, actuals: int) -> float:
    """The score that so many ordinary actuals would pass only rarely, given the counts of the job's scores."""
    log_shares, beyond = _candidates()
    weights = softmax(log_shares @ counts - (np.log(_WIDTHS[..., 0]) / _WIDTH_DEVIATION) ** 2 / 2)
    too_low = actuals * np.tensordot(weights, beyond) > _FALSE_ALERTS
    return float(_CANDIDATE_LIMITS[too_low[:-1].sum()])


@cache
def _candidates() -> tuple[Floats, Floats]:
    """For each candidate: the log of its share in each of BINS, and its chance of passing each candidate limit."""
    shares = np.diff(stdtr(_FREEDOM, BINS / _SCALES), axis=-1).clip(1e-300)
    return np.log(shares / shares.sum(axis=-1, keepdims=True)), 2 * stdtr(_FREEDOM, -_CANDIDATE_LIMITS / _SCALES)
