"""What the newest published run was made from, so that its models can be fitted again outside a cycle."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select

from siftcast.core.data.dataset import build_dataset
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.fitted import history_needed
from siftcast.core.ensemble.recipe import Recipe
from siftcast.core.errors import UsageError
from siftcast.core.planning.decomposition import periods_to_decompose
from siftcast.core.planning.explanation import Issued
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.store import reports, reports_plans, reports_series, tables
from siftcast.store.jobs import JobRow, recall
from siftcast.store.loading import read_history, read_series
from siftcast.store.plans import known_then
from siftcast.store.times import to_times


@dataclass(frozen=True)
class PublishedInputs:
    task: Task
    recipe: Recipe
    panel: Panel


def load_inputs(connection: Connection, job: JobRow) -> PublishedInputs:
    if job.published_run_id is None:
        raise UsageError(f"{job.name} has no forecasts yet. See why with `siftcast status`.")
    query = select(tables.recipe.c.body, tables.run.c.forecast_series).where(
        tables.run.c.run_id == job.published_run_id, tables.recipe.c.recipe_id == tables.run.c.recipe_id
    )
    body, series_count = connection.execute(query).one()
    settings = recall(connection, job.job_id, "settings")
    task = Task.model_validate({name: value for name, value in settings.items() if name in Task.model_fields})
    recipe, calendar = Recipe.model_validate(body), Calendar.model_validate(job.calendar)
    history, memory = read_history(connection, job, task, history_needed(recipe, calendar, series_count))
    return PublishedInputs(task, recipe, build_dataset(history, task, memory).panel)


def long_history(connection: Connection, job: JobRow, inputs: PublishedInputs, series_key: int) -> Panel:
    """One series, far enough back to show its seasons. A large fleet's retraining reads much less."""
    periods = periods_to_decompose(inputs.panel.calendar)
    history, memory = read_series(connection, job, inputs.task, periods, np.array([series_key]))
    return build_dataset(history, inputs.task, memory).panel


def newest_issued(connection: Connection, job: JobRow, series_key: int) -> list[Issued | None]:
    """What the newest published run and the one before it forecast for a series, if anything."""
    found: list[Issued | None] = [None, None]
    for place, run in enumerate(reports.runs(connection, job.job_id, 2, "published")):
        kept = run.job_id == job.job_id and run.first_moment is not None
        if kept and (forecasts := reports_series.forecasts(connection, run, [series_key])):
            rows = pd.DataFrame(forecasts).set_index("moment")
            own = reports_plans.overridden(connection, run.run_id, rows.index.tolist(), series_key)
            model = pd.DataFrame(own, columns=["moment", "forecast", "why"]).set_index("moment").reindex(rows.index)
            columns = {
                "time": to_times(rows.index.to_numpy(), job.zone),
                "forecast": rows["forecast"],
                "model_forecast": model["forecast"].astype(float).fillna(rows["forecast"]),
                "why": model["why"],
            }
            known = known_then(connection, job, run.run_id, series_key)
            found[place] = Issued(run.run_id, pd.DataFrame(columns).reset_index(drop=True), known)
    return found
