"""Judge a pull: which rows to keep, which to set aside, and whether to trust it at all."""

from datetime import datetime

import numpy as np
import pandas as pd

from siftcast.core.data.intake.feeds import Feed, examine
from siftcast.core.data.intake.findings import Context, Finding, Memory, Validation
from siftcast.core.data.intake.observations import observe, select
from siftcast.core.data.intake.pull import Pull
from siftcast.core.data.intake.visible import Visible, visible_rows
from siftcast.core.errors import DataRejected
from siftcast.core.limits import MAX_ROWS, MAX_SERIES, check_limit
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.core.time.timeline import settle_grid, settle_opening
from siftcast.core.time.zones import Clock, zone_of
from siftcast.quality import checks
from siftcast.quality.own import own_suites
from siftcast.quality.review import Review


def validate(pull: Pull, task: Task, context: Context, as_of: datetime) -> Validation:
    """Bad data never raises: it is set aside, or the result carries a rejection."""
    memory = context.memory
    zone = task.timezone or (memory.zone if memory else None) or zone_of(pull.frame["time"])
    clock, review = Clock.at(as_of, zone), Review(memory)
    accepted = pull.frame.iloc[:0].assign(series=pd.Categorical([], pd.Index([], dtype="str")))
    hidden = 0
    try:
        check_limit(len(pull.frame), MAX_ROWS, "rows", "leave out old rows, or split the series among jobs")
        check_limit(len(pull.frame["series"].cat.categories), MAX_SERIES, "series", "check the id column")
        visible = visible_rows(pull, task, clock, memory)
        review.newest, hidden = visible.newest, visible.hidden
        accepted, memory = _review(visible, pull, task, context, clock, review)
    except DataRejected as refusal:
        if not review.rejection:
            review.findings["shape"] = Finding(check="shape", action="reject", passed=False, message=str(refusal))
        memory = memory and memory.model_copy(update={"refused_until": review.newest})
    set_aside = _with_moments(review.set_aside, memory.calendar.zone if memory else None)
    findings = tuple(review.findings.values())
    return Validation(accepted, set_aside, review.set_aside_count, findings, review.rejection, memory, hidden)


def _review(
    visible: Visible, pull: Pull, task: Task, context: Context, clock: Clock, review: Review
) -> tuple[pd.DataFrame, Memory]:
    """The accepted rows, and what to remember."""
    review.judge(checks.column_suite(pull, task))
    rows = _sift_rows(visible, pull, task, review)
    if context.memory is None and rows["value"].isna().all():
        _judge_size(rows, 0, task, review)

    grid = settle_grid(rows, task, context, clock.zone)
    rows, conflicts, unfinished = observe(rows, task, grid, clock, pull.since)
    if context.memory is None and unfinished and rows["value"].isna().all():
        raise DataRejected(f"No {grid.name} is finished yet. Add more history, or set a finer frequency.")
    calendar = settle_opening(grid, rows, task, context)
    whole = pull.since is None and not pull.unchanged
    feed = examine(rows, visible.missing, task, calendar, context, clock, whole)
    suite = checks.observation_suite(rows, conflicts, task, calendar, feed)
    rows = select(rows, review.sift(rows, suite))

    review.judge(checks.feed_suite(feed, task, calendar))
    _judge_size(rows, feed.changed, task, review)
    memory = _remember(rows, visible, calendar, feed, task, review)
    return _as_accepted(rows), memory.model_copy(update={"zone": clock.zone})


def _sift_rows(visible: Visible, pull: Pull, task: Task, review: Review) -> pd.DataFrame:
    rows = visible.rows
    rows = select(rows, review.sift(rows, checks.row_suite(visible, pull, task), visible.due, pull.unreadable))
    keep = np.ones(len(rows), bool)
    for seen, suite in own_suites(rows, pull.columns, task.checks.expectations):
        keep[seen] &= review.sift(select(rows, seen), suite)
    return select(rows, keep)


def _judge_size(rows: pd.DataFrame, changed: int, task: Task, review: Review) -> None:
    """The last check, after which any rejection takes effect."""
    values = int(rows["value"].count())
    review.judge(checks.size_suite(values, review.bad_share(changed), review.worst, task, review.memory is None))
    if review.rejection:
        raise DataRejected(review.rejection)


def _remember(
    rows: pd.DataFrame, visible: Visible, calendar: Calendar, feed: Feed, task: Task, review: Review
) -> Memory:
    before = review.memory
    times = rows["time"].where(rows["value"].notna())
    ends = pd.DatetimeIndex([times.min(), times.max(), *([before.oldest, before.newest] if before else [])])
    judged = pd.DatetimeIndex([ends.max(), visible.newest, before.judged_until if before else None])
    return Memory(
        calendar=calendar,
        oldest=ends.min(),
        newest=ends.max(),
        judged_until=judged.max(),
        negative=bool((before and before.negative) or (rows["value"] < 0).any()),
        tolerated=before.tolerated if before and visible.rows.empty else review.counts,
        held=feed.changes if task.checks.unit_change == "set_aside" else {},
        frozen=feed.frozen["value"].to_dict(),
    )


def _as_accepted(rows: pd.DataFrame) -> pd.DataFrame:
    ids = rows["series"].cat.categories
    rows = rows.assign(series=rows["series"].cat.remove_categories(ids[~checks.usable_ids(ids)]))
    if "instant" in rows:
        rows = rows.assign(time=rows["instant"]).drop(columns="instant")
    return rows.reset_index(drop=True)


def _with_moments(set_aside: pd.DataFrame, zone: str | None) -> pd.DataFrame:
    """Give each row's time the type that accepted rows have."""
    wall = pd.DatetimeIndex(set_aside["moment"], dtype="datetime64[us]")
    if zone:
        wall = pd.DatetimeIndex(wall.where((wall.year > 1) & (wall.year < 9999)))
    return set_aside.assign(moment=wall.tz_localize(zone, np.ones(len(wall), bool), "NaT"))
