"""Prometheus metrics. The label is ``forecast_job`` because Prometheus keeps ``job`` for its scrape targets."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from siftcast.monitor.status import KINDS, Status
from siftcast.store.reports_storage import Storage

_LABEL = "forecast_job"


def _success_age(status: Status) -> float:
    return float(
        (status.now - (status.success.finished_at if status.success else status.job.created_at)).total_seconds()
    )


def _longest_pause(status: Status) -> float | None:
    pauses = [later.finished_at - earlier.finished_at for later, earlier in pairwise(status.successes)]
    return max(pauses).total_seconds() if pauses else None


def _duration(status: Status) -> float | None:
    run = status.last
    return (run.finished_at - run.started_at).total_seconds() if run and run.finished_at else None


def _field(record: str, name: str) -> Callable[[Status], float | None]:
    return lambda status: getattr(row, name) if (row := getattr(status, record)) else None


_GAUGES: dict[str, tuple[str, Callable[[Status], float | None]]] = {
    "last_success_age_seconds": ("Time since a cycle last ended well, or since the job was registered", _success_age),
    "longest_pause_seconds": ("The longest time between two of its last ten good cycles", _longest_pause),
    "last_run_duration_seconds": ("Length of the last cycle", _duration),
    "last_run_new_rows": ("Rows that the last cycle added or corrected", _field("last", "new_rows")),
    "last_run_rejected_rows": ("Rows that the last cycle set aside", _field("last", "rejected_rows")),
    "anomalies": ("Actuals far outside their forecast that the last published run found", lambda one: one.anomalies),
    "scheduled": ("1 if the job has a schedule, by which it can fall overdue", lambda one: bool(one.job.schedule)),
    "mase": ("Recent scaled error of published forecasts", _field("accuracy", "mase")),
    "naive_mase": ("Seasonal naive's scaled error on the same points", _field("accuracy", "naive_mase")),
    "promised_mase": ("The scaled error expected from the backtest", _field("accuracy", "promised_mase")),
    "coverage_ratio": ("Share of recent actuals inside the 80% interval", _field("accuracy", "coverage")),
}


def exposition(statuses: Sequence[Status], storage: Storage | None = None) -> bytes:
    registry = CollectorRegistry()
    if storage:
        Gauge("siftcast_database_bytes", "Size of the results database", registry=registry).set(storage.size)

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"siftcast_{name}", meaning, [_LABEL, *labels], registry=registry)

    for name, (meaning, read) in _GAUGES.items():
        metric = gauge(name, meaning)
        for status in statuses:
            if (value := read(status)) is not None:
                metric.labels(status.job.name).set(value)
    problems = gauge("problem", "1 while the job has a problem of this kind", "kind")
    series = gauge("series", "Series in each state", "state")
    for status in statuses:
        for kind in KINDS:
            problems.labels(status.job.name, kind).set(status.has(kind))
        for state, count in status.series.items():
            series.labels(status.job.name, state).set(count)
    return generate_latest(registry)
