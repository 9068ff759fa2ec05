"""A backtest as one HTML file."""

import numpy as np
import pandas as pd

from siftcast.core.data.panel import Panel
from siftcast.core.planning.comparison import NAIVE, OURS, THEIRS, BacktestResult, records
from siftcast.monitor.charts import AMBER, BLUE, GREY, INK, Figure, Trace, band, figure, line
from siftcast.monitor.pages import standalone

_COLOURS = {OURS: BLUE, NAIVE: GREY, THEIRS: AMBER}
_PLOTTED, _LISTED = 4, 200  # series


def backtest_page(title: str, result: BacktestResult, panel: Panel) -> str:
    points, steps = result.points, result.by_step
    errors = result.by_series.pivot(index="series", columns="name", values="mae")
    series = result.by_series.query("name == @OURS").join(errors, on="series").nlargest(_LISTED, "mae")
    largest = points["actual"].abs().groupby(points["series"]).sum().nlargest(_PLOTTED).index
    return standalone(
        "backtest.html",
        title=title,
        verdict=result.verdict,
        origins=sorted(points["origin"].unique()),
        series_count=len(errors),
        models=records(result.models),
        totals=[] if result.by_total is None else records(result.by_total),
        series=records(series),
        step_errors=_by_step(steps, "mae", {"rangemode": "tozero"}),
        step_bias=_by_step(steps, "bias", {"tickformat": "+.1~%", "autorangeoptions": {"include": [-0.05, 0.05]}}),
        windows={name: _windows(result.forecasts[result.forecasts["series"] == name], panel) for name in largest},
    )


def _by_step(steps: pd.DataFrame, measure: str, axis: dict[str, object]) -> Figure:
    traces = [
        line(str(name), rows["step"], rows[measure], _COLOURS[str(name)])
        for name, rows in steps.groupby("name", sort=False)
    ]
    return figure(traces, x_title="Periods ahead", yaxis=axis, xaxis={"dtick": 1} if steps["step"].max() <= 14 else {})


def _windows(rows: pd.DataFrame, panel: Panel) -> Figure:
    """One series' forecasts from each origin, after a horizon or two of its history."""
    rows = rows.assign(time=rows["time"].dt.tz_localize(None))
    actual = rows.drop_duplicates("time").set_index("time")["actual"].sort_index()
    if (name := rows["series"].iloc[0]) in panel.ids:
        stop = int(panel.calendar.periods(pd.DatetimeIndex(actual.index[:1]))[0]) - panel.start
        columns = np.arange(max(stop - 2 * rows["step"].max(), 0), stop)
        actual = pd.concat(
            [pd.Series(panel.y[panel.ids.index(name), columns], panel.calendar.local(panel.start + columns)), actual]
        )
    traces: list[Trace] = []
    for place, (_, window) in enumerate(rows.groupby("origin")):
        drawn = [
            *band("80% interval", window["time"], window["q10"], window["q90"]),
            line(OURS, window["time"], window["forecast"]),
        ]
        drawn += [line(THEIRS, window["time"], window[THEIRS], AMBER)] if THEIRS in window else []
        traces += [{"legendgroup": each["name"]} | each | ({"showlegend": False} if place else {}) for each in drawn]
    return figure([*traces, line("actual", actual.index, actual, line={"color": INK, "width": 1.2})], height=240)
