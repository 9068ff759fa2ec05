"""Chronos-2, a pretrained model, through its makers' library. Nothing here is imported unless a job names it."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, cast

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.distribution import KNOTS
from siftcast.core.errors import UsageError
from siftcast.core.features.regressors import Known, OfColumn, Past
from siftcast.core.features.rows import Rows
from siftcast.core.features.variable import Variable
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.training import Training

LONGEST_CONTEXT, SHORTEST_CONTEXT = 2_048, 256  # periods; the budget shortens the context before it leaves series out
BACKTEST_VALUES = 12_000  # a backtest reads this many, or a quarter of what the forecast reads
MOST_REGRESSORS = 6
LEVELS = [min(max(level, 0.01), 0.99) for level in KNOTS]  # it was trained on none beyond these


@cache
def _pipeline(weights: str) -> Any:
    import torch
    from chronos import BaseChronosPipeline

    torch.set_num_threads(1)
    return BaseChronosPipeline.from_pretrained(weights, device_map="cpu")


class Chronos2(Forecaster):
    """Rows beyond its budget get NaN, and the blend does without it there."""

    pooled = False
    budgeted = True
    defaults: ClassVar[dict[str, Any]] = {"weights": "amazon/chronos-2", "budget": 2_000_000}

    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        plain = [v for v in variables if isinstance(v, OfColumn) and v in (Known(v.column), Past(v.column, 1))]
        return list(plain[:MOST_REGRESSORS])

    def check_settings(self) -> None:
        super().check_settings()
        if not (isinstance(self.settings["budget"], int) and self.settings["budget"] > 0):
            raise UsageError(
                "model 'chronos2': budget is the number of values that a forecast may read, such as 500000"
            )

    def fit(self, training: Training) -> None:
        panel = training.stats.panel
        self.series_count = training.series_count or panel.size
        each = cast(int, self.settings["budget"]) / self.series_count / (1 + len(self.inputs))
        self.context = min(int(np.clip(each - panel.steps, SHORTEST_CONTEXT, LONGEST_CONTEXT)), panel.width)
        self.share = min(each / (self.context + panel.steps), 1)
        try:
            _pipeline(str(self.settings["weights"]))
        except ImportError:
            self.share, self.note = 0, "chronos2 was left out, as it is not installed. Install siftcast[chronos]."
        except Exception as error:  # the hub's client, and the reader of weights, have error classes of their own
            cause = f"its weights could not be loaded ({type(error).__name__})"
            self.share, self.note = 0, f"chronos2 was left out, as {cause}. Check the network or its `weights` setting."
        if 0 < self.share < 1:
            self.note = f"chronos2's budget covers about {self.share:.0%} of the series; the rest do without it."

    def predict(self, rows: Rows) -> Floats:
        forecast = np.full((*rows.shape, len(KNOTS)), np.nan)
        chosen = self._within_budget(rows)
        if len(chosen):
            part = rows.take(chosen)
            quantiles, _ = _pipeline(str(self.settings["weights"])).predict_quantiles(
                self._contexts(part), prediction_length=rows.shape[1], quantile_levels=LEVELS, batch_size=32
            )
            forecast[chosen] = np.sort([each[0].numpy() for each in quantiles], axis=-1)
        return forecast

    def _within_budget(self, rows: Rows) -> Ints:
        """Series are picked by their names, so that the choice does not depend on how the fleet is partitioned."""
        panel, series = rows.stats.panel, rows.series[:, 0]
        picked = np.array([zlib.crc32(name.encode()) < self.share * 2**32 for name in panel.ids])
        chosen = np.flatnonzero(picked[series] & (rows.origins[:, 0] >= rows.stats.first[series]))
        if (rows.origins[:, 0] == panel.origins[series]).all():
            return chosen
        cost = (self.context + panel.steps) * (1 + len(self.inputs))
        count = min(max(BACKTEST_VALUES // cost, int(self.share * self.series_count / 4), 2), len(chosen))
        return chosen[np.linspace(0, len(chosen) - 1, count).astype(int)]

    def _contexts(self, rows: Rows) -> list[dict[str, Any]]:
        columns = rows.origins + np.arange(1 - self.context, 1)
        y = rows.relative(rows.read(rows.stats.panel.y, columns)).astype(np.float32)
        regressors = [v for v in self.inputs if isinstance(v, OfColumn)]
        past = {v.column: v.read(rows, columns) for v in regressors}
        ahead = {v.column: v.read(rows, rows.targets) for v in regressors if isinstance(v, Known)}
        return [
            {
                "target": y[i, first:],
                "past_covariates": {name: values[i, first:] for name, values in past.items()},
                "future_covariates": {name: values[i] for name, values in ahead.items()},
            }
            for i, first in enumerate((~np.isnan(y)).argmax(axis=1))
        ]
