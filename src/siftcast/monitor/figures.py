"""The charts of a job's page and of a series' page, from the rows that the store reports."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from siftcast.monitor.actuals import Actual
from siftcast.monitor.charts import AMBER, BLUE, GREEN, GREY, INK, PALETTE, RED, Figure, Trace, band, bars, figure, line
from siftcast.monitor.clock import TimeFormat
from siftcast.monitor.wording import moment, names, span, words
from siftcast.store.reports import Record

INTERVAL = 0.8  # the share of actuals that should lie between q10 and q90
_PALE = "#86a9d6"
_LANES = {"failed": RED, "rejected": RED, "running": GREY, "no_new_data": GREY, "search": BLUE, "published": GREEN}
_ERROR_AXIS = {"rangemode": "tozero", "hoverformat": ".2f"}
_VALUE_AXIS = {"hoverformat": ",.5~r", "separatethousands": True, "exponentformat": "B"}
_BIAS_AXIS = {"hoverformat": "+.2f", "autorangeoptions": {"include": [-0.5, 0.5]}}  # so that a small bias looks small
_COVERAGE_AXIS = {"range": [0, 1.04], "tickformat": ".0%", "dtick": 0.2}


def timeline(runs: Sequence[Record], clock: TimeFormat) -> Figure:
    """A lane for each outcome, so that a gap or a streak shows at once."""
    traces = []
    for lane, colour in _LANES.items():
        if shown := [run for run in runs if lane == run.status or (lane == "search" and run.search_reason)]:
            text = [_run_text(run, clock) for run in shown]
            x, y = [clock(run.as_of) for run in shown], [words(lane)] * len(shown)
            marker = {"color": colour, "size": 9 if len(shown) < 60 else 6}
            traces.append(line(lane, x, y, mode="markers", marker=marker, text=text, hoverinfo="text"))
    lanes = {"type": "category", "range": [-0.6, len(traces) - 0.4]}
    layout: dict[str, Any] = {"showlegend": False, "hovermode": "closest", "yaxis": lanes}
    return figure(traces, x_title=clock.axis_title, height=84 + 26 * len(traces), **layout)


def errors(x: Sequence[Any], scores: Sequence[dict[str, Any]], **layout: Any) -> Figure:
    traces = [
        line("Naive", x, [score["naive_mase"] for score in scores], GREY, legendrank=2),
        line("Live", x, [score["mase"] for score in scores], legendrank=1),
    ]
    if any(promised := [score["promised_mase"] for score in scores]):
        traces.append(line("Backtest", x, promised, INK, "dot", legendrank=3))
    return figure(traces, y_title="MASE", yaxis=_ERROR_AXIS, **layout)


def coverage(x: Sequence[Any], scores: Sequence[dict[str, Any]], **layout: Any) -> Figure:
    traces = [
        line("Covered", x, [score["coverage"] for score in scores]),
        line("Aim", x, [INTERVAL] * len(x), INK, "dot"),
    ]
    return figure(traces, yaxis=_COVERAGE_AXIS, **layout)


def bias(x: Sequence[Any], scores: Sequence[dict[str, Any]], **layout: Any) -> Figure:
    trace = bars("Scaled bias", x, [score["bias"] for score in scores], _PALE)
    return figure([trace], showlegend=True, yaxis=_BIAS_AXIS, **layout)


def drift(signals: Sequence[Record], searches: Sequence[Record], clock: TimeFormat) -> Figure:
    """Each signal as a multiple of its threshold, so that one line serves them all."""
    scored = [row for row in signals if row.threshold and row.statistic is not None]
    traces = []
    for place, name in enumerate(dict.fromkeys(row.name for row in scored)):
        rows = [row for row in scored if row.name == name]
        x, y = [clock(row.as_of) for row in rows], [row.statistic / row.threshold for row in rows]
        traces.append(line(words(name).capitalize(), x, y, PALETTE[place % len(PALETTE)]))
    times = sorted({row.as_of for row in signals})
    traces.append(line("Threshold", map(clock, times), [1] * len(times), RED, "dot", hoverinfo="skip"))
    starts = [clock(search.as_of) for search in searches if search.as_of >= times[0]]
    upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "name": "Search"}
    shapes = [
        upright | {"x0": x, "x1": x, "line": {"color": "#d5dae1", "width": 5}, "showlegend": place == 0}
        for place, x in enumerate(starts)
    ]
    return figure(traces, x_title=clock.axis_title, y_title="Times the threshold", yaxis=_ERROR_AXIS, shapes=shapes)


def importance(candidates: Sequence[Record], most: int) -> Figure:
    """The largest importances. Near copies are scored together, so those with equal scores share a bar."""
    groups = [list(rows) for _, rows in groupby(candidates, lambda row: row.importance)][:most]
    labels = [rows[0].feature + (f" +{len(rows) - 1}" if len(rows) > 1 else "") for rows in groups]
    members = [names([row.feature for row in rows], 5) for rows in groups]
    hover = {"hovertext": members, "hoverinfo": "x+text"}
    trace = bars("Importance", [rows[0].importance for rows in groups], labels, _PALE, orientation="h") | hover
    axes: dict[str, Any] = {
        "xaxis": {"showgrid": True, "hoverformat": ".3g"},
        "yaxis": {"type": "category", "autorange": "reversed", "showgrid": False, "dtick": 1},
    }
    return figure([trace], height=40 + 22 * len(labels), hovermode="closest", bargap=0.35, **axes)


def turnover(
    changes: Sequence[Record], kept: dict[int, set[str]], variables: Sequence[str], clock: TimeFormat
) -> Figure:
    """A row for each variable and a column for each recipe in turn."""
    sets = [kept[change.recipe_id] for change in changes]
    cells = [
        (column, name, name in sets[max(column - 1, 0)], name in now)
        for column, now in enumerate(sets)
        for name in variables
    ]
    kinds = (
        ("Kept", (True, True), "square", "#b9c6d8"),
        ("Entered", (False, True), "cross", GREEN),
        ("Left", (True, False), "x", AMBER),
    )
    traces: list[Trace] = []
    for label, move, symbol, colour in kinds:
        x, y = ([cell[axis] for cell in cells if cell[2:] == move] for axis in (0, 1))
        marker = {"symbol": symbol, "color": colour, "size": 11}
        traces.append(line(label, x, y, mode="markers", marker=marker, hoverinfo="y+name"))
    axes: dict[str, Any] = {
        "xaxis": {
            "tickvals": range(len(changes)),
            "ticktext": [moment(clock(change.as_of)) for change in changes],
            "range": [-0.5, len(changes) - 0.5],
            "zeroline": False,
        },
        "yaxis": {"type": "category", "categoryarray": variables, "range": [len(variables) - 0.4, -0.6], "dtick": 1},
    }
    return figure(traces, height=110 + 18 * len(variables), hovermode="closest", **axes)


def fan(
    history: Sequence[Actual],
    anomalies: Sequence[Record],
    forecasts: Sequence[Record],
    clock: TimeFormat,
    height: int = 340,
    **layout: Any,
) -> Figure:
    x = [clock(row.moment) for row in forecasts]
    traces = _actuals(history, anomalies, clock)
    if forecasts:
        for low, high in (("q05", "q95"), ("q10", "q90"), ("q25", "q75")):
            traces += _interval(x, [getattr(row, low) for row in forecasts], [getattr(row, high) for row in forecasts])
        traces.append(line("Forecast", x, [row.forecast for row in forecasts]))
    return figure(traces, x_title=clock.axis_title, height=height, yaxis=_VALUE_AXIS, **layout)


def past_forecasts(
    history: Sequence[Actual], anomalies: Sequence[Record], forecasts: Sequence[Sequence[Record]], clock: TimeFormat
) -> Figure:
    traces = [
        line("Past forecasts", [clock(row.moment) for row in rows], [row.forecast for row in rows], opacity=0.55)
        | {"legendgroup": "past", "showlegend": place == 0, "mode": "lines" if len(rows) > 1 else "markers"}
        for place, rows in enumerate(forecasts)
    ]
    traces += [trace | {"legendrank": 1} for trace in _actuals(history, anomalies, clock)]
    return figure(traces, x_title=clock.axis_title, height=300, hovermode="closest", yaxis=_VALUE_AXIS)


def whole_history(history: Sequence[Actual], anomalies: Sequence[Record], clock: TimeFormat) -> Figure:
    return figure(_actuals(history, anomalies, clock), x_title=clock.axis_title, height=220, yaxis=_VALUE_AXIS)


def _interval(x: Sequence[datetime], low: Sequence[float], high: Sequence[float]) -> list[Trace]:
    if len(x) > 1:
        return [trace | {"showlegend": False} for trace in band("", x, low, high)]
    # An area needs two points, so a lone one gets a bar.
    stroke = {"mode": "lines", "line": {"color": BLUE, "width": 10}, "opacity": 0.2}
    return [line("", [*x, *x], [*low, *high], showlegend=False, hoverinfo="skip") | stroke]


def _actuals(history: Sequence[Actual], anomalies: Sequence[Record], clock: TimeFormat) -> list[Trace]:
    values = [row.value for row in history]
    trace = line("Actual", [clock(row.moment) for row in history], values, INK)
    trace["line"]["width"] = 1.3
    # A value between two gaps has no line, and would not show without a marker.
    padded = [None, *values, None]
    alone = [before is None and after is None for before, after in zip(padded, padded[2:], strict=False)]
    if trace["mode"] == "lines" and any(alone):
        trace |= {"mode": "lines+markers", "marker": {"color": INK, "opacity": 1, "size": [5 * one for one in alone]}}
    if not (shown := [row for row in anomalies if history and row.moment >= history[0].moment]):
        return [trace]
    ring = {"symbol": "circle-open", "color": RED, "size": 12, "line": {"width": 2}}
    x, y = [clock(row.moment) for row in shown], [row.actual for row in shown]
    return [trace, line("Anomaly", x, y, mode="markers", marker=ring)]


def _run_text(run: Record, clock: TimeFormat) -> str:
    took = f", {span(run.finished_at - run.started_at)}" if run.finished_at else ""
    return f"Run {run.run_id}, {clock.text(run.as_of)}{took}"
