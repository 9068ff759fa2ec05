"""What a run's page shows: all that it found and decided, as it was then."""

from typing import Any

from siftcast.monitor.clock import TimeFormat
from siftcast.store import reports, reports_anomalies
from siftcast.store.reports import Connection, Record

_REJECTED_ROWS, _ANOMALIES = 500, 100


def run_context(connection: Connection, run: Record) -> dict[str, Any]:
    then = reports.job_of(connection, run)
    anomaly_count, anomalies = reports_anomalies.of_runs(connection, run.job_id, run.run_id, run.run_id, _ANOMALIES)
    return {
        "run": run,
        "clock": TimeFormat.of_data(then),
        "current": not then.retired_run_id,
        "searches": reports.searches(connection, run.job_id, 1, run.run_id),
        "signals": reports.run_signals(connection, run.run_id),
        "findings": reports.findings(connection, run.job_id, run.run_id),
        "rejected": reports.rejections_of(connection, run, _REJECTED_ROWS),
        "anomalies": anomalies,
        "anomaly_count": anomaly_count,
    }
