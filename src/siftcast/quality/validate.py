"""Judge a pull: which rows to keep, which to set aside, and whether to trust it at all."""

from datetime import datetime

import numpy as np
import pandas as pd

from siftcast.core.data.exclusions import as_flags
from siftcast.core.data.intake.feeds import Feed, examine
from siftcast.core.data.intake.findings import Context, Finding, Memory, Validation
from siftcast.core.data.intake.inputs import examine_inputs
from siftcast.core.data.intake.observations import observe, select
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.intake.timeline import settle_grid, settle_opening
from siftcast.core.data.intake.visible import Visible, visible_rows
from siftcast.core.errors import DataRejected
from siftcast.core.limits import MAX_ROWS, MAX_SERIES, check_limit
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.core.time.zones import Clock, zone_of
from siftcast.quality import checks
from siftcast.quality.expectations import Evaluator, Pandas, great_expectations
from siftcast.quality.own import own_checks
from siftcast.quality.review import Review


def validate(
    pull: Pull, task: Task, context: Context, as_of: datetime, *, live: bool = False, one_off: bool = False
) -> Validation:
    """Bad data never raises: it is set aside, or the result carries a rejection.

    ``live`` says that ``as_of`` is the present. Great Expectations takes seconds to import, which a ``one_off``
    forecast and a pull without rows are spared.
    """
    expect = Pandas() if one_off or pull.frame.empty else great_expectations()
    memory = context.memory
    zone = task.timezone or (memory.zone if memory else None) or zone_of(pull.frame["time"])
    clock, review = Clock.at(as_of, zone, live), Review(memory)
    accepted = pull.frame.iloc[:0].assign(series=pd.Categorical([], pd.Index([], dtype="str")))
    hidden = 0
    try:
        check_limit(len(pull.frame), MAX_ROWS, "rows", "leave out old rows, or split the series among jobs")
        check_limit(len(pull.frame["series"].cat.categories), MAX_SERIES, "series", "check the id column")
        visible = visible_rows(pull, task, clock, memory)
        review.newest, hidden = visible.newest, visible.hidden
        accepted, memory = _review(visible, pull, task, context, clock, review, expect)
    except DataRejected as refusal:
        if not review.rejection:
            review.findings["shape"] = Finding(check="shape", action="reject", passed=False, message=str(refusal))
        memory = memory and memory.model_copy(update={"refused_until": review.newest})
    set_aside = _with_moments(review.set_aside, memory.calendar.zone if memory else None)
    findings = tuple(review.findings.values())
    return Validation(accepted, set_aside, review.set_aside_count, findings, review.rejection, memory, hidden)


def _review(
    visible: Visible, pull: Pull, task: Task, context: Context, clock: Clock, review: Review, expect: Evaluator
) -> tuple[pd.DataFrame, Memory]:
    """The accepted rows, and what to remember."""
    review.judge(checks.column_checks(pull, task, expect))
    rows, ids = visible.rows, visible.rows["series"].cat.categories
    bad_ids = checks.unusable_ids(ids, expect)
    row_checks = checks.row_checks(visible, pull, task, bad_ids, expect)
    rows = select(rows, review.sift(rows, row_checks, visible.due, pull.unreadable))
    if task.checks.expectations:
        rows = select(rows, review.sift(rows, own_checks(rows, pull.columns, task.checks.expectations)))
    if name := task.columns.available:
        cells = rows[REGRESSOR + name]
        rows = rows.assign(**{REGRESSOR + name: as_flags(cells)})
        review.judge([checks.flag_check(name, cells[rows[REGRESSOR + name].isna()].dropna())])
    if task.ignore and not pull.unchanged:
        review.judge([checks.ignore_check(task, [*ids, *(context.recent.ids if context.recent else ())])])
    if context.memory is None and rows["value"].isna().all():
        _judge_size(rows, 0, task, review, expect)

    grid = settle_grid(rows, task, context, clock.zone)
    rows, unfinished = observe(rows, task, grid, clock, pull.since)
    if context.memory is None and unfinished and rows["value"].isna().all():
        raise DataRejected(f"No {grid.name} is finished yet. Add more history, or set a finer frequency.")
    calendar = settle_opening(grid, rows, task, context)
    whole = pull.since is None and not pull.unchanged
    feed = examine(rows, task, calendar, context, clock, whole)
    inputs = examine_inputs(rows, task, calendar, context)
    holding = {
        name: found for name, found in inputs.items() if found.changes and task.checks.unit_change == "set_aside"
    }
    rows = rows.assign(**{REGRESSOR + name: rows[REGRESSOR + name].mask(found.held) for name, found in holding.items()})
    rows = select(rows, review.sift(rows, checks.observation_checks(rows, task, calendar, feed, expect)))

    review.judge([*checks.input_checks(inputs, task), *checks.feed_checks(feed, visible, task, calendar, expect)])
    _judge_size(rows, feed.changed, task, review, expect)
    memory = _remember(rows, visible, calendar, feed, task, review, whole)
    held_inputs = {name: found.changes for name, found in holding.items()}
    return _as_accepted(rows, ids[bad_ids | ids.isin(pull.totals)]), memory.model_copy(
        update={"zone": clock.zone, "held_inputs": held_inputs}
    )


def _judge_size(rows: pd.DataFrame, changed: int, task: Task, review: Review, expect: Evaluator) -> None:
    """The last check, after which any rejection takes effect."""
    review.judge([checks.share_check(review.bad_share(changed), review.worst, task)])
    if review.memory is None:
        review.judge([checks.first_pull_check(rows, expect)])
    if review.rejection:
        raise DataRejected(review.rejection)


def _remember(
    rows: pd.DataFrame, visible: Visible, calendar: Calendar, feed: Feed, task: Task, review: Review, whole: bool
) -> Memory:
    before = review.memory
    times = rows["time"].where(rows["value"].notna())
    ends = pd.DatetimeIndex([times.min(), times.max(), *([before.oldest, before.newest] if before else [])])
    judged = pd.DatetimeIndex([ends.max(), visible.newest, before.judged_until if before else None])
    negative = rows["series"][rows["value"] < 0].unique()
    launches = (before.launches if before and not whole else {}) | visible.launches
    return Memory(
        calendar=calendar,
        oldest=ends.min(),
        newest=ends.max(),
        judged_until=judged.max(),
        negative_series=tuple(sorted({*(before.negative_series if before else ()), *negative})),
        launches={name: span for name, span in launches.items() if span[1] > ends.max()},
        tolerated=before.tolerated if before and visible.rows.empty else review.counts,
        held=feed.changes if task.checks.unit_change == "set_aside" else {},
        frozen=feed.frozen["value"].to_dict(),
    )


def _as_accepted(rows: pd.DataFrame, bad_ids: pd.Index) -> pd.DataFrame:
    rows = rows.assign(series=rows["series"].cat.remove_categories(bad_ids))
    if "instant" in rows:
        rows = rows.assign(time=rows["instant"]).drop(columns="instant")
    return rows.reset_index(drop=True)


def _with_moments(set_aside: pd.DataFrame, zone: str | None) -> pd.DataFrame:
    """Give each row's time the type that accepted rows have."""
    wall = pd.DatetimeIndex(set_aside["moment"], dtype="datetime64[us]")
    if zone:
        wall = pd.DatetimeIndex(wall.where((wall.year > 1) & (wall.year < 9999)))
    return set_aside.assign(moment=wall.tz_localize(zone, np.ones(len(wall), bool), "NaT"))
