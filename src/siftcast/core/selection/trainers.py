"""Fitted models that can score their columns: any regressor through eli5, and the common ones by shorter ways."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.base import clone

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.models.estimators import Regressor, fit
from siftcast.core.selection.copies import Copies
from siftcast.core.selection.importance import REPEATS, Predict, permutation_importance

_SHORTLIST = 150


class Trained(Protocol):
    """Inputs are standard scores, of the columns that the model was fitted on."""

    @property
    def predict(self) -> Predict: ...

    def importance(self, x: Floats, y: Floats, copies: Copies) -> Floats:
        """The rise in mean squared error when each column's part is shuffled."""


@dataclass(frozen=True)
class General:
    predict: Predict
    used: Mask  # shuffling any other column changes nothing

    def importance(self, x: Floats, y: Floats, copies: Copies) -> Floats:
        felt = np.union1d(np.flatnonzero(self.used), copies.leader[self.used])
        rises = np.zeros(x.shape[1])
        rises[felt] = permutation_importance(
            lambda parts: self.predict(copies.join(parts)), copies.split(x), y, groups=felt[:, None].tolist()
        )
        return rises


@dataclass(frozen=True)
class Line:
    coefficients: Floats
    intercept: float

    def predict(self, x: Floats) -> Floats:
        return np.asarray(x @ self.coefficients + self.intercept)

    def importance(self, x: Floats, y: Floats, copies: Copies) -> Floats:
        """The exact mean over all shuffles: 2 w² var(x) + 2 w cov(x, residual)."""
        parts, weights = copies.split(x - x.mean(axis=0)), copies.on_parts(self.coefficients)
        variance, covariance = np.einsum("ij,ij->j", parts, parts), (y - self.predict(x)) @ parts
        return as_array(2 * weights * (weights * variance + covariance) / len(y))


class Neighbours:
    """The mean target of the nearest rows, by Euclidean distance."""

    def __init__(self, x: Floats, y: Floats, count: int) -> None:
        self.x, self.y, self.count = x.astype(np.float32), y, min(count, len(y))
        self.half_norms = (self.x**2).sum(axis=1) / 2

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self.y[_least(self._distances(x), self.count)].mean(axis=1))

    def importance(self, x: Floats, y: Floats, copies: Copies) -> Floats:
        """A shuffle adds one outer product to the distances, and among many columns it reorders only near rows."""
        distances = self._distances(x)
        near = _least(distances, min(max(_SHORTLIST, 3 * self.count, 4 * len(self.y) // x.shape[1]), len(self.y)))
        distances, targets = np.take_along_axis(distances, near, axis=1), self.y[near]
        parts, pulls = copies.split(x).astype(np.float32).T, copies.on_parts(self.x).T.copy()

        def error(distances: Floats) -> float:
            predicted = np.take_along_axis(targets, _least(distances, self.count), axis=1).mean(axis=1)
            return float(np.mean((predicted - y) ** 2))

        random = np.random.RandomState(0)  # draws the shuffles that eli5 would
        errors = [
            [
                error(distances - (random.permutation(part) - part)[:, None] * pull[near])
                for part, pull in zip(parts, pulls, strict=True)
            ]
            for _ in range(REPEATS)
        ]
        return as_array(np.mean(errors, axis=0) - error(distances))

    def _distances(self, x: Floats) -> Floats:
        """[rows, training rows]: half the squared distance, less a constant for each row."""
        return as_array(self.half_norms - x.astype(np.float32) @ self.x.T)


def _least(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count - 1, axis=1)[:, :count]


def trainer(estimator: Regressor, x: Floats, y: Floats) -> Callable[[Mask], Trained]:
    """A function that fits the estimator on any subset of the columns of ``x``."""
    kind, settings = type(estimator), estimator.get_params()
    # By name, so as to import no library that is not in use, and to take no subclass for its parent.
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    if name in ("sklearn.Ridge", "sklearn.LinearRegression") and settings["fit_intercept"] and not settings["positive"]:
        return _ridge_trainer(x, y, settings.get("alpha", 0))
    if name == "sklearn.KNeighborsRegressor":
        plain = (settings["weights"], settings["metric"], settings["p"]) == ("uniform", "minkowski", 2)
        if plain and settings["metric_params"] is None:
            return lambda subset: Neighbours(x[:, subset], y, settings["n_neighbors"])

    def train(subset: Mask) -> Trained:
        model = fit(clone(estimator), x[:, subset], y)
        if name == "siftcast.LinearSupportVectors":
            return Line(model.coef_, model.intercept_)
        if name == "lightgbm.LGBMRegressor":
            return General(lambda x: model.booster_.predict(x, num_threads=1), model.booster_.feature_importance() > 0)
        return General(lambda x: np.ravel(model.predict(x)), np.ones(subset.sum(), dtype=bool))

    return train


def _ridge_trainer(x: Floats, y: Floats, alpha: float) -> Callable[[Mask], Trained]:
    """One Gram matrix serves every subset."""
    centre, level = x.mean(axis=0), y.mean()
    x = x - centre
    gram, moment = x.T @ x, (y - level) @ x
    gram[np.diag_indices_from(gram)] += max(alpha, 1e-9 * len(y))  # exact copies leave it singular

    def train(subset: Mask) -> Trained:
        coefficients = np.linalg.solve(gram[subset][:, subset], moment[subset])
        return Line(coefficients, float(level - centre[subset] @ coefficients))

    return train
