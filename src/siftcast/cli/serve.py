"""siftcast serve"""

import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from siftcast.cli.log import show_our_log_alone
from siftcast.cli.terminal import note, say
from siftcast.core.errors import SiftcastError, UsageError

if TYPE_CHECKING:
    from siftcast.core.spec.job import Job


def serve(*job_files: Path, host: str = "127.0.0.1", port: int = 8050, prefect_port: int = 4200) -> None:
    """Run jobs on their schedules, with the Prefect UI and the dashboard, until Ctrl-C or SIGTERM.

    Parameters
    ----------
    job_files
        The jobs' YAML files.
    host
        The dashboard's address. Any but loopback needs a password in SIFTCAST_DASHBOARD_PASSWORD.
    port
        The dashboard's port; 0 takes any that is free.
    prefect_port
        The port of the Prefect server that is started on loopback, unless PREFECT_API_URL names one.
    """
    from siftcast.flows.faults import record_fault
    from siftcast.flows.settings import configure_prefect
    from siftcast.monitor.server import serving
    from siftcast.monitor.status import all_statuses
    from siftcast.store.database import describe, open_database, writing
    from siftcast.store.jobs import register

    jobs = _load(job_files)
    for stop in (signal.SIGINT, signal.SIGTERM):  # until Prefect's runner takes them over
        signal.signal(stop, lambda *_: sys.exit(0))
    show_our_log_alone(_dated)
    database = open_database()
    with ExitStack() as running:
        dashboard = running.enter_context(serving(database, list(jobs.values()), host, port))
        note("Starting Prefect")
        try:
            configure_prefect()
            from siftcast.flows.embedded import check_api, prefect_api, ui_url
            from siftcast.flows.serve import serve_jobs

            running.enter_context(prefect_api(prefect_port))
            check_api()
        except SiftcastError as error:
            # No watch will be left to notice. A supervisor starts us again and again, so each job is told once.
            unaware = {one.job.name for one in all_statuses(database) if not (one.running or one.has("failed"))}
            for job in jobs.values():
                if job.name in unaware and not isinstance(error, UsageError):
                    record_fault(job, database, error)
            raise
        with writing(database) as connection:
            for job in jobs.values():
                register(connection, job)
        say(f"Dashboard:  {dashboard}\nPrefect UI: {ui_url()}\nResults:    {describe(database)}")
        serve_jobs(jobs, database)


def _load(files: Sequence[Path]) -> dict[Path, Job]:
    from siftcast.sources.jobfile import load_job

    if not files:
        raise UsageError("Name the job files to serve, as in `siftcast serve demand.yaml`.")
    jobs = {file.absolute(): load_job(file) for file in files}
    owners: dict[str, Path] = {}
    for file, job in jobs.items():
        if owners.setdefault(job.name, file) != file:
            raise UsageError(f"{owners[job.name]} and {file} both name the job {job.name}. Rename one.")
    return jobs


def _dated(text: str) -> None:
    note(f"{datetime.now().astimezone().isoformat(timespec='seconds')}  {text}")
