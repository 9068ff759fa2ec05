"""Decide which series are forecast, and from when."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.exclusions import availability, exclude, exclude_repeats
from siftcast.core.data.history import SET_ASIDE, History
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.issues import issued_grids, leads_for
from siftcast.core.data.panel import Panel
from siftcast.core.data.states import describe, progress_of
from siftcast.core.data.table import times_after
from siftcast.core.errors import DataRejected
from siftcast.core.limits import MAX_FORECASTS, check_limit
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar


@dataclass(frozen=True)
class Dataset:
    """The active series on one grid, and a ``state`` and ``detail`` for each ``series`` where those may be new."""

    panel: Panel
    states: pd.DataFrame

    def states_after(self, fallbacks: Mapping[str, str]) -> pd.DataFrame:
        """The states once the engine has said which series fell back, and why. A late series stays late."""
        reasons = self.states["series"].map(dict(fallbacks)).astype("str")
        fell, on_time = reasons.notna(), self.states["state"] == "ok"
        detail = reasons.where(on_time, self.states["detail"] + "; " + reasons)
        return self.states.assign(
            state=self.states["state"].mask(fell & on_time, "fallback"), detail=self.states["detail"].mask(fell, detail)
        )


def gaps_are_zero(task: Task) -> bool:
    return task.gaps == "zero" or (task.gaps is None and task.aggregate in ("sum", "count"))


def build_dataset(history: History, task: Task, memory: Memory) -> Dataset:
    """Put the active series on the calendar's grid, to be forecast from the newest period that most have reached."""
    assert isinstance(task.events, dict), "a source of events is read first"
    calendar, zeros = memory.calendar, gaps_are_zero(task)
    progress = progress_of(history, task, memory, zeros)
    active = np.flatnonzero(progress.active)
    check_limit(len(active) * task.horizon, MAX_FORECASTS, "forecasts", "shorten the horizon or split the job")

    origins = np.maximum(progress.last[active], progress.origin)
    start, stop = int(progress.first[active].min()), int(origins.max()) + 1
    steps = 1 + max(int(times_after(calendar, int(each), task.horizon)[1].max()) for each in np.unique(origins))
    y = history.on_grid("value", calendar, active, start, stop)
    if zeros:
        gaps = np.isnan(y)
        first = np.where(progress.older, start, progress.first)[active]
        _fill_zeros(y, calendar, start, first, np.where(progress.late[active], progress.last[active], origins))
        if SET_ASIDE in history.values:
            y[gaps & (history.on_grid(SET_ASIDE, calendar, active, start, stop) == 1)] = np.nan
    ids, flags = np.array(history.ids, object)[active], availability(history, task)
    available = flags.on_grid("value", calendar, active, start, stop) if flags else None
    exclude(y, available, task, calendar, list(ids), start)
    exclude_repeats(y, pd.Index(ids).isin(list(memory.frozen)), calendar)
    if np.isnan(y).all():
        raise DataRejected("No value is left to learn from. Check ignore and columns.available.")

    def regressors(names: tuple[str, ...], until: int) -> dict[str, Floats]:
        stored = [name for name in names if REGRESSOR + name in history.values]
        return {name: history.on_grid(REGRESSOR + name, calendar, active, start, until) for name in stored}

    panel = Panel(
        ids=tuple(ids),
        calendar=calendar,
        start=start,
        y=y,
        origins=origins - start,
        steps=steps,
        known=regressors(task.columns.known, stop + steps),
        past=regressors(tuple(name for name in task.columns.past if name != task.columns.available), stop),
        levels={name.removeprefix(REGRESSOR): levels for name, levels in history.levels.items()},
        bounds=(-np.inf if task.min is None else task.min, np.inf if task.max is None else task.max),
        issued=issued_grids(history, task.columns.known, task.horizon, calendar, active, start, stop + steps),
        leads=leads_for(task.horizon),
        keys={name: values[active] for name, values in history.keys.items()},
        events=task.events,
        negative=pd.Index(ids).isin(memory.negative_series) | (y < 0).any(axis=1),
    )
    return Dataset(panel, pd.concat([describe(history.ids, calendar, progress), history.left_out], ignore_index=True))


def _fill_zeros(y: Floats, calendar: Calendar, start: int, first: Ints, last: Ints) -> None:
    """Fill each series' gaps from its ``first`` period to its ``last``, except where the source was closed."""
    periods = start + np.arange(y.shape[1])
    gaps = np.isnan(y)
    closed = calendar.times(periods).isna() | calendar.is_holiday(periods)
    if calendar.open_slots and (unreported := gaps.all(axis=0)).mean() < 0.1:
        closed |= unreported  # a source that keeps business hours also keeps holidays
    y[gaps & ~closed & (periods >= first[:, None]) & (periods <= last[:, None])] = 0
