"""The series and the periods that go into arrays, so that memory follows the live data.

An array of every series by every period is mostly empty when series come and go, or when a few are much longer than
the rest. What is left out is decided here, from a few numbers for each series, before any array is made.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask
from siftcast.core.data.dataset import gaps_are_zero
from siftcast.core.data.history import History, periods_of_silence, periods_to_check
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.observations import select
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.states import Progress, describe, held_series, newest_period, through_ignored
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar, distinct

SMALL_GRID = 4_000_000  # cells; a history of this size is never cut
EMPTIEST = 4  # a larger one has at most this many cells for each that lies within a series' life
FEWEST_SEASONS, FEWEST_PERIODS = 30, 120  # a cut leaves what the models need to scale a series
_GAPS = 4  # one more than makes a series inactive, as that is judged on open times alone


@dataclass(frozen=True)
class Lives:
    """When each series had values. Arrays are [series], and numbers are periods."""

    ids: pd.Index
    first: Ints
    last: Ints
    counts: Ints  # where this is 0, ``first`` and ``last`` mean nothing
    older: Mask  # has values before those that were counted
    reached: Ints  # the periods in which any series has a target, in order

    @classmethod
    def from_frame(cls, rows: pd.DataFrame, task: Task, calendar: Calendar) -> Self:
        present, ids = rows[signs_of_life(task)].notna().any(axis=1).to_numpy(), rows["series"].cat.categories
        rows = select(rows[["series", "time", "value"]], present)
        periods, codes = periods_of_rows(rows, calendar), rows["series"].cat.codes.to_numpy()
        first, last = np.full(len(ids), periods.max()), np.full(len(ids), periods.min())
        np.minimum.at(first, codes, periods)
        np.maximum.at(last, codes, periods)
        reached = distinct(pd.unique(periods[rows["value"].notna()]))
        return cls(ids, first, last, np.bincount(codes, minlength=len(ids)), np.zeros(len(ids), bool), reached)


@dataclass(frozen=True)
class Needs:
    """What a caller needs beyond the series that may be active."""

    recent: int = 0  # every series with a value in so many of the newest periods
    reach: int = 0  # so many periods, however empty
    series: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scope:
    series: Mask  # of the lives
    start: int | None  # the first period to load, if any are left out
    left_out: pd.DataFrame  # the other series' states


def signs_of_life(task: Task) -> list[str]:
    """The columns in which a value shows that a series is still there. A stock-out may have no target."""
    return ["value", *([REGRESSOR + task.columns.available] if task.columns.available else [])]


def named_series(task: Task, memory: Memory, needs: Needs) -> list[str]:
    """The series that a check or a state may concern although they have no recent value."""
    ignored = [name for entry in task.ignore for name in entry.series]
    return [*needs.series, *memory.launches, *memory.held, *ignored]


def scope_of(lives: Lives, task: Task, memory: Memory, needs: Needs) -> Scope:
    """Every series that may be active, as far back as most of them go."""
    calendar, seen = memory.calendar, lives.counts > 0
    if not len(lives.reached):
        return Scope(np.ones(len(seen), bool), None, pd.DataFrame())
    recent = max(needs.recent, periods_to_check(calendar))
    reporting = int((seen & (lives.last >= lives.reached[-1])).sum())
    newest = newest_period(lives.reached, reporting == 1 and len(seen) > 1, periods_of_silence(calendar))
    last = through_ignored(lives.last, task, calendar, lives.ids.tolist(), int(lives.reached[0]), newest)
    usual_gap = (lives.last - lives.first) / np.maximum(lives.counts - 1, 1)
    kept = seen & (newest - last <= np.maximum(recent, _GAPS * usual_gap))
    kept |= lives.ids.isin(named_series(task, memory, needs))
    if gaps_are_zero(task):  # a series without rows has sold nothing
        kept |= seen | lives.older

    loaded_ages = np.where(seen, newest + 1 - lives.first, 0)
    ages = np.where(lives.older, newest + 1 - lives.reached[0], loaded_ages)[kept]
    least = max(needs.reach, FEWEST_SEASONS * calendar.short_season, FEWEST_PERIODS)
    periods = max(recent, min(int(ages.max()), max(_filled_width(ages.clip(0)), least)))
    start = newest + 1 - periods
    cut = start > lives.reached[0] or (seen & ~kept).any()
    return Scope(kept, max(start, int(lives.reached[0])) if cut else None, _states(lives, ~kept, memory, newest))


def live_history(rows: pd.DataFrame, task: Task, memory: Memory, needs: Needs) -> History:
    """Accepted rows as arrays, within their scope."""
    calendar = memory.calendar
    lives = Lives.from_frame(rows, task, calendar)
    scope = scope_of(lives, task, memory, needs)
    wanted, older = scope.series[rows["series"].cat.codes], None
    if scope.start is not None:
        wanted &= periods_of_rows(rows, calendar) >= scope.start
        older = ((lives.counts > 0) & (lives.first < scope.start))[scope.series]
    rows = select(rows, wanted)
    rows = rows.assign(series=rows["series"].cat.set_categories(lives.ids[scope.series]))
    return replace(History.from_frame(rows), older=older, left_out=scope.left_out)


def periods_of_rows(rows: pd.DataFrame, calendar: Calendar) -> Ints:
    """Each row's period. Most rows share their time with many others."""
    codes, times = pd.factorize(rows["time"])
    return calendar.periods(pd.DatetimeIndex(times))[codes]


def _filled_width(ages: Ints) -> int:
    """The most periods for which an array of series with these ages is small, or full enough."""
    ages = np.sort(ages)
    # Between two ages, the cells within lives are those of the younger series, plus the width for each of the others.
    younger, others = np.cumsum(ages), len(ages) - 1 - np.arange(len(ages))
    excess = len(ages) - EMPTIEST * others
    widths = EMPTIEST * younger[excess > 0] // excess[excess > 0]
    return max(int(widths.min()), SMALL_GRID // len(ages))


def _states(lives: Lives, which: Mask, memory: Memory, newest: int) -> pd.DataFrame:
    ids, never = tuple(lives.ids[which]), np.zeros(which.sum(), bool)
    seen, held = lives.counts[which] > 0, held_series(ids, memory)
    progress = Progress(
        lives.first[which], lives.last[which], seen, lives.older[which], never, held, never, never, newest
    )
    return describe(ids, memory.calendar, progress)
