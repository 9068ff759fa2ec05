"""One search and one forecast, with a job's first cycle's checks and engine, but no Prefect and no database."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from siftcast.core.data.dataset import Dataset, build_dataset
from siftcast.core.data.history import History
from siftcast.core.data.intake.findings import Context, Validation
from siftcast.core.data.intake.pull import Pull
from siftcast.core.data.keys import keys_of
from siftcast.core.data.table import forecast_table
from siftcast.core.engine.forecast import forecast as retrain_and_predict
from siftcast.core.engine.recipe import Recipe, Score
from siftcast.core.engine.search import search
from siftcast.core.errors import DataRejected
from siftcast.core.spec.job import Task
from siftcast.quality.validate import validate
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import read_as_of, split_settings

Names = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Prepared:
    """A pull that passed validation, on the grid of its calendar."""

    validation: Validation
    history: History
    dataset: Dataset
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
    **settings: Any,
) -> pd.DataFrame:
    """Forecast each series in ``frame`` for ``horizon`` periods.

    ``id``, ``time``, ``target``, ``known`` and ``past`` name columns, and are worked out where only one reading makes
    sense. Future values of known-ahead columns come as rows with an empty target. ``settings`` are the job file's
    keys for modelling, checks and reading, such as ``aggregate="sum"`` or ``missing=-200``.

    Returns the columns ``series, time, step, forecast, q05 ... q95``. Rows set aside and series that get no ordinary
    forecast are reported as warnings. A wrong call or unusable data raises ``ValueError``.
    """
    task, reading = split_settings(horizon=horizon, id=id, time=time, target=target, known=known, past=past, **settings)
    prepared = prepare(pull_frame(frame, task, reading), task, read_as_of(as_of))
    result = search_and_forecast(prepared, task)
    for message in (*prepared.warnings, *result.notes, *describe_states(result.states)):
        warnings.warn(message, stacklevel=2)
    return result.forecasts.astype({"series": "str"})


def prepare(pull: Pull, task: Task, as_of: datetime | None = None) -> Prepared:
    """Validate a pull as a job's first cycle does."""
    task = task.model_copy(update={"columns": pull.columns})
    validation = validate(pull, task, Context(), as_of or datetime.now(UTC), live=not as_of, one_off=True)
    if validation.rejection or not validation.memory:
        raise DataRejected(validation.rejection or "there are no rows to forecast from")
    history = History.from_frame(validation.accepted)
    history = replace(history, keys=keys_of(history.ids, pull.columns.id, pull.static))
    return Prepared(
        validation, history, build_dataset(history, task, validation.memory), 0 if as_of else validation.hidden
    )


def search_and_forecast(prepared: Prepared, task: Task, progress: Callable[[str], None] = lambda _: None) -> Result:
    panel = prepared.dataset.panel
    found = search(panel, task, progress=progress)
    progress("Retraining and forecasting")
    predicted = retrain_and_predict(panel, found.recipe)
    states = prepared.dataset.states_after(predicted.fallbacks)
    table = forecast_table(panel, predicted.values, task.horizon)
    return Result(table, states, found.recipe, found.leaderboard, predicted.notes)


def describe_states(states: pd.DataFrame) -> list[str]:
    """A sentence for each state other than ``ok``, with an example."""
    return [
        f"{len(rows):,} series {state}{', such as' if len(rows) > 1 else ':'} "
        f"'{rows['series'].iloc[0]}' ({rows['detail'].iloc[0]})."
        for state, rows in states[states["state"] != "ok"].groupby("state")
    ]
