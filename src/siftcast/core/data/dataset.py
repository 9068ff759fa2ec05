"""Decide which series are forecast, and from when."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import SET_ASIDE, History, periods_of_silence
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.issues import issued_grids, leads_for
from siftcast.core.data.panel import Panel
from siftcast.core.data.table import times_after
from siftcast.core.errors import DataRejected
from siftcast.core.limits import MAX_FORECASTS, check_limit
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar


@dataclass(frozen=True)
class Dataset:
    """The active series on one grid, and a ``state`` and ``detail`` for every ``series`` of the job."""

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


@dataclass(frozen=True)
class _Lives:
    """How far each series of a history has got. Arrays are [series], and numbers are periods."""

    first: Ints
    last: Ints
    seen: Mask  # has a value in the history as loaded; otherwise ``first`` and ``last`` mean nothing
    older: Mask
    held: Mask
    active: Mask
    late: Mask
    origin: int  # the newest period that at least half of the active series have reached


def gaps_are_zero(task: Task) -> bool:
    return task.gaps == "zero" or (task.gaps is None and task.aggregate in ("sum", "count"))


def build_dataset(history: History, task: Task, memory: Memory) -> Dataset:
    """Put the active series on the calendar's grid, to be forecast from the newest period that most have reached."""
    calendar, zeros = memory.calendar, gaps_are_zero(task)
    lives = _lives(history, memory, zeros)
    active = np.flatnonzero(lives.active)
    check_limit(len(active) * task.horizon, MAX_FORECASTS, "forecasts", "shorten the horizon or split the job")

    origins = np.maximum(lives.last[active], lives.origin)
    start, stop = int(lives.first[active].min()), int(origins.max()) + 1
    steps = 1 + max(int(times_after(calendar, int(each), task.horizon)[1].max()) for each in np.unique(origins))
    y = history.on_grid("value", calendar, active, start, stop)
    if zeros:
        gaps = np.isnan(y)
        first = np.where(lives.older, start, lives.first)[active]
        _fill_zeros(y, calendar, start, first, np.where(lives.late[active], lives.last[active], origins))
        if SET_ASIDE in history.values:
            y[gaps & (history.on_grid(SET_ASIDE, calendar, active, start, stop) == 1)] = np.nan

    def regressors(names: tuple[str, ...], until: int) -> dict[str, Floats]:
        stored = [name for name in names if REGRESSOR + name in history.values]
        return {name: history.on_grid(REGRESSOR + name, calendar, active, start, until) for name in stored}

    panel = Panel(
        ids=tuple(np.array(history.ids, object)[active]),
        calendar=calendar,
        start=start,
        y=y,
        origins=origins - start,
        steps=steps,
        known=regressors(task.columns.known, stop + steps),
        past=regressors(task.columns.past, stop),
        levels={name.removeprefix(REGRESSOR): levels for name, levels in history.levels.items()},
        bounds=_bounds(task, memory),
        issued=issued_grids(history, task.columns.known, task.horizon, calendar, active, start, stop + steps),
        leads=leads_for(task.horizon),
        keys={name: values[active] for name, values in history.keys.items()},
    )
    return Dataset(panel, _states(history.ids, calendar, lives))


def _lives(history: History, memory: Memory, zeros: bool) -> _Lives:
    calendar = memory.calendar
    times = history.instants(calendar)
    present = ~np.isnan(history.values["value"]) & calendar.is_open(times)
    counts = present.sum(axis=1)
    if not counts.any():
        raise DataRejected("No series has a value at an open time. Check the target column and the frequency.")
    periods, patience, seen = calendar.periods(times), periods_of_silence(calendar), counts > 0
    newest = _newest_period(present, periods, patience)
    first = np.where(seen, periods[present.argmax(axis=1)], newest)
    last = np.where(seen, periods[_last_column(present)], newest)
    older = np.zeros(len(seen), bool) if history.older is None else history.older
    held = pd.Index(history.ids).isin([name for name, change in memory.held.items() if change.until is None])

    usual_gap = (last - first) / np.maximum(counts - 1, 1)
    active = seen & (newest - last <= np.maximum(patience, 3 * usual_gap))
    silence_is_zero = zeros & ~held  # a series whose rows are held has not sold nothing
    active |= silence_is_zero & (seen | older)
    origin = newest if zeros else int(np.sort(last[active])[active.sum() // 2])
    return _Lives(first, last, seen, older, held, active, active & (last < origin) & ~silence_is_zero, origin)


def _last_column(present: Mask) -> Ints:
    return np.asarray(present.shape[1] - 1 - present[:, ::-1].argmax(axis=1))


def _newest_period(present: Mask, periods: Ints, patience: int) -> int:
    """The period that silence is measured from. One value far beyond all others does not put them out of date."""
    reached = np.flatnonzero(present.any(axis=0))
    lone = len(reached) > 2 and len(present) > 1 and present[:, reached[-1]].sum() == 1
    return int(periods[reached[-2 if lone and periods[reached[-1]] - periods[reached[-2]] > patience else -1]])


def _fill_zeros(y: Floats, calendar: Calendar, start: int, first: Ints, last: Ints) -> None:
    """Fill each series' gaps from its ``first`` period to its ``last``, except where the source was closed."""
    periods = start + np.arange(y.shape[1])
    gaps = np.isnan(y)
    closed = calendar.times(periods).isna() | calendar.is_holiday(periods)
    if calendar.open_slots and (unreported := gaps.all(axis=0)).mean() < 0.1:
        closed |= unreported  # a source that keeps business hours also keeps holidays
    y[gaps & ~closed & (periods >= first[:, None]) & (periods <= last[:, None])] = 0


def _bounds(task: Task, memory: Memory) -> tuple[float, float]:
    high = np.inf if task.max is None else task.max
    floor = -np.inf if memory.negative or high <= 0 else 0.0
    return floor if task.min is None else task.min, high


def _states(ids: tuple[str, ...], calendar: Calendar, lives: _Lives) -> pd.DataFrame:
    retired = (lives.seen | lives.older) & ~lives.held
    state = np.select([lives.late, lives.active, retired], ["late", "ok", "inactive"], "failed")
    detail = np.select([state == "ok", lives.older], ["", "no recent value"], "no usable value yet").astype(object)
    if (behind := lives.seen & (state != "ok")).any():
        detail[behind] = "no value since " + calendar.text(lives.last[behind]).astype(object)
    detail[lives.held & (state != "ok")] += "; newer values are held, as their unit seems to have changed"
    return pd.DataFrame({"series": ids, "state": state, "detail": detail}, dtype="str")
