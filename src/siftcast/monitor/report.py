"""A job's page as one file."""

from pathlib import Path

from siftcast.monitor.job_page import job_context
from siftcast.monitor.pages import save, standalone
from siftcast.monitor.series_page import outlook
from siftcast.store import reports, reports_series
from siftcast.store.database import reading
from siftcast.store.jobs import find_job
from siftcast.store.reports import Engine

# A report cannot link to other pages, so it holds them, within what a phone opens quickly.
_SERIES, _FORECASTS = 200, 6000
_REJECTING_RUNS, _REJECTED_ROWS = 10, 20


def write_report(engine: Engine, job_name: str, path: Path) -> None:
    with reading(engine) as connection:
        job = find_job(connection, job_name)
        context = job_context(connection, job)
        published = context["status"].published
        shown = reports_series.worst_first(connection, job.job_id, min(_SERIES, max(_FORECASTS // job.horizon, 1)))
        outlooks = [outlook(connection, job, published, one, 260) for one in shown] if published else []
        rejecting = [run for run in context["runs"] if run.rejected_rows][:_REJECTING_RUNS]
        rejected_by = {run.run_id: reports.rejections_of(connection, run, _REJECTED_ROWS) for run in rejecting}
        page = standalone("job.html", **context, outlooks=outlooks, rejected_by=rejected_by)
    save(page, path)
