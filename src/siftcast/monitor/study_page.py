"""A reduction study as one HTML file."""

import numpy as np
import pandas as pd
from statsmodels.tsa.seasonal import seasonal_decompose
from statsmodels.tsa.stattools import acf, levinson_durbin

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel
from siftcast.core.selection.study.result import StudyResult
from siftcast.core.selection.study.run import FULL_SET
from siftcast.monitor.charts import BLUE, GREY, INK, PALETTE, Figure, Trace, bars, figure, line
from siftcast.monitor.pages import standalone

_MAX_POINTS = 5_000
_MAX_LAGS = 240


def study_page(job: str, result: StudyResult, panel: Panel) -> str:
    """Of a fleet, the plots over time show the tested series that has the most values."""
    tested = np.flatnonzero(pd.Index(panel.ids).isin(result.forecasts["series"].unique()))
    shown = tested[(~np.isnan(panel.y[tested])).sum(axis=1).argmax()]
    known = np.flatnonzero(~np.isnan(panel.y[shown]))
    columns = np.arange(known[0], known[-1] + 1)[-_MAX_POINTS:]
    history = pd.Series(panel.y[shown, columns], panel.calendar.local(panel.start + columns))
    forecasts = result.forecasts[result.forecasts["series"] == panel.ids[shown]]
    colours = {FULL_SET: GREY} | {name: PALETTE[i % (len(PALETTE) - 1)] for i, name in enumerate(result.settings)}

    lags = min(_MAX_LAGS, len(history) // 3)
    varies = history.nunique() > 1
    correlations = acf(history, nlags=lags, missing="conservative") if varies else np.eye(1, lags + 1)[0]
    season = max((season for season in panel.calendar.seasons[:2] if 2 * season <= len(history)), default=None)
    return standalone(
        "study.html",
        job=job,
        result=result,
        rows=result.summary.to_dict("records"),
        dropped=result.dropped.to_dict("records"),
        series=panel.ids[shown],
        series_count=panel.size,
        season=season,
        curves=_curves(result.curves, colours),
        tests={testing: _tested(rows, colours, result.chosen) for testing, rows in forecasts.groupby("testing")},
        acf=_correlogram(correlations[1:], int(history.count())),
        pacf=_correlogram(levinson_durbin(correlations, lags, isacov=True)[2][1:], int(history.count())),
        parts=_parts(history, season),
    )


def _curves(curves: pd.DataFrame, colours: dict[str, str]) -> Figure:
    traces: list[Trace] = []
    for method, rows in curves.sort_values("size", ascending=False, kind="stable").groupby("method", sort=False):
        name, chosen = str(method), rows[rows["chosen"]]
        ring = {"size": 12, "symbol": "circle-open", "color": colours[name], "line": {"width": 2}}
        traces.append(line(name, rows["size"], rows["validation_rmse"], colours[name], mode="lines", legendgroup=name))
        traces.append(
            line(name, chosen["size"], chosen["validation_rmse"], legendgroup=name, showlegend=False, hoverinfo="skip")
            | {"mode": "markers", "marker": ring}
        )
    # A subset whose forecasts blow up would flatten every other curve.
    errors, worst_choice = curves["validation_rmse"], curves["validation_rmse"][curves["chosen"]].max()
    span = {"range": [0.9 * errors.min(), 2 * worst_choice]} if errors.max() > 2 * worst_choice else {}
    axes = {"xaxis": {"autorange": "reversed"}, "yaxis": span}
    return figure(traces, x_title="variables left", y_title="validation RMSE", height=340, showlegend=True, **axes)


def _tested(rows: pd.DataFrame, colours: dict[str, str], chosen: str) -> Figure:
    """The chosen subset and the full set are drawn at first; the legend brings in the others."""
    rows = rows.assign(time=rows["time"].dt.tz_localize(None))
    actual = rows[rows["subset"] == FULL_SET]
    traces = [line("actual", actual["time"], actual["actual"], INK)]
    for name, colour in colours.items():
        own = rows[rows["subset"] == name]
        visible = True if name in (FULL_SET, chosen) else "legendonly"
        traces.append(line(name, own["time"], own["forecast"], colour, visible=visible))
    return figure(traces, height=300)


def _correlogram(correlations: Floats, count: int) -> Figure:
    lags, limit = np.arange(1, len(correlations) + 1), 1.96 / count**0.5
    ends = [0, len(lags) + 1]
    limits = [line("95% limit", ends, [edge, edge], GREY, "dot", hoverinfo="skip") for edge in (-limit, limit)]
    return figure([bars("correlation", lags, correlations), *limits], x_title="lag", showlegend=False)


def _parts(history: pd.Series[float], season: int | None) -> list[Figure]:
    parts = {"observed": history.to_numpy()}
    if season:
        found = seasonal_decompose(history.interpolate().to_numpy(), period=season)
        parts |= {
            "trend": found.trend,
            "season": found.seasonal,
            "residual": np.where(history.isna(), np.nan, found.resid),
        }
    across = {"range": [history.index[0], history.index[-1]]}
    return [
        figure(
            [line(name, history.index, values, line={"color": BLUE, "width": 1})],
            y_title=name,
            height=150,
            xaxis=across,
            margin={"l": 70},
        )
        for name, values in parts.items()
    ]
