"""Explanations and scenarios, from Python."""

import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from siftcast.api import Names, as_text, prepare
from siftcast.core.data.keys import with_id_columns
from siftcast.core.ensemble.fitted import fit
from siftcast.core.errors import UsageError
from siftcast.core.planning.explanation import added_parts, lengthen_parts, split_forecast
from siftcast.core.planning.plan import make_plan
from siftcast.core.planning.scenario import change_future, compare_futures
from siftcast.core.search import search
from siftcast.core.spec.base import as_list
from siftcast.core.spec.job import Job
from siftcast.sources.jobfile import load_job
from siftcast.sources.overrides import overrides_from_frame, read_overrides
from siftcast.sources.pull import pull_frame, read_whole
from siftcast.sources.scenario import read_scenario
from siftcast.sources.settings import read_as_of, split_settings
from siftcast.sources.table import Table


def explain(
    frame: pd.DataFrame | pd.Series,
    horizon: int,
    *,
    series: Names = None,
    as_of: datetime | str | None = None,
    overrides: pd.DataFrame | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Forecast as ``forecast`` does, with its keywords, and split the forecasts into parts that add up to them.

    ``series`` names those to explain, if not all. Returns the columns ``series, time, part, value``.
    """
    task, reading = split_settings(horizon=horizon, **settings)
    prepared = prepare(pull_frame(frame, task, reading), task, read_as_of(as_of))
    whole, corrections = prepared.dataset.panel, overrides_from_frame(overrides, list(prepared.history.keys))
    names = list(dict.fromkeys(map(str, as_list(series)))) or list(whole.ids)
    if ((places := pd.Index(whole.ids).get_indexer(pd.Index(names))) < 0).any():
        raise UsageError(f"no series '{names[places.argmin()]}' is forecast; name one such as '{whole.ids[0]}'")
    for message in prepared.warnings:
        warnings.warn(message, stacklevel=2)

    fitted, panel = fit(whole, search(whole, task).recipe), whole.take(places)
    table = make_plan(panel, fitted.predict(panel), task, corrections).table(())
    table, added, parts = (
        table.assign(model_forecast=table.get("model_forecast", table["forecast"])),
        added_parts(fitted, panel),
        [],
    )
    for place, name in enumerate(panel.ids):
        one, rows = panel.take(np.array([place])), table.iloc[place * horizon : (place + 1) * horizon]
        own = split_forecast(rows, {part: values[place] for part, values in added.items()}, one, one.now)
        parts.append(lengthen_parts(own).assign(series=name))
    return as_text(
        with_id_columns(pd.concat(parts, ignore_index=True)[["series", "time", "part", "value"]], prepared.id_columns)
    )


def whatif(job_file: str | Path, future: pd.DataFrame, *, database: str | None = None) -> pd.DataFrame:
    """A job's forecasts on its published recipe, under other ``future`` values of its known-ahead columns.

    ``future`` has the time, any of the id columns, and the columns to change. Returns the forecast columns and
    ``baseline``, the forecast without the change. Nothing is stored.
    """
    if not isinstance(future, pd.DataFrame):
        raise UsageError(f"future must be a pandas DataFrame, not a {type(future).__name__}")
    table, notes = run_whatif(load_job(job_file), Table.from_frame(future), database)
    for message in notes:
        warnings.warn(message, stacklevel=2)
    return as_text(table)


def run_whatif(job: Job, future: Table, database: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Series that the future values leave alone keep their published forecasts."""
    from siftcast.store import exports
    from siftcast.store.database import existing_database, reading
    from siftcast.store.jobs import find_job
    from siftcast.store.keys import id_columns
    from siftcast.store.published import load_inputs

    with existing_database(database) as engine, reading(engine) as connection:
        row = find_job(connection, job.name)
        inputs, ids = load_inputs(connection, row), id_columns(connection, row.job_id)
        stored = exports.latest_forecasts(connection, row)
    rows, dropped = read_scenario(future, job, inputs.panel)
    other, changed, notes = change_future(inputs.panel, rows)
    notes += dropped
    overrides = read_overrides(read_whole(job.overrides), list(other.keys), job.overrides) if job.overrides else ()
    fitted = fit(inputs.panel, inputs.recipe)
    fresh = compare_futures(fitted, inputs.panel.take(changed), other.take(changed), inputs.task, overrides)
    if np.allclose(fresh["forecast"], fresh["baseline"], rtol=1e-9, atol=0):
        notes.append("No forecast changes: the values are those planned already, or the recipe does not use them.")

    kept = stored.assign(baseline=stored["forecast"])[~stored["series"].isin(fresh["series"].cat.categories)]
    table = pd.concat([kept[fresh.columns], fresh.astype({"series": stored["series"].dtype})], ignore_index=True)
    return with_id_columns(table.sort_values(["series", "step"], ignore_index=True), ids), notes
