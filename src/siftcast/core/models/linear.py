"""A pooled, robust ridge regression for each group of neighbouring steps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from siftcast.core.arrays import Floats, as_array
from siftcast.core.features.clock import CalendarField
from siftcast.core.features.rows import Rows
from siftcast.core.features.variable import Variable
from siftcast.core.models import estimators
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.ridge import Inputs, robust_ridge, with_intercept
from siftcast.core.models.training import Training, error_weights, step_groups

ROWS = 8_000  # for each group of steps


class Linear(Forecaster):
    defaults: ClassVar[dict[str, Any]] = {"alpha": 1.0}  # times the penalty that the errors and the columns call for

    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        """A calendar field that wraps round means nothing to a line; its Fourier terms stand in for it."""
        columns = [v for v in super().reads(variables) if not isinstance(v, CalendarField) or v.field == "year"]
        return sorted(columns, key=lambda column: not column.at_origin)

    def check_settings(self) -> None:
        super().check_settings()
        estimators.regressor(self.model)

    def fit(self, training: Training) -> None:
        rng, count = np.random.default_rng(1), int(ROWS * training.effort)
        series, origins, weights = training.origins(count, rng)
        rows = Rows.ahead(training.stats, series, origins)
        weights = weights * error_weights(rows)
        self.scale = Inputs.of(training.long(3000)[0].matrix(self.inputs), self.inputs)
        window = self._window(rows)
        self.groups = step_groups(training.steps)
        self.coefficients = np.zeros((self.groups[-1] + 1, 1 + len(self.inputs)), np.float32)
        for group in range(len(self.coefficients)):
            steps = 1 + np.flatnonzero(self.groups == group)
            each = int(np.clip(count // len(series), 1, len(steps)))
            picks = (rng.integers(len(steps), size=(len(series), 1)) + np.arange(each) * len(steps) // each) % len(
                steps
            )
            ahead = replace(rows, steps=steps[picks])
            y = ahead.actual().ravel()
            share = weights.repeat(each) * ~np.isnan(y)
            if not share.any():  # the history is shorter than this step
                self.coefficients[group] = self.coefficients[group - 1]
                continue
            x = np.vstack([window.T.repeat(each, axis=1), self._ahead(ahead).T]).T
            # Neighbouring origins share most of their future, so they are worth less than their number.
            shared = 1 + training.steps * len(series) / training.size
            overlap = each * np.sqrt(shared)
            penalty = self.settings["alpha"] * x.shape[1] * overlap
            self.coefficients[group] = robust_ridge(x, np.nan_to_num(y), share, penalty)

    def predict(self, rows: Rows) -> Floats:
        window = self._window(rows)
        coefficients = self.coefficients[self.groups[rows.steps[0] - 1]]
        on_window, on_step = np.split(coefficients, [window.shape[1]], axis=1)
        ahead = self._ahead(rows).reshape(*rows.shape, on_step.shape[1])
        return as_array(window @ on_window.T + np.einsum("rsv,sv->rs", ahead, on_step))

    def _window(self, rows: Rows) -> Floats:
        fixed = [column for column in self.inputs if column.at_origin]
        return with_intercept(self.scale.take(slice(len(fixed)))(rows.at_origin(fixed)))

    def _ahead(self, rows: Rows) -> Floats:
        moving = [column for column in self.inputs if not column.at_origin]
        return self.scale.take(slice(len(self.inputs) - len(moving), None))(rows.matrix(moving))
