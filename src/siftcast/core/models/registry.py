"""The models that a job's names stand for."""

from importlib import import_module

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.features.rows import Rows
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.training import Training
from siftcast.core.spec.modelling import ANY_REGRESSOR, MODELS, Model, Modelling

SEASONAL_NAIVE, SMOOTHING = Model(name="seasonal_naive"), Model(name="smoothing")
FEWEST_ORIGINS = 12  # below this a pooled model has nothing to learn from
CELLS_AT_ONCE = 60_000  # so that memory does not grow with the horizon times the fleet


def class_of(model: Model) -> type[Forecaster]:
    module, name = MODELS.get(model.name, ANY_REGRESSOR).split(".")
    found: type[Forecaster] = getattr(import_module(f"{__package__}.{module}"), name)
    return found


def candidate_models(modelling: Modelling) -> list[Model]:
    """The job's models with ``defaults`` spelled out. Seasonal naive is always first."""
    defaults = ["smoothing", "linear", "boosted_trees", *(["network"] if modelling.effort != "low" else [])]
    models = [SEASONAL_NAIVE]
    for named in modelling.models:
        for model in [Model(name=name) for name in defaults] if named.name == "defaults" else [named]:
            if model not in models:
                models.append(model)
    return models


def fit(training: Training, model: Model) -> Forecaster:
    if class_of(model).pooled and training.moving_origins < FEWEST_ORIGINS:
        model = SMOOTHING
    return class_of(model)(model, training)


def predict(forecaster: Forecaster, rows: Rows) -> Floats:
    size = max(CELLS_AT_ONCE // rows.shape[1], 1)
    return np.concatenate([forecaster.predict(rows.take(slice(i, i + size))) for i in range(0, rows.shape[0], size)])
