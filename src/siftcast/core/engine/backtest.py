"""Rolling-origin backtests: fit once before a cutoff, then forecast the job's horizon from origins after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.engine import members
from siftcast.core.engine.blend import combine, in_data_units
from siftcast.core.engine.distribution import HIGH, LOW, MEDIAN, Blend
from siftcast.core.engine.features import Rows
from siftcast.core.engine.members import Prepared
from siftcast.core.engine.metrics import pinball, seasonal_scale
from siftcast.core.engine.parallel import Mapper, local_map
from siftcast.core.engine.recipe import Calibration, Recipe, Score, Variable
from siftcast.core.engine.stats import Stats
from siftcast.core.engine.training import Training
from siftcast.core.engine.windows import known_mean
from siftcast.core.spec.modelling import Model

MOST_SERIES = 3_000
MOST_CELLS = 40_000  # forecasts scored, for each model
SHORTEST_REGIME = 12  # periods after a break before they can be both learned from and tested on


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
        chosen = np.sort(np.random.default_rng(0).permutation(len(series))[: max(MOST_CELLS // panel.steps, 30)])
        evidence = len(ready) ** 0.75 * span / np.sqrt(panel.steps)
        return cls(cutoff, series[chosen], origins[chosen], float(evidence))


def _fit_and_predict(model: Model, training: Training, rows: Rows) -> Floats:
    return members.predict(members.fit(training, model), rows)


@dataclass(frozen=True)
class Backtest:
    panel: Panel
    windows: Windows
    variables: tuple[Variable, ...]

    @cached_property
    def prepared(self) -> Prepared:
        return Prepared.of(self.panel, self.variables, self.windows.cutoff)

    @cached_property
    def rows(self) -> Rows:
        return Rows.ahead(Stats(self.prepared.panel), self.windows.series, self.windows.origins)

    @cached_property
    def actual(self) -> Floats:
        return self.rows.read(self.panel.y, self.rows.targets)

    @cached_property
    def _scales(self) -> list[Floats]:
        history = self.panel.y[:, : self.windows.cutoff]
        return [seasonal_scale(history, (*self.panel.calendar.seasons, 1)[0], p)[self.windows.series] for p in (1, 2)]

    def run(self, models: Sequence[Model], effort: float, since: int | None, mapper: Mapper) -> list[Floats]:
        training = self.prepared.training(self.variables, effort / 2, since)  # enough to rank and calibrate
        return mapper(partial(_fit_and_predict, training=training, rows=self.rows), models)

    def score(self, name: str, blend: Blend, calibration: Calibration) -> Score:
        values = in_data_units(self.rows, blend, calibration, self.prepared.power)
        actual, (scale, squared_scale) = self.actual, self._scales

        def pooled(errors: Floats, scale: Floats) -> float:
            return float(np.nan_to_num(known_mean((errors / scale[:, None]).ravel())))

        squared = known_mean((actual - values[..., 0]) ** 2) / squared_scale
        by_series = np.bincount(self.windows.series, np.nan_to_num(squared))
        counts = np.bincount(self.windows.series, ~np.isnan(squared))
        inside = (actual >= values[..., LOW]) & (actual <= values[..., HIGH])
        return Score(
            model=name,
            mase=pooled(np.abs(actual - values[..., MEDIAN]), scale),
            rmsse=float(np.nan_to_num(known_mean(np.sqrt(by_series / np.where(counts > 0, counts, np.nan))))),
            pinball=pooled(pinball(actual, values[..., 1:]), scale),
            coverage=float(inside.sum() / max(np.isfinite(actual).sum(), 1)),
        )


def searchable(panel: Panel) -> Panel:
    """As much of a fleet as a search needs to judge by."""
    most = int(np.clip(members.TRAINING_CELLS // panel.width, 200, MOST_SERIES))
    return panel.take(members.sample_of(panel, most)) if panel.size > most else panel


def compare(
    panel: Panel, recipes: Sequence[Recipe], *, since: int | None = None, mapper: Mapper = local_map
) -> list[Score] | None:
    """Each recipe, with its own variables, on the same recent windows. None when history is too short."""
    panel = searchable(panel)
    windows = Windows.of(panel, since)
    if windows is None:
        return None
    scores = []
    for recipe in recipes:
        test = Backtest(panel, windows, recipe.variables)
        forecasts = test.run([member.model for member in recipe.members], recipe.effort, recipe.since, mapper)
        blend = combine(forecasts, [member.weight for member in recipe.members])
        scores.append(test.score(recipe.label, blend, recipe.calibration))
    return scores
