"""The parts of a job's and a series' pages that planners read: totals, overrides and the explanation."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from siftcast.core.errors import SiftcastError
from siftcast.monitor.charts import AMBER, BLUE, GREEN, GREY, INK, RED, band, bars, figure, line
from siftcast.monitor.clock import TimeFormat
from siftcast.store import reports, reports_plans
from siftcast.store.reports import Connection, Record

EXPLAINED_UNASKED = 200  # series; a larger job takes seconds to fit, so its pages wait to be asked
_TOTALS, _RUNS, _REASONS = 100, 200, 20
_MOST_BARS = 100  # steps; beyond them the parts are drawn as lines
_COLOURS = (GREY, "#86a9d6", AMBER, GREEN, "#7a55a8", "#1d8a99", BLUE, "#b5657f", "#8a7a3c")


def job_plans(connection: Connection, job: Record, published: Record) -> dict[str, Any]:
    steps = reports_plans.job_steps(connection, published.run_id, job.horizon)
    steps = [row for row in steps if (row.level, row.span) == ("job", "1")]
    x = [_wall(row.first_time) for row in steps]
    traces = [*band("80% interval", x, [row.q10 for row in steps], [row.q90 for row in steps])]
    traces.append(line("All series", x, [row.forecast for row in steps]))
    totals = reports_plans.longer_totals(connection, published.run_id, _TOTALS + 1)
    return {
        "fan": figure(traces, height=240, yaxis={"hoverformat": ",.5~r"}) if len(steps) > 1 else None,
        "totals": _dated(totals[:_TOTALS] or steps[:1], job),
        "more": len(totals) > _TOTALS,
        "in_force": reports_plans.overrides_in_force(connection, published.run_id),
        **_override_errors(connection, job, published),
    }


def series_plans(connection: Connection, job: Record, series: Record, run: Record, asked: bool) -> dict[str, Any]:
    """``run`` is the newest published one, which has forecasts of the series."""
    totals = _dated(reports_plans.longer_totals(connection, run.run_id, _TOTALS, series.name), job)
    context: dict[str, Any] = {"totals": totals, "explained": None, "failure": ""}
    if asked or run.forecast_series <= EXPLAINED_UNASKED:
        try:
            context["explained"] = _explained(connection, job, series)
        except SiftcastError as error:
            context["failure"] = str(error)
    return context


def _explained(connection: Connection, job: Record, series: Record) -> dict[str, Any]:
    from siftcast.monitor.explanations import explain_series  # loads the engine, which no other page needs

    found = explain_series(connection, job, series)
    parts, x = found.parts, found.parts.index.tz_localize(None).to_pydatetime()  # type: ignore[attr-defined]
    level, others = parts.iloc[0, 0], parts.iloc[:, 1:]
    others = others.loc[:, others.any()]  # few of the kept calendar rules fall in any one forecast
    draw = bars if len(x) <= _MOST_BARS else line
    traces = [
        draw(name, x, others[name], RED if name == "override" else _COLOURS[place % len(_COLOURS)])
        for place, name in enumerate(others.columns)
    ]
    traces.append(line("forecast less level", x, others.sum(axis=1), INK))
    return {
        "level": level,
        "chart": figure(
            traces, height=300, barmode="relative", y_title="Added to the level", yaxis={"hoverformat": "+,.4~r"}
        ),
        "sums": parts[[parts.columns[0], *others]].sum().to_dict(),
        "reasons": found.reasons,
        "previous_run_id": found.previous_run_id,
        "shared": len(found.changes),
        "changes": {name: moves.sum() for name, moves in found.changes.items() if moves.any()},
    }


def _override_errors(connection: Connection, job: Record, published: Record) -> dict[str, Any]:
    runs = [run.run_id for run in reports.runs(connection, job.job_id, _RUNS, "published") if run.job_id == job.job_id]
    rows = reports_plans.override_errors(connection, published, runs, job.zero_gaps)
    points = sum(row.points for row in rows)
    overall = {
        name: sum(getattr(row, name) * row.points for row in rows) / (points or 1) for name in ("error", "model_error")
    }
    return {"reasons": rows[:_REASONS], "overall": overall | {"points": points}}


def _dated(rows: Sequence[Record], job: Record) -> list[dict[str, Any]]:
    length = 10 if TimeFormat.of_data(job).dates_only else 16
    return [
        row._asdict()
        | {name: _wall(getattr(row, name)).isoformat(" ")[:length] for name in ("first_time", "last_time")}
        for row in rows
    ]


def _wall(label: str | datetime) -> datetime:
    return datetime.fromisoformat(str(label)).replace(tzinfo=None)
