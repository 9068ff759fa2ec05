"""Known-ahead values as they were known some periods before their time."""

import math
from typing import Any

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.history import History
from siftcast.core.data.intake.pull import REGRESSOR, Issues
from siftcast.core.time.calendar import Calendar, micros

_LEADS = 4  # each costs as much memory as the column itself


def leads_for(horizon: int) -> tuple[int, ...]:
    """From 1 to the horizon in equal ratios, since a forecast ages fastest in its first periods."""
    return tuple(sorted({math.ceil(round(horizon ** (n / (_LEADS - 1)), 6)) for n in range(_LEADS)}))


def at_lead(column: str, lead: int) -> str:
    """The name under which a history holds an ``x:NAME`` column as it was known ``lead`` periods before."""
    return f"{lead}@{column}"


def column_of(name: str) -> str:
    """The inverse of ``at_lead``. Any other name is its own column."""
    return name.partition("@")[2] if name[0].isdecimal() else name


def period_of(times: pd.DatetimeIndex, calendar: Calendar) -> Ints:
    """The period that each time falls in."""
    return calendar.numbers(calendar.span(micros(calendar.wall(times)))[0])


def issues_at(issues: Issues, lead: int, calendar: Calendar, aggregated: bool) -> History:
    """For each period, the last values issued by the end of the period ``lead`` before it."""
    times, issued = (pd.DatetimeIndex(issues.rows[name]) for name in ("time", "issued"))
    periods = period_of(times, calendar) if aggregated else calendar.periods(times)
    in_time: Mask = period_of(issued, calendar) <= periods - lead
    rows = issues.rows.assign(period=periods)[in_time]
    names = [name for name in rows.columns if name.startswith(REGRESSOR)]
    latest = rows.groupby(["key", "period", "time"])[names].last()
    ways = {name: "mean" if rows[name].dtype == float else "last" for name in names}
    rows = latest.groupby(["key", "period"]).agg(ways).reset_index()
    keys = pd.Categorical(rows["key"], range(issues.keys.max() + 1))
    frame = rows[names].assign(series=keys, time=calendar.times(rows["period"].to_numpy()))
    shared, served = History.from_frame(frame.dropna(subset=["series", "time"])), issues.keys[issues.keys >= 0]
    values = {at_lead(name, lead): shared.values[name][served.to_numpy()] for name in names}
    levels = {at_lead(name, lead): levels for name, levels in shared.levels.items()}
    return History(tuple(served.index), shared.times, values, levels)


def issued_grids(
    history: History, known: tuple[str, ...], horizon: int, calendar: Calendar, series: Ints, start: int, stop: int
) -> dict[str, Floats]:
    """[series, periods, leads] for each of the known-ahead columns that the history has issues of."""
    names = {name: [at_lead(REGRESSOR + name, lead) for lead in leads_for(horizon)] for name in known}
    return {
        name: np.stack([history.on_grid(each, calendar, series, start, stop) for each in leads], axis=-1)
        for name, leads in names.items()
        if leads[0] in history.values
    }


def as_seen(
    frame: pd.DataFrame, history: History, calendar: Calendar, horizon: int, as_of: pd.Timestamp
) -> pd.DataFrame:
    """A pull's rows, with those after ``as_of`` taking the known-ahead values that the history had for them then."""
    dated = frame[frame["time"].notna()]
    origin = int(period_of(pd.DatetimeIndex([as_of]), calendar)[0])
    steps: Ints = period_of(pd.DatetimeIndex(dated["time"]), calendar) - origin
    series: Ints = pd.Index(history.ids).get_indexer(pd.Index(dated["series"]))
    ahead: Mask = (steps >= 1) & (steps <= horizon) & (series >= 0)
    rows, series, steps = dated.index[ahead], series[ahead], steps[ahead]
    leads: Ints = np.searchsorted(leads_for(horizon), steps)
    known = tuple(name.removeprefix(REGRESSOR) for name in frame.columns if name.startswith(REGRESSOR))
    everyone: Ints = np.arange(len(history.ids))
    for name, grid in issued_grids(history, known, horizon, calendar, everyone, origin, origin + horizon + 1).items():
        column = REGRESSOR + name
        values: Any = grid[series, steps, leads]
        seen: Any = pd.Series(values, rows).reindex(frame.index)
        if levels := history.levels.get(column):
            cells = (
                seen.map(dict(enumerate(levels))).astype("str").fillna(frame[column].astype("str")).astype("category")
            )
        else:
            cells = seen.fillna(frame[column])
        frame = frame.assign(**{column: cells})
    return frame
