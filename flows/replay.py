"""The cycles that would have run: the real steps, on a source that is read once, and without Prefect."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from siftcast.core.data.history import History
from siftcast.core.data.issues import as_seen
from siftcast.core.errors import DataRejected, UsageError
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import DAY, Calendar, from_micros, micros
from siftcast.flows.cycle import run_cycle
from siftcast.sources.pull import pull_once
from siftcast.store.database import Database, describe, prepare, read_database, reading
from siftcast.store.issues import recorded_issues
from siftcast.store.jobs import find_job, job_names
from siftcast.store.runs import Outcome


def replay(job: Job, database: Database, first: datetime, last: datetime, every: int = 1) -> Iterator[Outcome]:
    """Run a cycle as of ``first``, and then one every so many periods up to ``last``."""
    first, last = _wall_clock(first, job), _wall_clock(last, job)
    if last < first:
        raise UsageError(f"The replay would end ({last}) before it starts ({first}). Swap --from and --to.")
    if every < 1:
        raise UsageError("--every is a number of periods, 1 or more.")
    pulled, seen = pull_once(job, last), _seen_live(job)
    prepare(database)
    with reading(database) as connection:
        if job.name in job_names(connection):
            raise UsageError(f"{describe(database)} already has runs of {job.name}. Replay into an empty database.")

    def cycle(as_of: datetime) -> Outcome:
        pull = pulled(as_of)
        if seen:
            pull = replace(pull, frame=as_seen(pull.frame, *seen, job.horizon, pd.Timestamp(as_of)))
        return run_cycle(job, database, as_of, read=lambda host, run: pull)

    outcome = cycle(first)
    if outcome.status == "rejected":
        raise DataRejected(f"The first cycle, as of {first}, was rejected. {outcome.error}")
    yield outcome
    with reading(database) as connection:
        calendar = Calendar.model_validate(find_job(connection, job.name).calendar)
    yield from map(cycle, later_times(calendar, first, last, every))


def _seen_live(job: Job) -> tuple[History, Calendar] | None:
    """The future values that the job's live cycles saw, unless its source says when each was issued."""
    if not job.columns.known or (job.future and job.future.issued_at) or not (live := read_database()):
        return None
    try:
        return recorded_issues(live, job)
    finally:
        live.dispose()


def later_times(calendar: Calendar, first: datetime, last: datetime, every: int) -> list[datetime]:
    """Wall-clock times as far into every so many periods as ``first`` is into its own."""
    ends = micros(pd.DatetimeIndex([first, last]))
    starts = calendar.span(ends)[0]
    begin, end = calendar.periods(from_micros(starts))
    periods = np.arange(begin + every, end + 1, every)
    names = micros(calendar.local(periods[calendar.times(periods).notna()]))
    times, following = names + (ends[0] - starts[0]), calendar.span(names)[1]
    times = np.where(times < following, times, following - DAY)  # the 31st of a shorter month is its last day
    return list(from_micros(np.minimum(times, ends[1])).to_pydatetime())


def _wall_clock(time: datetime, job: Job) -> datetime:
    if time.tzinfo and job.timezone:
        time = time.astimezone(ZoneInfo(job.timezone))
    return time.replace(tzinfo=None)
