"""Targets that stay stored but are not learnt from: those ignored, out of stock, or from a frozen feed."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.gappy import last_run
from siftcast.core.data.history import History, periods_of_silence
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import DAY, Calendar, micros

_WORDS = dict.fromkeys(("false", "f", "no", "n", "0"), 0.0) | dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0)


def as_flags(cells: pd.Series) -> Floats:
    """1 where a cell says available and 0 where it says not. NaN where it says neither."""
    if cells.dtype == float:
        return as_array(np.sign(cells.clip(lower=0)))
    words = cells.cat.categories.str.strip().str.lower().map(_WORDS)
    return np.append(words.to_numpy(float), np.nan)[cells.cat.codes]


def availability(history: History, task: Task) -> History | None:
    """The job's flags alone, as the column "value". A period's flag is the mean of its rows', so 1 or it ran out."""
    name = REGRESSOR + (task.columns.available or "")
    if name not in history.values:
        return None
    flags = history.values[name]
    if levels := history.levels.get(name):  # stored as text, from before the column had this role
        flags = np.append(as_flags(pd.Series(levels, dtype="category")), np.nan)[
            np.nan_to_num(flags, nan=-1).astype(int)
        ]
    return History(history.ids, history.times, {"value": flags})


def ignored_periods(task: Task, calendar: Calendar, ids: Sequence[str], periods: Ints) -> Iterator[tuple[Mask, Mask]]:
    """For each entry of ``ignore``, from the earliest: its series, and the periods that it touches."""
    if not task.ignore:
        return
    names, times = pd.Index(ids), calendar.local(periods)
    starts, ends = micros(times), micros(times) + 1  # a time alone does not say which end of its period it is
    if task.aggregate or times.is_month_start.all():
        ends = calendar.span(starts)[1]
    elif times.is_month_end.all():
        starts = micros(calendar.local(periods - 1)) + DAY
    for entry in sorted(task.ignore, key=lambda entry: entry.first):
        first, last = micros(pd.DatetimeIndex([entry.first, entry.last]))
        yield names.isin(entry.series) | (not entry.series), (starts <= last) & (ends > first)


def exclude(y: Floats, flags: Floats | None, task: Task, calendar: Calendar, ids: Sequence[str], start: int) -> None:
    """Blank the targets that are not to be learnt from. Both arrays are [ids, periods from ``start``]."""
    if flags is not None:
        y[flags < 1] = np.nan
    for series, periods in ignored_periods(task, calendar, ids, start + np.arange(y.shape[1])):
        y[np.ix_(series, periods)] = np.nan


def exclude_repeats(y: Floats, frozen: Mask, calendar: Calendar) -> None:
    """Blank the value that each ``frozen`` series keeps repeating, until it has lasted so long that it must be real."""
    rows = np.flatnonzero(frozen)
    run = last_run(y[rows])
    repeats = run & (run.cumsum(axis=1) > 1) & (run.sum(axis=1, keepdims=True) <= periods_of_silence(calendar))
    y[rows] = np.where(repeats, np.nan, y[rows])
