"""Boosted trees that correct a linear forecast. The line carries trends, which trees alone cannot leave."""

from collections.abc import Sequence
from typing import Any, ClassVar

import lightgbm
import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.errors import UsageError
from siftcast.core.features.clock import Step
from siftcast.core.features.rows import Rows
from siftcast.core.features.target import Lag
from siftcast.core.features.variable import Variable
from siftcast.core.models import estimators
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.ridge import LIMIT, Inputs, robust_ridge, with_intercept
from siftcast.core.models.training import Training

ROWS = 16_000
MOST_LAGS = 8  # each column slows the trees, and the linear model reads them all
HUBER = 1.0  # mean absolute errors, beyond which an error pulls no harder


class BoostedTrees(Forecaster):
    defaults: ClassVar[dict[str, Any]] = {  # by the names of LightGBM's regressor
        "learning_rate": 0.13,
        "min_child_samples": 40,
        "colsample_bytree": 0.5,
        "reg_lambda": 20,
        "max_bin": 63,
        "subsample_for_bin": 5000,
    }

    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        """A recipe lists its variables from the most important down."""
        spare = set([v for v in variables if isinstance(v, Lag)][MOST_LAGS:])
        return [*super().reads([v for v in variables if v not in spare]), Step()]

    def check_settings(self) -> None:
        estimators.regressor(self.model)

    def fit(self, training: Training) -> None:
        rows, y, weights = training.long(int(training.effort * min(ROWS, 4 * training.size + 500)))
        x, origins = rows.matrix(self.inputs), min(len(y), training.size)
        self.straight = [i for i, column in enumerate(self.inputs) if column.extrapolates]
        self.scale = Inputs.of(x[:, self.straight], [self.inputs[i] for i in self.straight])
        terms = self._terms(x)
        self.line = robust_ridge(terms, y, weights, 10 * terms.shape[1] * np.sqrt(1 + len(y) / origins))
        base = terms @ self.line
        residual = y.clip(-LIMIT, LIMIT) - base
        self.unit = float(np.average(np.abs(residual), weights=weights)) + 1e-9
        settings = {
            "objective": "huber",
            "alpha": HUBER,
            "n_estimators": int(np.clip(1.1 * np.sqrt(origins), 5, 400)),
            "num_leaves": int(np.clip(np.sqrt(origins) / 4, 3, 63)),
        }
        repeatable = {"force_col_wise": True, "deterministic": True, "n_jobs": 1, "verbosity": -1}
        data = lightgbm.Dataset(np.column_stack([x, base]), residual / self.unit, weight=weights / weights.mean())
        try:
            self.booster = lightgbm.train(settings | self.settings | repeatable, data)
        except lightgbm.basic.LightGBMError as error:
            raise UsageError(f"boosted_trees could not be fitted; check its settings: {error}".strip()) from None

    def predict(self, rows: Rows) -> Floats:
        x = rows.matrix(self.inputs)
        base = self._terms(x) @ self.line
        correction = np.asarray(self.booster.predict(np.column_stack([x, base]), num_threads=1))
        return np.asarray(base + self.unit * correction).reshape(rows.shape)

    def _terms(self, x: Floats) -> Floats:
        """Each column, and its product with the step, which is the last."""
        scaled = self.scale(x[:, self.straight])
        return with_intercept(np.column_stack([scaled, scaled[:, :-1] * scaled[:, -1:] / 2]))
