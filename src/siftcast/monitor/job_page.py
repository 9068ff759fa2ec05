"""What a job's page shows. The dashboard and the report render the same context."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from siftcast.core.spec.schedule import interval
from siftcast.monitor import figures
from siftcast.monitor.clock import TimeFormat
from siftcast.monitor.plans import job_plans
from siftcast.monitor.series_page import outlook
from siftcast.monitor.status import Status, judge
from siftcast.store import reports, reports_accuracy, reports_anomalies, reports_series
from siftcast.store.reports import Connection, Record

_RUNS, _RUNS_LISTED, _SEARCHES, _RECIPES = 200, 50, 50, 12
_PERIODS, _VARIABLES, _REJECTED_ROWS, _SERIES, _FANS, _ANOMALIES = 400, 16, 100, 10, 3, 20
_POOLED_ACTUALS = 6  # a point that rests on fewer is mostly noise
_MEASURES = ("mase", "naive_mase", "promised_mase", "coverage")


def job_context(connection: Connection, job: Record) -> dict[str, Any]:
    status, clock = judge(connection, job), TimeFormat.of_runs(job)
    runs = reports.runs(connection, job.job_id, _RUNS)
    searches = reports.searches(connection, job.job_id, _SEARCHES)
    signals = reports.signals(connection, job.job_id, runs[-1].run_id) if runs else []
    worst = reports_series.worst_first(connection, job.job_id, _SERIES)
    rejected_count, rejected = reports.rejections(connection, job.job_id, _REJECTED_ROWS)
    published = status.published
    return {
        "status": status,
        "clock": TimeFormat.of_data(job),
        "anomalies": reports_anomalies.newest(connection, job.job_id, _ANOMALIES),
        "every": interval(job.schedule or ""),
        "runs": runs[:_RUNS_LISTED],
        "timeline": figures.timeline(runs, clock),
        "accuracy": _accuracy(connection, status),
        "drift": figures.drift(signals, searches, clock) if len({row.as_of for row in signals}) > 1 else None,
        "signals": [row for row in signals if row.run_id == signals[-1].run_id],
        "searches": searches,
        "leaderboard": reports.leaderboard(connection, published.recipe_id) if published else [],
        "variables": _variables(connection, job) if published else None,
        "findings": reports.findings(connection, job.job_id),
        "rejected": rejected,
        "rejected_count": rejected_count,
        "worst": worst,
        "plans": job_plans(connection, job, published) if published else None,
        "fans": [outlook(connection, job, published, one, 200) for one in worst[:_FANS]] if published else [],
    }


def _accuracy(connection: Connection, status: Status) -> dict[str, Any] | None:
    if not status.accuracy:
        return None
    job = status.job
    times = reports_accuracy.by_time(connection, job.job_id, _PERIODS)
    steps = reports_accuracy.by_step(connection, job.job_id)
    window = -(-_POOLED_ACTUALS // max(sum(status.series.values()), 1))
    pooled = [_pooled(times[max(end - window, 0) : end]) for end in range(1, len(times) + 1)]
    clock = TimeFormat.of_data(job)
    x = [clock(row.moment) for row in times]
    ahead, scores = [row.step for row in steps], [row._asdict() for row in steps]
    by_step: dict[str, Any] = {"x_title": "Periods ahead", "xaxis": {"dtick": 1} if len(steps) <= 14 else {}}
    return {
        "window": min(window, len(times)),
        "errors": figures.errors(x, pooled, x_title=clock.axis_title),
        "coverage": figures.coverage(x, pooled, x_title=clock.axis_title),
        "step_errors": figures.errors(ahead, scores, **by_step),
        "step_coverage": figures.coverage(ahead, scores, **by_step),
        "step_bias": figures.bias(ahead, scores, **by_step),
    }


def _pooled(rows: Sequence[Record]) -> dict[str, float | None]:
    means: dict[str, float | None] = {}
    for name in _MEASURES:
        known = [(value, row.points) for row in rows if (value := getattr(row, name)) is not None]
        means[name] = sum(value * points for value, points in known) / sum(p for _, p in known) if known else None
    return means


def _variables(connection: Connection, job: Record) -> dict[str, Any]:
    changes = reports.recipe_changes(connection, job.job_id, _RECIPES)
    candidates = reports.candidates(connection, [change.recipe_id for change in changes])
    kept: dict[int, set[str]] = defaultdict(set)
    for row in candidates:
        if row.kept:
            kept[row.recipe_id].add(row.feature)
    current = [row for row in candidates if row.recipe_id == changes[-1].recipe_id]
    ranked = [row for row in current if row.kept and row.importance]
    steady = set.intersection(*(kept[change.recipe_id] for change in changes))
    moved = list(dict.fromkeys(row.feature for row in candidates if row.kept and row.feature not in steady))
    return {
        "kept": [row.feature for row in current if row.kept],
        "considered": len(current),
        "importance": figures.importance(ranked, _VARIABLES) if ranked else None,
        "turnover": figures.turnover(changes, kept, moved[:_VARIABLES], TimeFormat.of_runs(job)) if moved else None,
        "moved": len(moved),
        "steady": len(steady),
        "most": _VARIABLES,
    }
