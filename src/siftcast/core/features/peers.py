"""A new series borrows a past from the established series that are most like it."""

from dataclasses import replace

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.distribution import Distribution, normal_scores
from siftcast.core.data.gappy import count_known, median
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean

MOST_PEERS = 300  # established series that are considered
SHARED_KEY = 5.0  # the log-odds that each shared id or static value adds to a peer's weight
LEAST_NOISE, LEAST_LEVEL_SPREAD = 0.15, 0.3  # in logarithms; one or two peers cannot show how far series differ
LEAST_AGREEMENT = 0.25  # the share of the peers' variance that their mean must hold before a year is borrowed


def fewest_values(panel: Panel) -> int:
    """A series with fewer cannot show its own shortest season."""
    return max(2 * panel.calendar.short_season, 6)


def established(panel: Panel) -> Panel:
    """The series that may lend their past: long, positive and with few gaps."""
    counts = count_known(panel.y)
    long = counts >= max(2 * fewest_values(panel), 0.8 * np.quantile(counts, 0.9))
    return panel.take(np.flatnonzero(long & ~(panel.y < 0).any(axis=1) & (panel.y > 0).any(axis=1))[:MOST_PEERS])


def backcast(panel: Panel, peers: Panel) -> tuple[Panel, Floats]:
    """The panel with a past for its new series, and [series] how unsure their forecasts are, as a share of them.

    The past is the peers' mean path, scaled to the series' own values. Only the forecast reads it, never the training.
    """
    counts, unsure = count_known(panel.y), np.zeros(panel.size)
    known = ~np.isnan(panel.y)
    first = np.where(counts > 0, known.argmax(axis=1), panel.origins + 1)
    age, year = panel.origins + 1 - first, panel.calendar.per_year
    young = (age < fewest_values(panel)) | ((age < year) & (peers.width > year + panel.steps))
    new = np.flatnonzero(young & ~(panel.y < 0).any(axis=1))
    if not (len(new) and peers.size):
        return panel, unsure
    recent = slice(-2 * fewest_values(panel), None)
    theirs = _aligned(peers.y, peers.start - panel.start, panel.width)
    levels = np.nan_to_num(known_mean(peers.y[:, recent])) + 1e-3 * known_mean(peers.y)
    paths = theirs / levels[:, None]
    weights = _likeness(panel.take(new), peers, paths)
    path = _weighted_mean(weights, paths)
    scatter = np.nan_to_num(_weighted_mean(weights, paths**2) - path**2).clip(0)
    common = known_mean((path - known_mean(path)[:, None]) ** 2)
    useful = (age[new] < fewest_values(panel)) | (common > LEAST_AGREEMENT * (common + scatter.mean(axis=1)))

    own = known_mean(panel.y[new]) / (known_mean(np.where(known[new], path, np.nan)) + 1e-9)
    usual = weights @ np.log(levels)
    level = np.where(np.isnan(own), np.exp(usual), own)
    noise = np.sqrt(scatter[:, recent].mean(axis=1)).clip(LEAST_NOISE)
    mean_square = weights @ np.log(levels) ** 2
    between = np.sqrt((mean_square - usual**2).clip(LEAST_LEVEL_SPREAD**2))
    # The series' own noise shows in the borrowed past only as far as it has values of its own.
    unseen = (1 - age[new] / (2 * fewest_values(panel))).clip(0.01)
    own_doubt = noise * np.sqrt(unseen)
    doubt = np.where(np.isnan(own), np.hypot(between, noise), own_doubt)
    unsure[new] = useful * doubt

    borrowed: Mask = (np.arange(panel.width + panel.steps) < first[new, None]) & useful[:, None]

    def lend(values: Floats, past: Floats) -> Floats:
        values = values.copy()
        lacking = borrowed[:, : values.shape[1]]
        values[new] = np.where(lacking, past, values[new])
        return values

    regressors = {}
    for name, values in panel.known.items():  # the peers' promotions explain the peaks in their path
        lent = _weighted_mean(weights, _aligned(peers.known[name], peers.start - panel.start, values.shape[1]))
        ratio = median(values[new]) / np.where(median(lent) > 0, median(lent), np.nan)
        text = name in panel.levels
        regressors[name] = values if text else lend(values, lent * np.where(ratio > 0, ratio, 1)[:, None])
    return replace(panel, y=lend(panel.y, level[:, None] * path), known=regressors), unsure


def _aligned(values: Floats, offset: int, width: int) -> Floats:
    columns: Ints = np.arange(width) - offset
    return np.where((columns >= 0) & (columns < values.shape[1]), values.take(columns, axis=1, mode="clip"), np.nan)


def _weighted_mean(weights: Floats, values: Floats) -> Floats:
    total = weights @ ~np.isnan(values)
    return as_array(weights @ np.nan_to_num(values) / np.where(total > 1e-6, total, np.nan))


def _likeness(new: Panel, peers: Panel, paths: Floats) -> Floats:
    """[new, peers], each row summing to 1: from shared keys, and from the correlation over the periods in common."""
    score = np.zeros((new.size, peers.size))
    for name, values in new.keys.items():
        score += SHARED_KEY * (values[:, None] == peers.keys[name][None, :])
    known = ~np.isnan(new.y)
    y, theirs = np.nan_to_num(new.y - known_mean(new.y)[:, None]), np.nan_to_num(paths, nan=1.0)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    variance = (known @ theirs.T**2 - (known @ theirs.T) ** 2 / count).clip(0) * (y**2).sum(axis=1, keepdims=True)
    correlation = (y @ theirs.T / (np.sqrt(variance) + 1e-30)).clip(0, 0.95)
    score -= np.clip(count - 2, 0, 12) / 4 * np.log(1 - correlation**2)  # a tempered likelihood
    weights = np.exp(score - score.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def widen(forecast: Distribution, unsure: Floats) -> Distribution:
    """Add a log-normal spread of ``unsure`` [series] to each side of the median."""
    if not unsure.any():
        return forecast
    middle, scores = forecast.quantiles([0.5]), normal_scores(forecast.levels)
    added = middle * np.expm1(unsure[:, None, None].clip(max=1) * scores)
    knots = middle + np.sign(scores) * np.hypot(forecast.knots - middle, added)
    return forecast.with_knots(
        np.where(unsure[:, None, None] > 0, knots.clip(forecast.bounds[:, None, :1]), forecast.knots)
    )
