"""What a model learns from: a bounded, seeded sample of the fleet's past forecasts and their outcomes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.features.rows import Rows
from siftcast.core.features.stats import FLAT, Stats
from siftcast.core.features.target import Lag
from siftcast.core.features.variable import Variable

STEP_GROWTH = 1.25  # steps within this ratio of each other share their coefficients
RECENCY = 1.5  # the newest origin counts e to this power times as much as the oldest
NEW_REGIME_SHARE = 0.9  # of all the weight, once the regime has origins enough to carry it


@dataclass(frozen=True)
class Training:
    stats: Stats
    variables: tuple[Variable, ...]
    effort: float = 1.0
    since: int | None = None  # the first period of a new regime
    series_count: int = 0  # of the whole fleet, where this is a sample

    @property
    def steps(self) -> int:
        return self.stats.panel.steps

    @cached_property
    def _spans(self) -> tuple[Ints, Ints]:
        """Each series' first usable origin, and how many it has. The very first windows are too bare to learn from."""
        stats = self.stats
        last = stats.panel.width - 1 - (~np.isnan(stats.panel.y))[:, ::-1].argmax(axis=1)
        length = np.maximum(last - stats.first, 0)
        lags = max((v.size for v in self.variables if isinstance(v, Lag)), default=1)
        skipped = np.minimum(max(int(lags * 0.6), stats.season, 2), length // 2)
        return stats.first + skipped, length - skipped

    @property
    def size(self) -> int:
        """How many origins there are to learn from."""
        return int(self._spans[1].sum())

    @cached_property
    def moving_origins(self) -> int:
        """Roughly how many origins have something to teach: a series that has never moved has nothing."""
        moved = (self.stats.usual_change[:, :-1] > FLAT) & ~np.isnan(self.stats.panel.y[:, 1:])
        return min(int(moved.sum()), self.size)

    def origins(self, count: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
        """Up to ``count`` distinct series and origins, with weights that favour recent history and no one series."""
        first, spans = self._spans
        series = np.repeat(np.arange(len(spans)), spans)
        position = np.arange(len(series)) - np.repeat(spans.cumsum() - spans, spans)
        origins = first[series] + position
        length = spans[series]
        weights = np.exp(RECENCY * (position / length - 1)) / (length + 4 * self.steps)
        if self.since is not None:
            new = origins >= self.since - self.stats.panel.start
            if new.any() and not new.all():
                boost = NEW_REGIME_SHARE / (1 - NEW_REGIME_SHARE) * weights[~new].sum() / weights[new].sum()
                weights[new] *= np.clip(boost, 1, 2 * new.sum())
        if count < len(series):
            # Priority sampling: heavy origins are all taken, and light ones stand in for those left out.
            priority = weights / rng.random(len(series))
            order = np.argpartition(-priority, count)
            chosen = np.sort(order[:count])
            series, origins = series[chosen], origins[chosen]
            threshold = priority[order[count]]
            weights = np.maximum(weights[chosen], threshold)
        return series, origins, weights / weights.mean()

    def long(self, count: int) -> tuple[Rows, Floats, Floats]:
        """About ``count`` rows of one step each, with their targets and weights."""
        rng = np.random.default_rng(0)
        series, origins, weights = self.origins(count, rng)
        each = int(np.clip(round(count / len(series)), 1, self.steps))
        evenly = np.arange(each) * self.steps // each
        steps = 1 + (rng.integers(self.steps, size=(len(series), 1)) + evenly) % self.steps
        rows = Rows(self.stats, series.repeat(each)[:, None], origins.repeat(each)[:, None], steps.reshape(-1, 1))
        actual, weights = rows.actual()[:, 0], np.repeat(weights, each) * error_weights(rows)
        scored = np.isfinite(actual) & (weights > 0)
        return rows.take(scored), actual[scored], weights[scored]


def step_groups(steps: int) -> Ints:
    """[steps]: each step's group, from 0. Their number grows only with the logarithm of the horizon."""
    all_steps = np.arange(1, steps + 1)
    exponents = np.log(all_steps) / np.log(STEP_GROWTH)
    bands = np.round(exponents)
    return np.unique(bands, return_inverse=True)[1]


def error_weights(rows: Rows) -> Floats:
    """What an error of one scale costs in the series' usual change; 0 for a window that has never moved."""
    usual = rows.read(rows.stats.usual_change, rows.origins)[:, 0]
    relative_scale = rows.scale[:, 0] / np.maximum(usual, FLAT)
    weights: Floats = np.where(usual > FLAT, np.clip(relative_scale, 0.2, 20), 0)
    return weights
