"""The read-only JSON API."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from siftcast.monitor.dependencies import LARGEST_KEY, TEXT, Database, NamedJob, View, named_series
from siftcast.monitor.pages import link
from siftcast.monitor.status import all_statuses, status_document
from siftcast.store import reports, reports_series
from siftcast.store.moments import label

router = APIRouter(prefix="/api", tags=["Jobs and forecasts"])

_ROWS_A_PAGE = 20_000


class ForecastRow(BaseModel, title="Forecast"):
    series: str
    time: str = Field(description="ISO 8601, with an offset where the job's times have a zone")
    step: int
    forecast: float = Field(description="The expected value")
    q05: float
    q10: float
    q25: float
    q50: float
    q75: float
    q90: float
    q95: float


class ForecastPage(BaseModel):
    job: str
    run_id: int
    as_of: str
    forecasts: list[ForecastRow]
    next: str | None = Field(description="The address of the next page of the same run; null on the last")


@router.get("/jobs")
def jobs(engine: Database) -> dict[str, Any]:
    """The state of every job, trouble first, as `siftcast status --json` prints it."""
    return status_document(engine, all_statuses(engine))


@router.get("/jobs/{job}/forecasts")
def forecasts(
    view: View,
    job: NamedJob,
    series: Annotated[str | None, Query(pattern=TEXT, description="Only this series")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most series on a page")] = 100,
    run_id: Annotated[int | None, Query(ge=0, le=LARGEST_KEY, description="Another run than the newest")] = None,
    start: Annotated[int, Query(ge=0, le=LARGEST_KEY, description="Where the page starts, as in `next`")] = 0,
) -> ForecastPage:
    """The newest published forecasts. Follow `next` for more: it stays on the same run, whatever is published."""
    run = reports.find_run(view, job.job_id, job.published_run_id if run_id is None else run_id)
    if run is None or run.first_moment is None:
        raise HTTPException(404, f"The job {job.name} has no forecasts {'yet' if run_id is None else 'of that run'}.")
    job = reports.job_of(view, run)
    size = max(min(limit, _ROWS_A_PAGE // job.horizon), 1)
    found = (
        reports_series.series_after(view, run, start, size + 1) if series is None else [named_series(view, job, series)]
    )
    names = {one.series_key: one.name for one in found[:size]}
    rows = reports_series.forecasts(view, run, list(names))
    times = {moment: label(moment, job.zone) for moment in {row.moment for row in rows}}
    following = {"run_id": run.run_id, "limit": limit, "start": found[size].series_key} if len(found) > size else None
    return ForecastPage(
        job=job.name,
        run_id=run.run_id,
        as_of=label(run.as_of, job.timezone),
        forecasts=[ForecastRow(series=names[row.series_key], time=times[row.moment], **row._asdict()) for row in rows],
        next=link("api", "jobs", job.name, "forecasts", **following) if following else None,
    )
