"""Jobs as Prefect deployments, run on their schedules until the process is told to stop."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.states import Crashed, Scheduled
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.services import ServiceErrorThresholdExceeded

from siftcast.core.errors import PassingFault, SiftcastError
from siftcast.core.spec.job import Job
from siftcast.core.spec.schedule import interval, is_plain_cron, next_due
from siftcast.flows.embedded import check_api
from siftcast.flows.live import forecast_cycle
from siftcast.monitor.status import Status, job_status
from siftcast.store.database import Database

_log = logging.getLogger(__name__)


def serve_jobs(jobs: Mapping[Path, Job], database: Database) -> None:
    """Run the jobs of these files until SIGINT or SIGTERM, through any outage of Prefect's server."""
    while True:
        try:
            with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):  # the runner prints tracebacks there
                asyncio.run(_serve(jobs, database))
            return
        except* httpx.HTTPError, ServiceErrorThresholdExceeded:
            _log.warning("The Prefect server is away. No cycle starts until it is back.")
        except* PassingFault as faults:
            _log.warning("%s Trying again.", faults.exceptions[0])
        _await_api()


def _deployment(file: Path, job: Job, anchor: datetime) -> RunnerDeployment:
    """The limit of one queues a job's runs, so that the first can absorb the rest. The store's lock is the guard."""
    return RunnerDeployment.from_flow(
        forecast_cycle,
        name=job.name,
        description="One cycle of the job. To ask for a search, start a custom run with `search` on.",
        schedule=_schedule(job, anchor),
        parameters={"job_file": str(file)},
        concurrency_limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _owes_cycle(status: Status) -> bool:
    """Whether a job should run at once. The store is asked, because Prefect's records may be new or lost."""
    missed = status.due is not None and status.due <= status.now
    return missed or not (status.running or status.published) or status.has("failed")


def _schedule(job: Job, anchor: datetime) -> Schedule | None:
    if not job.schedule:
        return None
    if length := interval(job.schedule):
        return Interval(length, anchor_date=anchor, timezone="UTC")  # a fixed anchor keeps the beat across restarts
    return Cron(job.schedule, timezone=job.timezone or "UTC") if is_plain_cron(job.schedule) else None


async def _keep_schedule(client: PrefectClient, deployment_id: UUID, schedule: str, timezone: str | None) -> None:
    """Schedule each next run ourselves, for cron that Prefect would refuse or would read otherwise than `status`."""
    scheduled = None
    while True:
        if (due := next_due(schedule, timezone, datetime.now(UTC))) != scheduled:
            with suppress(httpx.HTTPError):  # the runner reports outages
                state: State[None] = Scheduled(scheduled_time=due)
                once = f"{deployment_id} {due}"
                await client.create_flow_run_from_deployment(deployment_id, state=state, idempotency_key=once)
                scheduled = due
        await asyncio.sleep(get_current_settings().runner.poll_frequency)


async def _serve(jobs: Mapping[Path, Job], database: Database) -> None:
    # Schedules stay on after a stop: pausing them would also stop a replacement that had already started.
    runner, names = Runner(name="siftcast", prefetch_seconds=0, pause_on_shutdown=False), {}
    background = []
    async with get_client() as client:
        for file, job in jobs.items():
            status = job_status(database, job.name)
            deployment_id = await runner.aadd_deployment(_deployment(file, job, status.job.created_at))
            names[deployment_id] = job.name
            await _resume(client, deployment_id, status)
            if job.schedule and not _schedule(job, status.job.created_at):
                background.append(
                    asyncio.create_task(_keep_schedule(client, deployment_id, job.schedule, job.timezone))
                )
        signal.signal(signal.SIGINT, runner.handle_sigterm)  # the runner takes SIGTERM by itself
        background.append(asyncio.create_task(_journal(client, names, database)))
        try:
            await runner.start()
        finally:
            for task in background:
                task.cancel()


async def _resume(client: PrefectClient, deployment_id: UUID, status: Status) -> None:
    """Take up a job where the last process left it. A run that died with it would hold the job's slot for minutes."""
    if not status.running:
        for run in await _runs(client, [deployment_id], ["PENDING", "RUNNING", "CANCELLING"]):
            await client.set_flow_run_state(run.id, Crashed(message="Its process ended."), force=True)
    timetable = f"on the schedule {status.job.schedule}" if status.job.schedule else "on request"
    if _owes_cycle(status):
        await client.create_flow_run_from_deployment(deployment_id)
        timetable = f"now, and then {timetable}"
    _log.info("%s: runs %s", status.job.name, timetable)


async def _journal(client: PrefectClient, names: dict[UUID, str], database: Database) -> None:
    """Log a line for each cycle that ends. Its steps are in Prefect's UI."""
    since = datetime.now(UTC)
    while True:
        await asyncio.sleep(get_current_settings().runner.poll_frequency)
        with suppress(httpx.HTTPError, SiftcastError):  # the runner and the cycles report outages
            for run in await _runs(client, list(names), ["COMPLETED", "FAILED", "CRASHED"], end_time={"after_": since}):
                assert run.deployment_id and run.end_time, "the query asks for both"
                since = max(since, run.end_time + timedelta(microseconds=1))
                _log.info("%s: %s", names[run.deployment_id], _ending(run, names[run.deployment_id], database))


def _ending(run: FlowRun, name: str, database: Database) -> str:
    if run.state and not run.state.is_completed():
        return f"{run.state.name}. {str(run.state.message).removeprefix('Flow run encountered an exception: ')}"
    last = job_status(database, name).success
    return f"{last.status.replace('_', ' ')} (run {last.run_id})" if last else "done"


async def _runs(client: PrefectClient, deployments: list[UUID], states: list[str], **more: Any) -> list[FlowRun]:
    wanted = {"deployment_id": {"any_": deployments}, "state": {"type": {"any_": states}}, **more}
    return await client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted))


def _await_api() -> None:
    while True:
        time.sleep(get_current_settings().runner.poll_frequency)
        with suppress(SiftcastError):
            return check_api()
