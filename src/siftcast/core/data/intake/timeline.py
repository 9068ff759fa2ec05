"""Settle a job's calendar from a pull and from what earlier cycles found."""

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints
from siftcast.core.data.intake.findings import Context
from siftcast.core.data.intake.observations import distinct_times, wall_of
from siftcast.core.errors import DataRejected
from siftcast.core.spec.frequency import read_frequency
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar, distinct, micros
from siftcast.core.time.frequency import Spacing, infer_grid, refuse_scattered, stated_grid, still_fits
from siftcast.core.time.opening import WEEKDAYS, closed_holidays, open_slots

SAMPLED_SERIES = 200


def settle_grid(rows: pd.DataFrame, task: Task, context: Context, zone: str | None) -> Calendar:
    """The stored grid while it explains the rows, or else the one that they show. It is open as it was before."""
    stored = context.memory.calendar if context.memory else None
    if stored and (rows["value"].isna().all() or (task.frequency and task.aggregate)):
        return stored
    spacing = _spacing(rows, context)
    if stored and still_fits(stored, spacing, stated=bool(task.frequency)):
        return stored
    if task.frequency:
        grid = stated_grid(spacing, read_frequency(task.frequency), aggregated=bool(task.aggregate))
    else:
        grid = infer_grid(spacing)
        opened = _with_opening(grid, distinct(spacing.times), task, complete=True)
        refuse_scattered(opened, spacing, task.gaps == "zero" or bool(task.aggregate))
    if stored and (stored.unit == "minute") == (grid.unit == "minute"):
        zone = stored.zone
    elif stored and zone:
        raise DataRejected(
            f"Rows came once each {stored.name} and now come once each {grid.name}. Set 'frequency' to choose."
        )
    return grid.model_copy(update={"zone": zone if grid.unit == "minute" else None})


def settle_opening(grid: Calendar, rows: pd.DataFrame, task: Task, context: Context) -> Calendar:
    """The grid with its closed times, as the observations show them."""
    times = distinct(distinct_times(rows, rows["value"].notna().to_numpy()), _stored(context)[1])
    if not len(times):
        return grid
    complete = context.memory is None or times[0] <= micros(pd.DatetimeIndex([context.memory.oldest]))[0]
    calendar = _with_opening(grid, times, task, complete)
    if task.holidays:
        closed = closed_holidays(calendar, times, task.holidays)
        return calendar.model_copy(update={"country": task.holidays if closed else None, "closed_holidays": closed})
    return calendar


def _with_opening(grid: Calendar, times: Ints, task: Task, complete: bool) -> Calendar:
    stated = task.frequency and read_frequency(task.frequency).weekdays
    return grid.model_copy(update={"open_slots": WEEKDAYS if stated else open_slots(grid, times, complete)})


def _spacing(rows: pd.DataFrame, context: Context) -> Spacing:
    """The spacing of a sample of the series, pulled and stored together."""
    codes, valued = rows["series"].cat.codes.to_numpy(), rows["value"].notna().to_numpy()
    present = np.flatnonzero(np.bincount(codes[valued]))
    chosen = present[:: len(present) // SAMPLED_SERIES + 1]
    sampled = valued & np.isin(codes, chosen, kind="table")
    series, times = codes[sampled].astype(np.int64), wall_of(rows)[sampled]
    if context.memory and context.recent:
        places = pd.Index(context.recent.ids).get_indexer(rows["series"].cat.categories[chosen])
        stored, columns = np.nonzero(~np.isnan(context.recent.values["value"][places[places >= 0]]))
        series = np.r_[series, chosen[places >= 0][stored]]
        times = np.r_[times, _stored(context)[0][columns]]
    if context.memory and (times == times[0]).all():
        times = np.r_[times, micros(pd.DatetimeIndex([context.memory.newest]))]
        series = np.r_[series, -1]
    return Spacing.of(series, times)


def _stored(context: Context) -> tuple[Ints, Ints]:
    """The wall-clock times of the recent history: all of them, and those with a target."""
    if not (context.memory and context.recent):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    calendar = context.memory.calendar
    times = micros(calendar.wall(context.recent.instants(calendar)))
    return times, times[~np.isnan(context.recent.values["value"]).all(axis=0)]
