"""Forecasts from past origins, each made as `siftcast forecast --as-of` would have made it."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from siftcast.api import ValidatedData, as_text, prepare
from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.history import History
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.keys import with_id_columns
from siftcast.core.data.panel import Panel
from siftcast.core.data.scope import periods_of_rows
from siftcast.core.ensemble.forecast import forecast
from siftcast.core.errors import UsageError
from siftcast.core.evaluate.live import with_baseline
from siftcast.core.planning.comparison import DEFAULT_WINDOWS, NAIVE, THEIRS, BacktestResult, past_origins
from siftcast.core.planning.plan import make_plan
from siftcast.core.search import search
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.sources.past_forecasts import read_past_forecasts
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import read_as_of, split_settings
from siftcast.sources.table import Table


def backtest(
    frame: pd.DataFrame | pd.Series,
    horizon: int,
    *,
    windows: int | None = None,
    stride: int | None = None,
    against: pd.DataFrame | None = None,
    as_of: datetime | str | None = None,
    **settings: Any,
) -> BacktestResult:
    """Forecast from ``windows`` past origins, ``stride`` periods apart, and score the forecasts.

    The other keywords are those of ``forecast``, and ``by`` and ``over`` score totals too. ``against`` holds your own
    past forecasts: the id and time columns, ``forecast``, and perhaps ``origin``. The result has a ``verdict``, and the
    frames ``models``, ``by_step``, ``by_series``, ``by_origin`` and ``forecasts``.
    """
    if not isinstance(against, pd.DataFrame | None):
        raise UsageError(f"against must be a pandas DataFrame, not a {type(against).__name__}")
    task, reading = split_settings(horizon=horizon, **settings)
    pull = pull_frame(frame, task, reading)
    whole = prepare(pull, task, read_as_of(as_of))
    for message in whole.warnings:
        warnings.warn(message, stacklevel=2)
    return run_backtest(
        lambda _: pull, whole, task, windows, stride, None if against is None else Table.from_frame(against)
    )


def run_backtest(
    pull_as_of: Callable[[datetime], Pull],
    whole: ValidatedData,
    task: Task,
    windows: int | None,
    stride: int | None,
    against: Table | None,
    progress: Callable[[str], None] = lambda _: None,
) -> BacktestResult:
    """The checks, the search and the fit run afresh at each origin, so that nothing later can reach its forecast."""
    latest, calendar = whole.dataset.panel, whole.dataset.panel.calendar
    theirs = (
        None
        if against is None
        else _on_grid(read_past_forecasts(against, pull_as_of(_as_of(calendar, latest.now, task)).columns), whole)
    )
    forecasts, totals = [], []
    for origin in _origins(latest, task.horizon, windows, stride, theirs).tolist():
        progress(f"Forecasting from {calendar.text(origin)}")
        as_of = _as_of(calendar, origin, task)
        seen = prepare(_until(pull_as_of(as_of), calendar, origin), task, as_of)
        panel, label = (
            seen.dataset.panel,
            calendar.local(np.array([origin])).tz_localize(calendar.zone, True, "shift_forward")[0],
        )
        distribution = forecast(panel, search(panel, task).recipe).distribution
        table = with_baseline(make_plan(panel, distribution, task).forecasts, panel).rename(columns={"naive": NAIVE})
        periods = calendar.periods(pd.DatetimeIndex(table["time"]))
        table = table.assign(
            origin=label, actual=_actuals(whole, panel.ids, table["series"].cat.codes.to_numpy(), periods)
        )
        if theirs is not None:
            own = theirs[theirs["origin"] == origin] if "origin" in theirs else theirs
            points = pd.MultiIndex.from_arrays([table["series"].astype("str"), periods])
            table[THEIRS] = own.set_index(["series", "period"])["value"].reindex(points).to_numpy()
        forecasts.append(as_text(table[periods > origin]))
        if task.totals:
            from siftcast.core.planning.totals import total_table

            times = panel.calendar.local((panel.start + panel.origins[:, None] + 1 + np.arange(panel.steps)).ravel())
            series = np.arange(panel.size).repeat(panel.steps)
            actuals = _actuals(whole, panel.ids, series, calendar.periods(times)).reshape(panel.size, -1)
            totals.append(total_table(panel, distribution, seen.history, task, actuals)[0].assign(origin=label))

    table = with_id_columns(pd.concat(forecasts, ignore_index=True), whole.id_columns)
    result = BacktestResult(as_text(table), pd.concat(totals, ignore_index=True) if totals else None)
    if result.points.empty:
        what = "an actual" if theirs is None else "both an actual and one of yours"
        raise UsageError(f"no forecast from these origins has {what}; ask for more windows")
    return result


def _as_of(calendar: Calendar, origin: int, task: Task) -> datetime:
    """When the origin's value is known: transactions fill a period to its end, and loose times may come late."""
    start, following = calendar.local(np.array([origin, origin + 1]))
    return (
        following if task.aggregate else start + (following - start) / 2 if calendar.loose else start
    ).to_pydatetime()


def _until(pull: Pull, calendar: Calendar, origin: int) -> Pull:
    """``as_of`` shows the rows at its very time, which at a period's end belong to the next."""
    frame, following = pull.frame, calendar.local(np.array([origin + 1]))[0]
    later = calendar.wall(pd.DatetimeIndex(frame["time"])) == following
    observed = ("value", *(REGRESSOR + name for name in pull.columns.past))
    return replace(pull, frame=frame.assign(**{name: frame[name].mask(later) for name in observed}))


def _actuals(whole: ValidatedData, ids: tuple[str, ...], series: Ints, periods: Ints) -> Floats:
    """Values that the job would learn from, and those of series that have ended since."""
    panel, rows, start = whole.dataset.panel, whole.validation.accepted, int(periods.min())
    held = periods_of_rows(rows, panel.calendar)
    rows = rows.loc[(held >= start) & (held <= periods.max()), ["series", "time", "value"]]
    history = History.from_frame(rows.assign(series=rows["series"].cat.set_categories(ids)).dropna())
    active = pd.Index(panel.ids).get_indexer(pd.Index(ids))
    grid = history.on_grid("value", panel.calendar, np.arange(len(ids)), start, int(periods.max()) + 1)
    grid[active >= 0] = np.nan
    actuals, columns = grid[series, periods - start], periods - panel.start
    within = (active[series] >= 0) & (columns >= 0) & (columns < panel.width)
    actuals[within] = panel.y[active[series][within], columns[within]]
    return actuals


def _on_grid(rows: pd.DataFrame, whole: ValidatedData) -> pd.DataFrame:
    """The user's forecasts by ``series`` and ``period``, and by the ``origin`` that each could see up to."""
    calendar, ids = whole.dataset.panel.calendar, whole.validation.accepted["series"].cat.categories
    if not whole.id_columns:
        rows = rows.assign(series=ids[0])
    if len(rows) and not rows["series"].isin(ids).any():
        raise UsageError(
            f"the forecasts to compare with name series such as '{rows['series'].iloc[0]}', "
            f"and the data such as '{ids[0]}'; use the data's names"
        )
    rows = rows[rows["series"].isin(ids)].assign(period=lambda some: calendar.periods(pd.DatetimeIndex(some["time"])))
    if "issued" in rows:
        rows = rows.sort_values("issued")
        issued = calendar.periods(pd.DatetimeIndex(rows["issued"]))
        rows["origin"] = np.minimum(issued, rows.groupby("issued")["period"].transform("min") - 1)
        rows = rows.drop_duplicates(["origin", "series", "period"], keep="last")
    elif (twice := rows.drop_duplicates(["series", "period", "value"]).duplicated(["series", "period"])).any():
        first = rows[twice].iloc[0]
        raise UsageError(
            f"the forecasts to compare with have several values for '{first['series']}' at {first['time']}; "
            "give one for each period, or add a column origin that says when each was made"
        )
    rows = rows[rows["period"].between(whole.dataset.panel.start + 2, whole.dataset.panel.now)]
    if rows.empty:
        span = " to ".join(calendar.text(np.array([whole.dataset.panel.start, whole.dataset.panel.now])))
        raise UsageError(f"none of the forecasts to compare with is for a time with an actual; give some for {span}")
    return rows if "origin" in rows else rows.drop_duplicates(["series", "period"])


def _origins(panel: Panel, horizon: int, windows: int | None, stride: int | None, theirs: pd.DataFrame | None) -> Ints:
    """The user's own origins, if the forecasts to compare with have them. Otherwise windows end where those do."""
    origins = past_origins(panel, horizon, windows, stride)
    if theirs is not None and "origin" in theirs:
        own = np.unique(theirs["origin"][theirs["origin"] > panel.start])
        return own[-(windows or DEFAULT_WINDOWS) :] if len(own) else origins
    if theirs is not None and theirs["period"].max() <= origins[0]:
        return past_origins(panel, horizon, windows, stride, int(theirs["period"].max()))
    return origins
