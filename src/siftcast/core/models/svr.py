"""Support vector regression with a linear kernel, at a cost that is linear in the rows."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from siftcast.core.arrays import Floats
from siftcast.core.errors import UsageError

_MAX_ITERATIONS = 1000
_TOLERANCE = 1e-3  # of the target's deviation


class LinearSupportVectors(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The model of ``SVR(kernel="linear")``, solved by ADMM on one inverted Gram matrix.

    The coordinate solvers of libsvm and liblinear crawl on columns as correlated as lags are.
    """

    def __init__(self, *, C: float = 1.0, epsilon: float = 0.1) -> None:
        self.C = C
        self.epsilon = epsilon

    def fit(self, X: Any, y: Any) -> Self:
        for name, value in self.get_params().items():
            if not (isinstance(value, Real) and (float(value) > 0 or (name == "epsilon" and float(value) == 0))):
                raise UsageError(f"The '{name}' parameter must be a positive number, not {value!r}.")
        x, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        centre = x.mean(axis=0)
        x = x - centre
        spread = float(y.std()) or 1.0
        reach = spread / 4  # how far one iteration may pull a residual towards the tube
        inverse = np.linalg.inv(x.T @ x + reach / self.C * np.eye(x.shape[1]))
        residual, dual = np.zeros(len(y)), np.zeros(len(y))
        for _ in range(_MAX_ITERATIONS):
            aim = y - residual + dual
            self.coef_, level = inverse @ (aim @ x), aim.mean()
            miss = y - x @ self.coef_ - level + dual
            pull = np.sign(miss) * np.clip(np.abs(miss) - self.epsilon, 0, reach)
            dual_change = np.linalg.norm(pull - dual)
            residual_change = np.linalg.norm(miss - pull - residual)
            change = np.hypot(dual_change, residual_change)
            residual, dual = miss - pull, pull
            if change < _TOLERANCE * reach * np.sqrt(len(y)):
                break
        self.intercept_ = level - centre @ self.coef_
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_ + self.intercept_)
