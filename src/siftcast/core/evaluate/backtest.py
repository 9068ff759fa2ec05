"""Rolling-origin backtests: fit once before a cutoff, then forecast the job's horizon from origins after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.distribution import HIGH, LOW, MEDIAN, Distribution
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean
from siftcast.core.ensemble.recipe import Score
from siftcast.core.evaluate.metrics import pinball, seasonal_scale
from siftcast.core.features.prepared import Prepared
from siftcast.core.features.rows import Rows
from siftcast.core.features.stats import Stats
from siftcast.core.features.variable import Variable
from siftcast.core.models import registry
from siftcast.core.models.training import Training
from siftcast.core.parallel import Mapper
from siftcast.core.spec.modelling import Model

MOST_CELLS = 40_000  # forecasts scored, for each model
SHORTEST_REGIME = 12  # periods after a break before they can be both learned from and tested on
MANY_SERIES = 20  # from which folds are of series, and not of time


@dataclass(frozen=True)
class Windows:
    cutoff: int
    series: Ints
    origins: Ints
    evidence: float  # about how many independent errors they hold

    @classmethod
    def of(cls, panel: Panel, since: int | None = None) -> Self | None:
        """The newest stretch of history, long enough to judge by. None when there is too little to split."""
        known = ~np.isnan(panel.y)
        first = known.argmax(axis=1)
        end = int(np.median(panel.origins)) + 1
        length = end - int(np.quantile(first[known.any(axis=1)], 0.25)) if known.any() else 0
        span = int(min(max(panel.steps * np.clip(60 / panel.size, 2, 60), 200 / panel.size), 0.25 * length))
        span = max(span, min(panel.steps, int(0.4 * length)))
        regime = 0 if since is None else end - (since - panel.start)
        young = 3 <= regime < SHORTEST_REGIME
        if regime >= 3:  # a young regime cannot be learned from yet, but it can show which models follow it
            span = min(span, regime - 1 if young else int(0.4 * regime))
        cutoff = end - span
        if span < 1 or length - span < 4:
            return None
        # Origins near the end have fewer steps to score. They are worth having only when there are few others.
        last = end - 1 - (1 if young else min(panel.steps, max(span // 2, 1)))
        ready = np.flatnonzero(known[:, :cutoff].sum(axis=1) >= 3)
        series, origins = (a.ravel() for a in np.meshgrid(ready, np.arange(cutoff - 1, last + 1), indexing="ij"))
        scorable = (panel.width - 1 - known[:, ::-1].argmax(axis=1))[series] > origins
        series, origins = series[scorable], origins[scorable]
        if not len(series):
            return None
        chosen = np.sort(np.random.default_rng(0).permutation(len(series))[: max(MOST_CELLS // panel.steps, 12)])
        evidence = len(ready) ** 0.75 * span / np.sqrt(panel.steps)
        return cls(cutoff, series[chosen], origins[chosen], float(evidence))

    def halves(self, steps: int) -> Mask:
        """[rows, steps]: two folds for cross-fitting, which share no actual."""
        if len(np.unique(self.series)) >= MANY_SERIES:
            return np.broadcast_to(self.series[:, None] % 2 == 0, (len(self.series), steps))
        targets = self.origins[:, None] + np.arange(1, steps + 1)
        return as_array(targets > np.median(targets))


def _fit_and_predict(model: Model, training: Training, rows: Rows) -> Floats:
    return registry.predict(registry.fit(training, model), rows)


@dataclass(frozen=True)
class Backtest:
    prepared: Prepared
    windows: Windows

    @cached_property
    def rows(self) -> Rows:
        return Rows.ahead(self.prepared.stats, self.windows.series, self.windows.origins)

    @cached_property
    def y_true(self) -> Floats:
        return self.rows.read(self.prepared.raw.y, self.rows.targets)

    @cached_property
    def actual(self) -> Floats:
        """The same, in the units that models predict."""
        return self.prepared.actual(self.rows)

    @cached_property
    def earlier(self) -> Stats:
        return Stats(self.prepared.stats.panel.between(0, self.windows.cutoff))

    @cached_property
    def _scales(self) -> list[Floats]:
        panel = self.prepared.raw
        history = panel.y[:, : self.windows.cutoff]
        return [seasonal_scale(history, panel.calendar.seasonality, p)[self.windows.series, None] for p in (1, 2)]

    def run(
        self, models: Sequence[Model], variables: tuple[Variable, ...], effort: float, since: int | None, mapper: Mapper
    ) -> list[Floats]:
        training = Training(self.earlier, variables, effort / 2, since)  # enough to rank and calibrate
        return mapper(partial(_fit_and_predict, training=training, rows=self.rows), models)

    def losses(self, forecast: Distribution) -> Floats:
        """[rows, steps]: the scaled pinball loss."""
        return pinball(self.y_true, forecast.quantiles()) / self._scales[0]

    def score(self, name: str, forecast: Distribution, cells: Mask | bool = True) -> Score:
        y_true, (scale, squared_scale) = np.where(cells & ~np.isnan(forecast.mean), self.y_true, np.nan), self._scales

        def pooled(errors: Floats) -> float:
            return float(np.nan_to_num(known_mean(errors.ravel())))

        squared = known_mean((y_true - forecast.mean) ** 2 / squared_scale)
        by_series = np.bincount(self.windows.series, np.nan_to_num(squared))
        counts = np.bincount(self.windows.series, ~np.isnan(squared))
        inside = (y_true >= forecast.knots[..., LOW]) & (y_true <= forecast.knots[..., HIGH])
        mean_squares = by_series / np.where(counts > 0, counts, np.nan)
        return Score(
            model=name,
            mase=pooled(np.abs(y_true - forecast.knots[..., MEDIAN]) / scale),
            rmsse=pooled(np.sqrt(mean_squares)),
            pinball=pooled(np.where(cells, self.losses(forecast), np.nan)),
            coverage=pooled(np.where(np.isnan(y_true), np.nan, inside)),
        )
