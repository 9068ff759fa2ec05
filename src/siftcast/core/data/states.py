"""Which series are up to date, late or inactive, and the period that forecasts start after."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask, as_array
from siftcast.core.data.exclusions import availability, ignored_periods
from siftcast.core.data.history import History, periods_of_silence, periods_to_check
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.recent import ENOUGH
from siftcast.core.errors import DataRejected
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar

_CHANCE = 1e-3  # of a run of empty periods, below which they are taken as not yet delivered


@dataclass(frozen=True)
class Progress:
    """How far each series of a history has got. Arrays are [series], and numbers are periods."""

    first: Ints
    last: Ints
    seen: Mask  # has a row in the history as loaded; otherwise ``first`` and ``last`` mean nothing
    older: Mask  # has values before that
    announced: Mask  # has only future rows
    held: Mask
    active: Mask
    late: Mask
    origin: int  # the newest period that at least half of the active series have reached


def progress_of(history: History, task: Task, memory: Memory, zeros: bool) -> Progress:
    """``zeros`` says that gaps are zeros."""
    calendar = memory.calendar
    times = history.instants(calendar)
    periods, patience = calendar.periods(times), periods_of_silence(calendar)
    present = ~np.isnan(history.values["value"]) & calendar.is_open(times)
    if not present.any():
        raise DataRejected("No series has a value at an open time. Check the target column and the frequency.")
    if flags := availability(history, task):
        # A stock-out may have no target. After the newest target, a row with known-ahead columns is the future.
        happened = (periods <= periods[present.any(axis=0)].max()) | (not task.columns.known)
        present |= (flags.values["value"] < 1) & calendar.is_open(times) & happened

    counts, reached = present.sum(axis=1), np.flatnonzero(present.any(axis=0))
    lone = len(present) + len(history.left_out) > 1 and present[:, reached[-1]].sum() == 1
    newest = newest_period(periods[reached], bool(lone), patience)
    seen = counts > 0
    from_start, from_end = present.argmax(axis=1), present[:, ::-1].argmax(axis=1)
    oldest, latest = periods[from_start], periods[-1 - from_end]
    first = np.where(seen, oldest, newest)
    last = np.where(seen, latest, newest)
    steps = np.maximum(counts - 1, 1)
    usual_gap = (last - first) / steps
    last = through_ignored(last, task, calendar, history.ids, int(periods[0]), newest)
    older = np.zeros(len(seen), bool) if history.older is None else history.older
    held = held_series(history.ids, memory)

    active = seen & (newest - last <= np.maximum(patience, 3 * usual_gap))
    sold_nothing = np.zeros(len(seen), bool)
    if zeros:
        earliest = np.where(older, periods[0], first)
        since = np.maximum(earliest, newest - periods_to_check(calendar) + 1)
        awaited = (newest - last <= patience) & _is_unusual_silence(present, periods, since, last, newest)
        sold_nothing = (seen | older) & ~held & ~awaited
    active |= sold_nothing
    ends = np.where(sold_nothing, newest, last)[active]
    origin = int(np.sort(ends)[active.sum() // 2])
    late = active & (last < origin) & ~sold_nothing

    # A launch has no past. It is forecast once its rows are within the horizon.
    spans = pd.DataFrame(memory.launches.values(), list(memory.launches), ["first", "last"], "datetime64[us]")
    wall, (now, end) = spans.reindex(history.ids), calendar.local(np.array([origin, origin + task.horizon]))
    announced = (wall["last"] > now).to_numpy() & ~seen & ~older & ~held
    active |= announced & (wall["first"] <= end).to_numpy()
    first, last = np.where(announced, origin + 1, first), np.where(announced, origin, last)
    return Progress(first, last, seen, older, announced, held, active, late, origin)


def newest_period(reached: Ints, lone: bool, patience: int) -> int:
    """The period that silence is measured from. One value far beyond all others does not put them out of date.

    ``lone`` says that only one of several series has a value in the last of the periods ``reached``.
    """
    return int(reached[-2 if lone and len(reached) > 2 and reached[-1] - reached[-2] > patience else -1])


def through_ignored(last: Ints, task: Task, calendar: Calendar, ids: Sequence[str], first: int, newest: int) -> Ints:
    """Each series' ``last`` period. One that was there when an ignored stretch began need not report during it."""
    if not task.ignore:
        return last
    loaded = np.arange(first, newest + 1)
    for series, ignored in ignored_periods(task, calendar, ids, loaded):
        if ignored.any():
            stretch = loaded[ignored]
            excused, extended = series & (last >= stretch[0] - 1), np.maximum(last, stretch[-1])
            last = np.where(excused, extended, last)
    return last


def held_series(ids: Sequence[str], memory: Memory) -> Mask:
    return pd.Index(ids).isin([name for name, change in memory.held.items() if change.until is None])


def _is_unusual_silence(present: Mask, periods: Ints, since: Ints, last: Ints, newest: int) -> Mask:
    """Whether a series is empty too seldom, from ``since`` to its ``last`` period, for its silence to be no sales.

    Periods in which no series has a row, such as holidays, are not counted.
    """
    columns = np.flatnonzero((periods >= since.min()) & (periods <= newest))
    columns = columns[present[:, columns].any(axis=0)]
    within = (periods[columns] >= since[:, None]) & (periods[columns] <= last[:, None])
    empty = within & ~present[:, columns]
    total = empty.cumsum(axis=1)
    run_starts = np.where(empty, 0, total)
    longest = (total - np.maximum.accumulate(run_starts, axis=1)).max(axis=1, initial=0)
    count, silence = within.sum(axis=1), (periods[columns] > last[:, None]).sum(axis=1)
    chance = (empty.sum(axis=1) / np.maximum(count, 1)) ** silence
    return as_array((count >= ENOUGH) & (silence > longest) & (chance < _CHANCE))


def describe(ids: tuple[str, ...], calendar: Calendar, progress: Progress) -> pd.DataFrame:
    """Each series' ``state``, and the ``detail`` of any but ok."""
    dormant = (progress.seen | progress.older | progress.announced) & ~progress.held
    state = np.select([progress.late, progress.active, dormant], ["late", "ok", "inactive"], "failed")
    details = {"": state == "ok", "no recent value": progress.older, "it starts after the horizon": progress.announced}
    detail = np.select(list(details.values()), list(details), "no usable value yet").astype(object)
    if (behind := progress.seen & (state != "ok")).any():
        detail[behind] = "no value since " + calendar.text(progress.last[behind]).astype(object)
    detail[progress.held & (state != "ok")] += "; newer values are held, as their unit seems to have changed"
    return pd.DataFrame({"series": ids, "state": state, "detail": detail}, dtype="str")
