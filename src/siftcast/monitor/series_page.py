"""What a series' page shows."""

from typing import Any

from siftcast.monitor import figures
from siftcast.monitor.actuals import actuals
from siftcast.monitor.clock import TimeFormat
from siftcast.monitor.plans import series_plans
from siftcast.store import reports, reports_anomalies, reports_series
from siftcast.store.reports import Connection, Record

_HISTORY, _RUNS, _PAST_FORECASTS = 5000, 60, 12


def series_context(connection: Connection, job: Record, series: Record, explain: bool) -> dict[str, Any]:
    clock, key = TimeFormat.of_data(job), series.series_key
    runs = reports.runs(connection, job.job_id, _RUNS, "published")
    runs = [run for run in runs if run.job_id == job.job_id and run.first_moment is not None]
    forecasts = reports_series.forecasts(connection, runs[0], [key]) if runs else []
    history = actuals(connection, job, series, forecasts, _HISTORY)
    anomalies = reports_anomalies.of_series(connection, job.job_id, key, history[0].moment) if history else []
    met = [run for run in runs if history and run.first_moment <= history[-1].moment]
    stride = -(-len(met) // _PAST_FORECASTS) or 1
    past = [rows for run in met[::stride] if (rows := reports_series.forecasts(connection, run, [key]))]
    lead_in = _lead_in(job)
    since_past = sum(row.moment >= past[-1][0].moment for row in history) + job.horizon if past else 0
    return {
        "series": series,
        "clock": clock,
        "history": history,
        "last": next((row for row in reversed(history) if row.value is not None), None),
        "forecasts": forecasts,
        "anomalies": anomalies[::-1],
        "plans": series_plans(connection, job, series, runs[0], explain) if forecasts else None,
        "accuracy": reports_series.accuracy(connection, job.job_id, key),
        "fan": figures.fan(history[-lead_in:], anomalies, forecasts, clock),
        "past": figures.past_forecasts(history[-since_past:], anomalies, past, clock) if past else None,
        "past_runs": {"shown": len(past), "of": len(met), "stride": stride, "all": len(runs) < _RUNS},
        "whole": figures.whole_history(history, anomalies, clock) if len(history) > lead_in else None,
    }


def outlook(connection: Connection, job: Record, run: Record, series: Record, height: int) -> dict[str, Any]:
    """A series' forecasts, and a small chart of them after its recent actuals."""
    forecasts = reports_series.forecasts(connection, run, [series.series_key])
    history = actuals(connection, job, series, forecasts, _lead_in(job))
    since = history[0].moment if history else 0
    anomalies = reports_anomalies.of_series(connection, job.job_id, series.series_key, since)
    fan = figures.fan(
        history, anomalies, forecasts, TimeFormat.of_data(job), height, showlegend=False, xaxis={"nticks": 5}
    )
    return {"series": series, "forecasts": forecasts, "fan": fan}


def _lead_in(job: Record) -> int:
    """Enough history to judge a forecast by, and not so much that it shrinks to nothing."""
    return min(max(4 * int(job.horizon), 48), _HISTORY)
