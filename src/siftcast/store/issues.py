"""Keeping known-ahead values as each cycle saw them, and as their source says that they were issued."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from siftcast.core.data.history import History
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.issues import at_lead, issues_at, leads_for
from siftcast.core.spec.job import Job, Task
from siftcast.core.time.calendar import Calendar
from siftcast.store import blocks, observations
from siftcast.store.database import reading
from siftcast.store.jobs import JobRow, find_job, job_names, recall, remember
from siftcast.store.times import to_moments


def keep_issues(connection: Connection, row: JobRow, job: Job, pull: Pull, memory: Memory, revised: set[str]) -> bool:
    """Returns whether the source's own issues changed. ``revised`` names the columns in which a value just did."""
    names, calendar, leads = [REGRESSOR + name for name in job.columns.known], memory.calendar, leads_for(job.horizon)
    if not names:
        return False
    origin = int(calendar.periods(pd.DatetimeIndex([memory.newest]))[0])
    # Twice the horizon, so that the longest lead is also known for the origins up to the next cycle.
    periods = np.arange(origin + 1, origin + 2 * job.horizon + 1)
    times = calendar.times(periods)
    recorded = [at_lead(name, leads[0]) for name in names]  # brings in the series whose plan has gone
    stored = blocks.load_history(connection, row, names + recorded, int(to_moments(times.dropna())[0]))
    series, real = np.arange(len(stored.ids)), times.notna()
    seen = {name: stored.on_grid(name, calendar, series, int(periods[0]), int(periods[-1]) + 1) for name in names}
    for lead in leads:
        ahead = real & (periods >= origin + lead)
        values = {at_lead(name, lead): np.nan_to_num(seen[name][:, ahead], nan=blocks.ERASE) for name in names}
        observations.annotate(connection, row, History(stored.ids, times[ahead], values).to_frame())

    if pull.issues:
        revised = revised | set(pull.issues.rows.columns)
        for lead in leads:
            rows = issues_at(pull.issues, lead, calendar, bool(job.aggregate)).to_frame()
            observations.annotate(connection, row, observations.in_stored_terms(connection, row, rows))
    before = recall(connection, row.job_id, "revised") or []
    remember(connection, row.job_id, "revised", after := sorted({*before, *revised} & set(names)))
    return after != before


def issue_names(connection: Connection, row: JobRow, job: Task) -> list[str]:
    """The columns to load. One that was never revised was always known as it is now."""
    revised = recall(connection, row.job_id, "revised") or []
    names = [REGRESSOR + name for name in job.columns.known if REGRESSOR + name in revised]
    return [at_lead(name, lead) for name in names for lead in leads_for(job.horizon)]


def recorded_issues(database: Engine, job: Job) -> tuple[History, Calendar] | None:
    """What the job's live cycles saw, for a replay."""
    with reading(database) as connection:
        if job.name not in job_names(connection):
            return None
        row = find_job(connection, job.name)
        if not (names := issue_names(connection, row, job)):
            return None
        levels = {name: tuple(texts) for name, texts in recall(connection, row.job_id, "levels").items() if texts}
        return replace(blocks.load_history(connection, row, names), levels=levels), Calendar.model_validate(
            row.calendar
        )
