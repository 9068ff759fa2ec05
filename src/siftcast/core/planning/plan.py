"""From the models' distribution to all that is published: overrides applied, extra quantiles and totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats
from siftcast.core.data.distribution import COLUMNS, Distribution
from siftcast.core.data.history import History
from siftcast.core.data.keys import with_id_columns
from siftcast.core.data.panel import Panel
from siftcast.core.data.table import forecast_cells
from siftcast.core.planning.overrides import Override, apply_overrides
from siftcast.core.planning.quantiles import quantile_columns
from siftcast.core.spec.job import Task

MODEL_COLUMNS = ("forecast", "q10", "q50", "q90")  # what is kept of the model's own forecast, to judge drift on


@dataclass(frozen=True)
class Plan:
    forecasts: pd.DataFrame  # the forecast columns, and the extra quantiles
    overridden: pd.DataFrame  # under the forecasts' index: the model's own MODEL_COLUMNS, and ``why``
    totals: pd.DataFrame | None
    overrides: Sequence[Override]
    known: dict[str, Floats]  # for each forecast, the value of each known-ahead column that it was made with
    notes: tuple[str, ...]

    def table(self, id_columns: Sequence[str]) -> pd.DataFrame:
        """The forecasts as users get them."""
        table = self.forecasts
        if self.overrides:
            own = self.overridden["forecast"].reindex(table.index)
            table = table.assign(model_forecast=own.fillna(table["forecast"]))
        return with_id_columns(table, id_columns)


def make_plan(
    panel: Panel, model: Distribution, task: Task, overrides: Sequence[Override] = (), history: History | None = None
) -> Plan:
    """Totals are made if there is a ``history`` for them to take actuals from."""
    labels, series, steps = forecast_cells(panel, task.horizon)
    applied = apply_overrides(panel, model, overrides)
    reasons = applied.reasons[series * panel.steps + steps]
    rows = np.flatnonzero(~reasons.isna())

    def columns(distribution: Distribution, names: Sequence[str], chosen: slice | np.ndarray) -> dict[str, np.ndarray]:
        levels = quantile_columns(task.quantiles)
        return {
            name: (distribution.quantiles([levels[name]])[..., 0] if name in levels else distribution.mean)[
                series[chosen], steps[chosen]
            ].astype(np.float64)
            for name in names
        }

    names = list(dict.fromkeys([*COLUMNS, *quantile_columns(task.quantiles)]))
    forecasts = labels.assign(**columns(applied.distribution, names, slice(None)))
    own = columns(model, MODEL_COLUMNS, rows) if len(rows) else dict.fromkeys(MODEL_COLUMNS, np.zeros(0))
    overridden = pd.DataFrame(own | {"why": reasons[rows]}, rows)
    known = {name: values[series, panel.origins[series] + 1 + steps] for name, values in panel.known.items()}
    if history is None:
        return Plan(forecasts, overridden, None, overrides, known, applied.notes)

    from siftcast.core.planning.totals import total_table  # spares other jobs the import of scipy

    totals, estimated = total_table(panel, applied.distribution, history, task)
    note = f"Totals under way count an estimate for each missing value ({estimated:,})."
    return Plan(forecasts, overridden, totals, overrides, known, (*applied.notes, *[note] * bool(estimated)))
