"""Loading the part of a job's history that is live."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection, or_

from siftcast.core.arrays import Ints
from siftcast.core.data.dataset import gaps_are_zero
from siftcast.core.data.history import SET_ASIDE, History, periods_to_check
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.scope import Lives, Needs, named_series, scope_of, signs_of_life
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar, distinct
from siftcast.store import blocks, tables
from siftcast.store.issues import issue_names
from siftcast.store.jobs import JobRow, recall
from siftcast.store.keys import load_keys
from siftcast.store.runs import Run
from siftcast.store.series import among, count_series, find_series, with_keys
from siftcast.store.times import to_moments, to_times

_LIVE = Needs()


def load_memory(connection: Connection, job: JobRow) -> Memory | None:
    stored = recall(connection, job.job_id, "checks")
    return Memory.model_validate(stored) if stored else None


def load_history(run: Run, periods: int | None = None, needs: Needs = _LIVE) -> tuple[History, Memory]:
    with run.reading() as (connection, job):
        return read_history(connection, job, run.job, periods, needs)


def read_history(
    connection: Connection, job: JobRow, task: Task, periods: int | None, needs: Needs = _LIVE
) -> tuple[History, Memory]:
    """The newest ``periods``, or as many as the checks need if that is more, and all later times.

    None loads as far back as most series go.
    """
    memory = load_memory(connection, job)
    assert memory, "rows are stored before a history is loaded"
    since = _since(job, memory, periods)
    members, lives = _lives(connection, job, task, memory, since, needs)
    scope = scope_of(lives, task, memory, needs if periods is None else replace(needs, reach=periods + 1))
    if scope.start is not None:
        since = _moment(job, memory.calendar, scope.start)
    members = members[scope.series]
    if periods == 0:  # the checks need no more
        return blocks.load_history(connection, job, _columns(task), since, members), memory
    history = blocks.load_history(connection, job, _all_columns(connection, job, task), since, members)
    keys = load_keys(connection, job.job_id, members.index.to_numpy())
    return replace(history, keys=keys, left_out=scope.left_out), memory


def read_series(connection: Connection, job: JobRow, task: Task, periods: int, series: Ints) -> tuple[History, Memory]:
    """The newest ``periods`` of the series with these keys, without their id and static columns."""
    memory = load_memory(connection, job)
    assert memory, "rows are stored before a history is loaded"
    names, members = _all_columns(connection, job, task), with_keys(connection, job.job_id, series)
    return blocks.load_history(connection, job, names, _since(job, memory, periods), members), memory


def _columns(task: Task) -> list[str]:
    return ["value", *(REGRESSOR + name for name in (*task.columns.known, *task.columns.past))]


def _all_columns(connection: Connection, job: JobRow, task: Task) -> list[str]:
    return _columns(task) + [SET_ASIDE] * gaps_are_zero(task) + issue_names(connection, job, task)


def _since(job: JobRow, memory: Memory, periods: int | None) -> int | None:
    """The first moment of the newest periods, unless they are the whole history."""
    if periods is None:
        return None
    calendar = memory.calendar
    oldest, newest = calendar.periods(pd.DatetimeIndex([memory.oldest, memory.newest]))
    first = int(newest) - max(periods, periods_to_check(calendar))
    return _moment(job, calendar, first) if first > oldest else None


def _moment(job: JobRow, calendar: Calendar, period: int) -> int:
    """A moment at or before a period's. A day's margin covers any zone."""
    return int(to_moments(calendar.local(np.array([period])))[0]) - (86_400 if job.zone else 0)


def _lives(
    connection: Connection, job: JobRow, task: Task, memory: Memory, since: int | None, needs: Needs
) -> tuple[pd.DataFrame, Lives]:
    """Every series but those that are known to be inactive, and have had no value ``since``."""
    count, limits = count_series(connection, job.job_id), np.iinfo(np.int64)
    first, last, counts = np.full(count, limits.max), np.full(count, limits.min), np.zeros(count, np.int64)
    reached: list[Ints] = [np.empty(0, np.int64)]
    for name, block in blocks.read_blocks(connection, job, signs_of_life(task), since):
        known, keys = ~np.isnan(block.values), block.series
        from_start = known.argmax(axis=0)
        earliest = block.moments[from_start]
        first[keys] = np.minimum(first[keys], earliest)
        from_end = known[::-1].argmax(axis=0)
        latest = block.moments[-1 - from_end]
        last[keys] = np.maximum(last[keys], latest)
        if name == "value":
            counts[keys] += known.sum(axis=0)
            reached.append(block.moments)
        else:
            counts[keys] = np.maximum(counts[keys], 1)

    series = tables.series.c
    wanted = or_(
        series.state.is_distinct_from("inactive"),
        series.first_moment.is_(None),
        among(connection, series.series_key, np.flatnonzero(counts).tolist()),
        among(connection, series.name, named_series(task, memory, needs)),
    )
    members = find_series(connection, job.job_id, *([] if gaps_are_zero(task) else [wanted]))
    keys, moments = members.index.to_numpy(), distinct(*reached)

    def periods(some: Ints) -> Ints:
        zone = job.zone or ("UTC" if memory.calendar.zone else None)
        return memory.calendar.periods(to_times(some, zone))

    first, last = (periods(np.where(counts > 0, ends, 0)[keys]) for ends in (first, last))
    older = members["first_moment"].to_numpy() < (-np.inf if since is None else since)
    return members, Lives(
        pd.Index(members["name"].to_numpy()), first, last, counts[keys], older, distinct(periods(moments))
    )
