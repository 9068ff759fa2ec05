"""Live accuracy, read from the sums that each cycle keeps and never from the forecasts themselves."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, func, select

from siftcast.store.reports import Record
from siftcast.store.tables import recipe, run, step_error

RECENT_PERIODS = 28


def recent(connection: Connection, job_id: int) -> Record | None:
    """Accuracy over the newest scored periods, or None before any forecast has met its actual."""
    row = connection.execute(_scored(job_id, RECENT_PERIODS)).one()
    return row if row.points else None


def by_step(connection: Connection, job_id: int) -> Sequence[Record]:
    step = step_error.c.step
    return connection.execute(_scored(job_id, RECENT_PERIODS).add_columns(step).group_by(step).order_by(step)).all()


def by_time(connection: Connection, job_id: int, periods: int) -> Sequence[Record]:
    time = step_error.c.moment
    return connection.execute(_scored(job_id, periods).add_columns(time).group_by(time).order_by(time)).all()


def means(errors: Table) -> list[ColumnElement[Any]]:
    """The measures of accuracy over a group of rows of error sums."""
    points = func.sum(errors.c.points)
    sums = {"mase": "scaled_error", "naive_mase": "naive_scaled_error", "bias": "scaled_bias", "coverage": "covered"}
    sums |= {"mae": "absolute_error", "naive_mae": "naive_absolute_error"}
    actual = errors.c.absolute_actual
    wape = func.sum(errors.c.absolute_error).filter(actual.is_not(None)) / func.nullif(func.sum(actual), 0)
    return [
        points.label("points"),
        wape.label("wape"),
        *((func.sum(errors.c[total]) / func.nullif(points, 0)).label(name) for name, total in sums.items()),
    ]


def _scored(job_id: int, periods: int) -> Select[*tuple[Any, ...]]:
    """Accuracy over the newest periods, beside the expected error of the recipes that made those forecasts."""
    scored = step_error.alias()
    newest = select(scored.c.moment).filter_by(job_id=job_id).distinct().order_by(scored.c.moment.desc()).limit(periods)
    expected, points = recipe.c.expected["mase"].as_float(), step_error.c.points
    promised = func.sum(expected * points) / func.nullif(func.sum(points).filter(expected.is_not(None)), 0)
    return (
        select(*means(step_error), promised.label("promised_mase"))
        .join_from(step_error, run, run.c.run_id == step_error.c.run_id)
        .join(recipe, recipe.c.recipe_id == run.c.recipe_id)
        .where(step_error.c.job_id == job_id, step_error.c.moment.in_(newest))
    )
