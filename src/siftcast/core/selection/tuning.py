"""A small grid search over the settings of a built-in model that the user left open."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.model_selection import ParameterGrid

from siftcast.core.arrays import Floats
from siftcast.core.errors import UsageError
from siftcast.core.models.estimators import Regressor, regressor
from siftcast.core.selection.trainers import trainer
from siftcast.core.spec.modelling import Model


def tune(
    model: Model | Regressor, x: Floats, y: Floats, x_held: Floats, y_held: Floats
) -> tuple[Regressor, dict[str, Any]]:
    """The unfitted regressor with the least error on the held-out rows, and the settings that were tuned for it."""
    if not isinstance(model, Model):
        if not (isinstance(model, BaseEstimator) and is_regressor(model)):
            raise UsageError(f"{model!r} is not a scikit-learn regressor; give one such as Ridge(), or a model's name")
        seeds = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        return clone(model).set_params(**dict.fromkeys(seeds, 0)), {}
    grid = list(
        ParameterGrid({key: values for key, values in _grid(model.name, y).items() if key not in model.settings})
    )
    estimators = [regressor(model).set_params(**settings) for settings in grid]
    if len(grid) == 1:
        return estimators[0], grid[0]
    every = np.ones(x.shape[1], dtype=bool)
    errors = [np.mean((trainer(estimator, x, y)(every).predict(x_held) - y_held) ** 2) for estimator in estimators]
    best = int(np.argmin(errors))
    return estimators[best], grid[best]


def _grid(name: str, y: Floats) -> dict[str, list[Any]]:
    spread = float(y.std()) or 1.0
    grids: dict[str, dict[str, list[Any]]] = {
        "linear": {"alpha": [0.01, 1.0, 10.0, 100.0]},
        "knn": {"n_neighbors": [count for count in (2, 3, 5, 8, 12, 20, 30, 50, 75, 100) if count <= len(y)]},
        "boosted_trees": {"max_depth": [2, 3], "colsample_bytree": [0.3, 1.0]},
        "svr": {"C": [0.01 * spread, 0.1 * spread, spread], "epsilon": [0.01 * spread, 0.1 * spread, 0.5 * spread]},
        "tree": {"max_depth": [3, 5, 8]},
    }
    return grids.get(name, {})
