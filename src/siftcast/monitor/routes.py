"""The dashboard's pages, its assets, and the two addresses that machines poll."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from siftcast.monitor.dependencies import LARGEST_KEY, TEXT, Database, NamedJob, View, named_series
from siftcast.monitor.job_page import job_context
from siftcast.monitor.metrics import exposition
from siftcast.monitor.pages import ASSETS, asset, served
from siftcast.monitor.run_page import run_context
from siftcast.monitor.series_page import series_context
from siftcast.monitor.status import all_statuses, database_storage, judge
from siftcast.store import reports, reports_series
from siftcast.store.database import reading

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

Text = Annotated[str, Query(pattern=TEXT)]
_RUNS_IN_STRIP, _SERIES_A_PAGE = 30, 50


@router.get("/")
def overview(engine: Database) -> str:
    statuses, runs = all_statuses(engine), {}
    if engine:
        with reading(engine) as connection:
            runs = {one.job.name: reports.runs(connection, one.job.job_id, _RUNS_IN_STRIP) for one in statuses}
    return served("overview.html", statuses=statuses, runs=runs, storage=database_storage(engine))


@router.get("/jobs/{job}")
def job_page(view: View, job: NamedJob) -> str:
    return served("job.html", **job_context(view, job))


@router.get("/jobs/{job}/search")
def search_page(
    view: View, job: NamedJob, q: Text = "", state: Text = "", page: Annotated[int, Query(ge=1, le=10**6)] = 1
) -> str:
    skipped = (page - 1) * _SERIES_A_PAGE
    found = reports_series.worst_first(view, job.job_id, _SERIES_A_PAGE + 1, skipped, text=q.strip(), state=state)
    return served(
        "search.html",
        job=job,
        states=reports_series.states(view, job.job_id),
        found=found[:_SERIES_A_PAGE],
        more=len(found) > _SERIES_A_PAGE,
        q=q,
        state=state,
        page=page,
    )


@router.get("/jobs/{job}/series")
def series_page(view: View, job: NamedJob, name: Text, explain: bool = False) -> str:
    context = series_context(view, job, named_series(view, job, name), explain)
    return served("series.html", status=judge(view, job), **context)


@router.get("/jobs/{job}/runs/{run_id}")
def run_page(view: View, job: NamedJob, run_id: Annotated[int, Path(ge=0, le=LARGEST_KEY)]) -> str:
    run = reports.find_run(view, job.job_id, run_id)
    if run is None:
        raise HTTPException(404, f"The job {job.name} has no run {run_id}.")
    return served("run.html", status=judge(view, job), **run_context(view, run))


@router.get("/docs")
def openapi_page() -> str:
    return served("openapi.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name not in ASSETS:
        raise HTTPException(404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(asset(name), media_type=kind, headers={"Cache-Control": "private, max-age=31536000, immutable"})


@router.get("/metrics")
def metrics(engine: Database) -> Response:
    return Response(exposition(all_statuses(engine), database_storage(engine)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.api_route("/health", methods=["GET", "HEAD"])
def health(engine: Database) -> Response:
    """Whether this server can read its database. A job in trouble is no reason to restart it."""
    if engine:
        with reading(engine) as connection:
            reports.jobs(connection)
    return JSONResponse({"status": "ok"})
