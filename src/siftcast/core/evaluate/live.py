"""Live accuracy: published forecasts against the actuals that came later, beside seasonal naive."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import carry_forward
from siftcast.core.evaluate.metrics import seasonal_scale

_SCALE_PERIODS = 120
_ROUNDING = 1e-6  # of the error scale: a constant series comes back from the models with its last digits changed


def with_baseline(table: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """A forecast table with seasonal naive's forecast and each series' error scale, so that it can be scored alone."""
    season = panel.calendar.seasonality
    first = max(0, int(panel.origins.min()) + 1 - max(_SCALE_PERIODS, 3 * season))
    y = panel.y[:, first:]
    newest = panel.width - 1 - np.isnan(panel.y[:, ::-1]).argmin(axis=1)
    last = np.nan_to_num(panel.y[np.arange(panel.size), newest])  # a launch has no value yet
    # A flat series has no changes to scale by, so its level stands in.
    scale = seasonal_scale(y, season)
    fallback = np.where(last == 0, 1, np.abs(last))
    scale = np.where(np.isnan(scale), fallback, scale)

    series = pd.Index(panel.ids).get_indexer(table["series"].cat.categories)[table["series"].cat.codes]
    codes, times = pd.factorize(table["time"])
    columns = panel.calendar.periods(pd.DatetimeIndex(times))[codes] - panel.start
    repeated = columns + (panel.origins[series] - columns) // season * season - first
    naive = np.where(repeated >= 0, carry_forward(y, season)[series, repeated.clip(0)], np.nan)
    return table.assign(naive=np.where(np.isnan(naive), last[series], naive), scale=scale[series])


def error_terms(rows: Mapping[str, Floats]) -> dict[str, Floats]:
    """What each scored forecast adds to the sums of live accuracy."""
    actual, scale = rows["actual"], rows["scale"]
    error, naive_error = np.abs(rows["q50"] - actual), np.abs(rows["naive"] - actual)
    rounding = _ROUNDING * scale
    error, naive_error = (np.where(each > rounding, each, 0) for each in (error, naive_error))
    return {
        "points": np.ones(len(actual)),
        "covered": ((rows["q10"] - rounding <= actual) & (actual <= rows["q90"] + rounding)).astype(float),
        "absolute_error": error,
        "naive_absolute_error": naive_error,
        "scaled_error": error / scale,
        "naive_scaled_error": naive_error / scale,
        "scaled_bias": (rows["forecast"] - actual) / scale,
        "absolute_actual": np.abs(actual),
    }
