"""Which models a job's names stand for, which variables each one reads, and how they are fitted together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.engine.features import Rows
from siftcast.core.engine.models import linear, network, regressor, seasonal_naive, smoothing, trees
from siftcast.core.engine.recipe import Variable
from siftcast.core.engine.regressors import as_numbers
from siftcast.core.engine.stats import Stats, base_season
from siftcast.core.engine.training import Predictor, Training
from siftcast.core.engine.transform import Power
from siftcast.core.spec.modelling import Model, Modelling

SEASONAL_NAIVE, SMOOTHING = Model(name="seasonal_naive"), Model(name="smoothing")
EFFORT = {"low": 0.25, "normal": 1.0, "high": 4.0}
FEWEST_ORIGINS = 12  # below this a pooled model has nothing to learn from
TRAINING_CELLS = 1_000_000
ROWS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Kind:
    fit: Callable[[Training], Predictor]
    reads: Callable[[Sequence[Variable]], Sequence[Variable]]
    pooled: bool = True


_KINDS = {
    "seasonal_naive": Kind(lambda _: seasonal_naive.predict, lambda _: (), pooled=False),
    "smoothing": Kind(smoothing.fit, smoothing.reads, pooled=False),
    "linear": Kind(linear.fit, linear.reads),
    "boosted_trees": Kind(trees.fit, trees.reads),
    "network": Kind(network.fit, linear.reads),
}


def kind_of(model: Model) -> Kind:
    """A built-in name with settings of its own means the plain library regressor."""
    if model.name in _KINDS and not model.settings:
        return _KINDS[model.name]
    return Kind(partial(regressor.fit, model=model), lambda variables: variables)


def candidate_models(modelling: Modelling) -> list[Model]:
    """The job's models with ``defaults`` spelled out. Seasonal naive is always first."""
    defaults = ["smoothing", "linear", "boosted_trees", *(["network"] if modelling.effort != "low" else [])]
    models = [SEASONAL_NAIVE]
    for named in modelling.models:
        for model in [Model(name=name) for name in defaults] if named.name == "defaults" else [named]:
            if model not in models:
                models.append(model)
    return models


def fit(training: Training, model: Model) -> Predictor:
    kind = kind_of(model)
    if kind.pooled and training.moving_origins < FEWEST_ORIGINS:
        kind = kind_of(SMOOTHING)
    return kind.fit(replace(training, variables=tuple(kind.reads(training.variables))))


def predict(predictor: Predictor, rows: Rows) -> Floats:
    """In pieces, so that memory does not grow with the horizon times the fleet."""
    size = max(ROWS_AT_ONCE // rows.shape[1], 1)
    return np.concatenate([predictor(rows.take(slice(i, i + size))) for i in range(0, rows.shape[0], size)])


def sample_of(panel: Panel, most: int) -> Ints:
    """At most so many series, the same ones each time."""
    return np.sort(np.random.default_rng(0).permutation(panel.size)[:most])


@dataclass(frozen=True)
class Prepared:
    """A fleet as models see it: transformed, with numeric regressors. Both are learned before ``cutoff`` alone."""

    panel: Panel
    power: Power
    cutoff: int

    @classmethod
    def of(cls, panel: Panel, variables: Sequence[Variable], cutoff: int) -> Self:
        power = Power.of(panel.y[:, :cutoff], base_season(panel.calendar))
        return cls(as_numbers(replace(panel, y=power.apply(panel.y)), variables, cutoff), power, cutoff)

    def take(self, series: Ints) -> Self:
        return replace(self, panel=self.panel.take(series), power=self.power.take(series))

    def training(self, variables: Sequence[Variable], effort: float, since: int | None) -> Training:
        panel = self.panel.between(0, self.cutoff)
        most = max(int(TRAINING_CELLS * effort) // panel.width, 200)
        if panel.size > most:
            panel = panel.take(sample_of(panel, most))
        return Training(Stats(panel), tuple(variables), effort, since)
