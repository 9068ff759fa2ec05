"""A job's named models as scikit-learn regressors."""

from difflib import get_close_matches
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import has_fit_parameter

from siftcast.core.arrays import Floats
from siftcast.core.errors import UsageError
from siftcast.core.spec.modelling import Model

Regressor = Any  # scikit-learn ships no types

BUILT_IN: dict[str, tuple[str, dict[str, Any]]] = {
    "linear": ("sklearn.linear_model.Ridge", {}),
    "tree": ("sklearn.tree.DecisionTreeRegressor", {"max_depth": 5}),
    "knn": ("sklearn.neighbors.KNeighborsRegressor", {"n_neighbors": 10}),
    "svr": ("siftcast.core.models.svr.LinearSupportVectors", {}),
    "boosted_trees": ("lightgbm.LGBMRegressor", {"num_leaves": 8, "min_child_samples": 10}),
}


def regressor(model: Model) -> Regressor:
    """The unfitted, seeded, one-thread regressor that ``model`` names. It does not scale its inputs."""
    path, defaults = BUILT_IN.get(model.name, (model.name, {}))
    kind = _regressor_class(path)
    try:
        estimator = kind()
    except TypeError:
        raise UsageError(f"model '{model.name}' must be given another model; name one that stands alone") from None
    accepted = list(estimator.get_params(deep=False))
    for key in model.settings:
        if key not in accepted:
            nearest = get_close_matches(key, accepted, n=1)
            cure = f"did you mean '{nearest[0]}'?" if nearest else f"its settings are {', '.join(accepted)}"
            raise UsageError(f"model '{model.name}' has no setting '{key}'; {cure}")
    steady = {key: value for key, value in {"random_state": 0, "n_jobs": 1}.items() if key in accepted}
    if kind.__module__.startswith("lightgbm."):
        # Left alone, LightGBM logs to standard output and picks its algorithm by timing both.
        steady |= {"verbose": -1, "force_col_wise": True}
    estimator.set_params(**(steady | defaults | model.settings))
    if model.settings:
        try:  # scikit-learn checks settings before data, and only a wrong setting is a TypeError too
            clone(estimator).fit(np.empty((0, 1)), np.empty(0))
        except Exception as error:
            if (isinstance(error, ValueError) and isinstance(error, TypeError)) or isinstance(error, UsageError):
                raise UsageError(f"model '{model.name}': {error}") from None
    return estimator


def fit(estimator: Regressor, x: Floats, y: Floats, weights: Floats | None = None) -> Regressor:
    """Fit in place, with row weights if the regressor takes them. Some settings prove wrong only now."""
    weighted = weights is not None and has_fit_parameter(estimator, "sample_weight")
    try:
        estimator.fit(x, y, **({"sample_weight": weights} if weighted else {}))
        estimator.predict(x[:1])  # only this finds, say, more neighbours than rows
    except MemoryError:
        raise
    except Exception as error:  # each library has its own error classes
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"{type(estimator).__name__} could not be fitted; check its settings: {cause}") from error
    return estimator


def _regressor_class(path: str) -> Any:
    module, _, name = path.rpartition(".")
    found = None
    # Importing a package's __main__ would run it.
    if all(part.isidentifier() and not part.startswith("__") for part in module.split(".")):
        try:
            found = getattr(import_module(module), name, None)
        except ImportError:
            raise UsageError(f"model '{path}': cannot import '{module}'; install it or mend the path") from None
    if not (isinstance(found, type) and issubclass(found, BaseEstimator) and issubclass(found, RegressorMixin)):
        raise UsageError(
            f"model '{path}' is not a scikit-learn regressor class; "
            f"use {', '.join(BUILT_IN)}, or a path such as sklearn.ensemble.ExtraTreesRegressor"
        )
    return found
