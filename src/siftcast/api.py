"""One search and one forecast, with a job's first cycle's checks and engine, but no Prefect and no database."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from siftcast.core.data.dataset import Dataset, build_dataset, gaps_are_zero
from siftcast.core.data.history import History
from siftcast.core.data.intake.findings import Context, Validation
from siftcast.core.data.intake.pull import Pull
from siftcast.core.data.keys import keys_of, with_id_columns
from siftcast.core.data.scope import Needs, live_history
from siftcast.core.ensemble.forecast import forecast as retrain_and_predict
from siftcast.core.ensemble.recipe import Recipe, Score
from siftcast.core.errors import DataRejected, UsageError
from siftcast.core.planning.overrides import Override
from siftcast.core.planning.plan import make_plan
from siftcast.core.planning.spans import check_totals, periods_under_way
from siftcast.core.search import search
from siftcast.core.spec.job import Task
from siftcast.quality.validate import validate
from siftcast.sources.events import with_events
from siftcast.sources.overrides import overrides_from_frame
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import read_as_of, split_settings

Names = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class ValidatedData:
    """A pull that passed validation, on the grid of its calendar."""

    validation: Validation
    history: History
    dataset: Dataset
    id_columns: tuple[str, ...]
    in_future: int  # targets left out for being dated after now, where the caller named no ``as_of``

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the checks found. Old data is a fault in a feed, but not in a file that somebody chose."""
        failed = [finding for finding in self.validation.findings if not finding.passed]
        found = [finding.message for finding in failed if finding.check != "freshness"]
        if self.in_future:
            found.append(f"Values dated in the future are not used ({self.in_future:,}). Set as_of to include them.")
        return tuple(found)


@dataclass(frozen=True)
class Result:
    forecasts: pd.DataFrame
    totals: pd.DataFrame | None
    states: pd.DataFrame
    recipe: Recipe
    leaderboard: tuple[Score, ...]
    notes: tuple[str, ...]


def forecast(
    frame: pd.DataFrame | pd.Series,
    horizon: int,
    *,
    id: Names = None,
    time: Names = None,
    target: str | int | None = None,
    known: Names = None,
    past: Names = None,
    as_of: datetime | str | None = None,
    overrides: pd.DataFrame | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Forecast each series in ``frame`` for ``horizon`` periods.

    ``id``, ``time``, ``target``, ``known`` and ``past`` name columns, and are worked out where only one reading makes
    sense. Future values of known-ahead columns come as rows with an empty target. ``settings`` are the job file's
    keys for modelling, checks and reading, such as ``aggregate="sum"`` or ``missing=-200``. ``overrides`` has
    the id columns, ``from``, ``to``, and ``value`` or ``factor``.

    Returns the columns ``series, time, step, forecast, q05 ... q95``. Rows set aside and series that get no ordinary
    forecast are reported as warnings. A wrong call or unusable data raises ``ValueError``.
    """
    if settings.keys() & {"totals", "by", "over"}:
        raise UsageError("totals come from siftcast.totals(frame, horizon, by=..., over=...); call that")
    roles = {"id": id, "time": time, "target": target, "known": known, "past": past}
    return as_text(from_frame(frame, horizon, as_of, overrides, roles | settings).forecasts)


def totals(
    frame: pd.DataFrame | pd.Series,
    horizon: int,
    *,
    by: Names = None,
    over: Names = None,
    as_of: datetime | str | None = None,
    overrides: pd.DataFrame | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Forecast as ``forecast`` does, with its keywords, and add the forecasts up.

    ``by`` names id or static columns. ``over`` holds numbers of first steps, or "day", "week", "month", "quarter" or
    "year". Returns the columns ``level, member, span, first_time, last_time, forecast, q05 ... q95, so_far, complete``.
    """
    sums = from_frame(frame, horizon, as_of, overrides, {"totals": {}, "by": by, "over": over} | settings).totals
    assert sums is not None
    return as_text(sums)


def from_frame(
    frame: pd.DataFrame | pd.Series,
    horizon: int,
    as_of: datetime | str | None,
    overrides: pd.DataFrame | None,
    settings: dict[str, Any],
) -> Result:
    """Search and forecast, and warn the caller's caller of what the checks and the engine found."""
    task, reading = split_settings(horizon=horizon, **settings)
    pull = pull_frame(frame, task, reading)
    prepared = prepare(pull, task, read_as_of(as_of))
    corrections = overrides_from_frame(overrides, list(prepared.history.keys))
    result = search_and_forecast(prepared, task, overrides=corrections)
    for message in (*pull.notes, *prepared.warnings, *result.notes, *describe_states(result.states)):
        warnings.warn(message, stacklevel=3)
    return result


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """With plain text in place of categories, which surprise in a merge or a comparison."""
    return table.astype({name: "str" for name in table if table[name].dtype == "category"})


def prepare(pull: Pull, task: Task, as_of: datetime | None = None) -> ValidatedData:
    """Validate a pull as a job's first cycle does."""
    task = with_events(task).model_copy(update={"columns": pull.columns})
    validation = validate(pull, task, Context(), as_of or datetime.now(UTC), live=not as_of, one_off=True)
    if validation.rejection or not validation.memory:
        raise DataRejected(validation.rejection or "there are no rows to forecast from")
    rows = validation.accepted
    if gaps_are_zero(task) and validation.set_aside_count:
        marks = validation.set_aside_marks()
        rows = pd.concat([marks[marks["series"].isin(rows["series"].cat.categories)], rows]).astype(dict(rows.dtypes))
    under_way = periods_under_way(task.totals, validation.memory.calendar) if task.totals else 0
    history = live_history(rows, task, validation.memory, Needs(recent=under_way))
    history = replace(history, keys=keys_of(history.ids, pull.columns.id, pull.static))
    dataset = build_dataset(history, task, validation.memory)
    check_totals(task.totals, dataset.panel)
    return ValidatedData(validation, history, dataset, pull.columns.id, 0 if as_of else validation.hidden)


def search_and_forecast(
    prepared: ValidatedData,
    task: Task,
    progress: Callable[[str], None] = lambda _: None,
    overrides: Sequence[Override] = (),
) -> Result:
    panel = prepared.dataset.panel
    found = search(panel, task, progress=progress)
    progress("Retraining and forecasting")
    predicted = retrain_and_predict(panel, found.recipe)
    states = prepared.dataset.states_after(predicted.fallbacks)
    plan = make_plan(panel, predicted.distribution, task, overrides, prepared.history if task.totals else None)
    sums = None if plan.totals is None else with_id_columns(plan.totals, prepared.id_columns)
    notes = (*predicted.notes, *plan.notes)
    return Result(plan.table(prepared.id_columns), sums, states, found.recipe, found.leaderboard, notes)


def describe_states(states: pd.DataFrame) -> list[str]:
    """A sentence for each state other than ``ok``, with an example."""
    return [
        f"{len(rows):,} series {state}{', such as' if len(rows) > 1 else ':'} "
        f"'{rows['series'].iloc[0]}' ({rows['detail'].iloc[0]})."
        for state, rows in states[states["state"] != "ok"].groupby("state")
    ]
