"""What monitoring reads about jobs, their runs and their recipes. Nothing here imports numpy."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, Row, Select, Table, func, select, union_all

from siftcast.store.jobs import CURRENT
from siftcast.store.tables import candidate, finding, job, past_rejection, recipe, rejection, run, search, signal

__all__ = ["Connection", "Engine"]  # so that monitoring can name them without importing SQLAlchemy

Record = Row[*tuple[Any, ...]]


def jobs(connection: Connection) -> Sequence[Record]:
    return connection.execute(select(job).where(CURRENT).order_by(job.c.name)).all()


def runs(connection: Connection, job_id: int, limit: int, *statuses: str) -> Sequence[Record]:
    """The newest runs first, each with its recipe's model and expected error, and with the outcome of any search."""
    query = _runs(job_id).where(run.c.status.in_(statuses)) if statuses else _runs(job_id)
    return connection.execute(query.limit(limit)).all()


def find_run(connection: Connection, job_id: int, run_id: int | None) -> Record | None:
    return connection.execute(_runs(job_id).where(run.c.run_id == run_id)).first()


def streak_start(connection: Connection, last: Record) -> Record:
    """The first of the runs in a row that ended as this one did."""
    earlier = (run.c.job_id == last.job_id, run.c.run_id <= last.run_id)
    other = select(run.c.run_id).where(*earlier, run.c.status != last.status).order_by(run.c.run_id.desc()).limit(1)
    query = select(run).where(*earlier, run.c.run_id > (connection.scalar(other) or 0))
    return connection.execute(query.order_by(run.c.run_id).limit(1)).one()


def job_of(connection: Connection, of_run: Record) -> Record:
    """The job's row as it was for a run, which may be from before a change of its settings."""
    return connection.execute(select(job).filter_by(job_id=of_run.job_id)).one()


def searches(connection: Connection, job_id: int, limit: int, run_id: int | None = None) -> Sequence[Record]:
    """The newest searches first, or that of one run. ``cause`` is what the first signal that was flagged said."""
    flagged = select(signal.c.message).where(signal.c.run_id == search.c.run_id, signal.c.flagged)
    cause = flagged.order_by(signal.c.position).limit(1).scalar_subquery().label("cause")
    query = (
        select(search, run.c.as_of, run.c.search_reason, recipe.c.model, cause)
        .join_from(search, run)
        .outerjoin(recipe, recipe.c.recipe_id == search.c.challenger_id)
        .where(_of_job(job_id), *([] if run_id is None else [run.c.run_id == run_id]))
    )
    return connection.execute(query.order_by(search.c.run_id.desc()).limit(limit)).all()


def leaderboard(connection: Connection, recipe_id: int) -> list[dict[str, Any]]:
    """The scores of the search that found a recipe."""
    return connection.scalar(select(search.c.leaderboard).where(search.c.challenger_id == recipe_id)) or []


def signals(connection: Connection, job_id: int, first_run_id: int) -> Sequence[Record]:
    """The drift signals of a run and of those after it, oldest first."""
    query = select(signal, run.c.as_of).join_from(signal, run).where(run.c.job_id == job_id)
    return connection.execute(query.where(run.c.run_id >= first_run_id).order_by(run.c.run_id, signal.c.position)).all()


def run_signals(connection: Connection, run_id: int) -> Sequence[Record]:
    return connection.execute(select(signal).filter_by(run_id=run_id).order_by(signal.c.position)).all()


def findings(connection: Connection, job_id: int, run_id: int | None = None) -> Sequence[Record]:
    """The checks of a run, or of the newest that had anything to check."""
    wanted = _newest(finding, job_id) if run_id is None else run_id
    query = select(finding, run.c.as_of).join_from(finding, run).where(finding.c.run_id == wanted)
    return connection.execute(query.order_by(finding.c.position)).all()


def failing_since(connection: Connection, job_id: int, check: str) -> datetime | None:
    """When the first run began that a check has failed in without passing since."""
    checked = select(run).join(finding).where(run.c.job_id == job_id, finding.c.name == check)
    passed = connection.execute(checked.where(finding.c.passed).order_by(run.c.run_id.desc()).limit(1)).first()
    failed = checked.where(run.c.run_id > (passed.run_id if passed else 0))
    since: datetime | None = connection.scalar(
        failed.with_only_columns(run.c.started_at).order_by(run.c.run_id).limit(1)
    )
    return since


def rejections(connection: Connection, job_id: int, limit: int) -> tuple[int, Sequence[Record]]:
    """How many rows are set aside now, and the newest of them."""
    count = connection.scalar(select(func.count()).where(rejection.c.job_id == job_id)) or 0
    query = select(rejection).filter_by(job_id=job_id).order_by(rejection.c.run_id.desc(), rejection.c.position)
    return count, connection.execute(query.limit(limit)).all()


def rejections_of(connection: Connection, of_run: Record, limit: int) -> Sequence[Record]:
    """The rows that a run set aside, whether or not the source has mended them since."""
    query = union_all(
        *(
            select(table).where(
                table.c.job_id == of_run.job_id, table.c.first_run_id <= of_run.run_id, table.c.run_id >= of_run.run_id
            )
            for table in (rejection, past_rejection)
        )
    )
    return connection.execute(query.order_by("run_id", "position").limit(limit)).all() if of_run.rejected_rows else []


def recipe_changes(connection: Connection, job_id: int, limit: int) -> Sequence[Record]:
    """The newest runs that published with another recipe than the run before, oldest first."""
    before = func.lag(run.c.recipe_id).over(order_by=run.c.run_id).label("before")
    used = select(run.c.run_id, run.c.as_of, run.c.recipe_id, before).filter_by(job_id=job_id, status="published")
    rows = used.subquery()
    query = select(rows).where(rows.c.recipe_id.is_distinct_from(rows.c.before))
    return connection.execute(query.order_by(rows.c.run_id.desc()).limit(limit)).all()[::-1]


def candidates(connection: Connection, recipe_ids: Sequence[int]) -> Sequence[Record]:
    """The variables that these recipes' searches considered, the most important first."""
    query = select(candidate).where(candidate.c.recipe_id.in_(recipe_ids))
    return connection.execute(query.order_by(candidate.c.importance.desc().nulls_last(), candidate.c.feature)).all()


def _runs(job_id: int) -> Select[*tuple[Any, ...]]:
    return (
        select(run, recipe.c.model, recipe.c.expected, search.c.promoted, search.c.decision)
        .outerjoin_from(run, recipe, recipe.c.recipe_id == run.c.recipe_id)
        .outerjoin(search, search.c.run_id == run.c.run_id)
        .where(_of_job(job_id))
        .order_by(run.c.run_id.desc())
    )


def _of_job(job_id: int) -> ColumnElement[bool]:
    """A job's runs include those from before a change of its settings gave it a new row."""
    name = select(job.c.name).filter_by(job_id=job_id).scalar_subquery().correlate(None)
    return run.c.job_id.in_(select(job.c.job_id).where(job.c.name == name))


def _newest(table: Table, job_id: int) -> ColumnElement[Any]:
    """The job's newest run that has rows in a table."""
    runs, rows = run.alias(), table.alias()
    query = select(runs.c.run_id).where(runs.c.job_id == job_id, select(rows).filter_by(run_id=runs.c.run_id).exists())
    return query.order_by(runs.c.run_id.desc()).limit(1).scalar_subquery()
