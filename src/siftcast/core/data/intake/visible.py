"""The rows that a cycle may see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask, as_array
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.observations import distinct_times, has_data, known_columns, select, wall_of, withhold
from siftcast.core.data.intake.pull import Pull
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import distinct, micros
from siftcast.core.time.strays import NEAR, plausible_span
from siftcast.core.time.zones import EASTERNMOST, WESTERNMOST, Clock, on_wall_clock


@dataclass(frozen=True)
class Visible:
    """Rows on the wall clock, under the pull's row numbers. Later rows keep only their known-ahead columns."""

    rows: pd.DataFrame
    due: Mask  # the rows dated up to ``as_of``, or not dated
    span: tuple[int, int]  # a time outside this is a stray
    newest: pd.Timestamp | None  # of the rows that are due and have a target, good or bad
    new_targets: pd.Series[float]  # of the new rows up to that time, but for the unreadable
    hidden: int  # targets dated after ``as_of``
    launches: dict[str, tuple[pd.Timestamp, pd.Timestamp]]  # the first and last times of series with future rows alone


def visible_rows(pull: Pull, task: Task, clock: Clock, memory: Memory | None) -> Visible:
    """Hide what is after ``as_of``, but for stray dates, which must be reported. Drop rows that say nothing."""
    rows = on_wall_clock(pull.frame, clock.zone, within_days=bool(memory and memory.calendar.zone))
    later, wall = _later(rows, clock), wall_of(rows)
    garbled = np.zeros(len(rows), bool)
    garbled[pull.unreadable["row"][pull.unreadable["column"] == "value"]] = True
    told = rows["value"].notna().to_numpy() | garbled

    times = distinct_times(rows, told & ~later)
    trusted = tuple(micros(pd.DatetimeIndex([memory.oldest, memory.newest] if memory else [])).tolist())
    span = _span(times, distinct_times(rows, later | ~told), trusted, clock)
    times = times[(times >= span[0]) & (times <= span[1])]
    newest = pd.Timestamp(times[-1], unit="us") if len(times) else None

    to_hide = later & (wall <= span[1])
    shown = withhold(rows, to_hide, known_columns(task))
    keep = has_data(shown) | (garbled & ~to_hide)
    recent = (wall > (trusted[1] if trusted else span[0])) & (wall <= times.max(initial=span[0]))
    codes = rows["series"].cat.codes.to_numpy() + 1  # 0 is no id
    started = np.bincount(codes[told & ~later], minlength=len(rows["series"].cat.categories) + 1) > 0
    # A hidden target alone does not announce a launch: nothing of its row was known at ``as_of``.
    coming = ~started[codes] & (keep | ~told) & (wall > max((*times[-1:], *trusted, span[0]))) & (wall <= span[1])
    ends = rows["time"][coming].groupby(rows["series"][coming], observed=True).agg(["min", "max"])
    launches = {str(name): (first, last) for name, first, last in ends.itertuples()}
    seen = np.bincount(codes[keep | ~later | coming], minlength=1)[1:]
    shown = select(shown, keep)
    unseen = shown["series"].cat.categories.delete(np.flatnonzero(seen))
    if len(unseen):
        shown = shown.assign(series=shown["series"].cat.remove_categories(unseen))
    new_targets, hidden = rows["value"][recent & ~garbled], int((told & to_hide).sum())
    return Visible(shown, ~later[keep], span, newest, new_targets, hidden, launches)


def _later(rows: pd.DataFrame, clock: Clock) -> Mask:
    """The rows dated after ``as_of``. Times without a zone count as UTC, unless the rows show that they are not."""
    later = clock.is_later(rows)
    if not clock.zone_unknown or not later.any():
        return later
    times, values = rows["time"], rows["value"]
    ahead = later & values.notna() & (times < clock.now + pd.Timedelta(NEAR, "us"))
    if not ahead.any():
        return later
    last = times[ahead].max()
    if not values[ahead].any():
        # Zeros hold the place of what is still to come. West of UTC, they begin before ``as_of``.
        return as_array(times > max(clock.now - WESTERNMOST, times[~later & (values.abs() > 0)].max()))
    if clock.live and last <= clock.now + EASTERNMOST and values[times == last].any():
        return np.asarray(times > last)  # east of UTC, what has just happened is dated after now
    return later


def _span(times: Ints, others: Ints, trusted: tuple[int, ...], clock: Clock) -> tuple[int, int]:
    """The plausible span of the ``times`` with a target, stretched over any run of later and known-ahead rows."""
    if not len(times) and not trusted:
        return plausible_span(others) if len(others) else (0, 0)
    low, high = plausible_span(times, trusted)
    beyond = times[times > high]
    if len(beyond) and beyond[0] < clock.wall(clock.now) - NEAR:
        return low, high
    if len(beyond):  # a feed that has only just come back from a long outage
        trusted = (*trusted, int(times[len(times) // 2]), int(times[-1]))
    elif not len(others):
        return low, high
    return low, max(high, plausible_span(distinct(times, others), trusted)[1])
