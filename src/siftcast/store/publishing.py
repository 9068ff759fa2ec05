"""The one transaction that makes a run's forecasts the latest, and the question of whether there is need of one."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from siftcast.core.drift.policy import Decision
from siftcast.core.drift.verdict import Verdict
from siftcast.core.planning.plan import Plan
from siftcast.core.spec.fingerprint import fingerprint
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import DAY, Calendar
from siftcast.store import bulk, tables
from siftcast.store.jobs import JobRow, recall, remember, update_job, upsert
from siftcast.store.plans import write_plan
from siftcast.store.recipes import SearchOutcome, save_search
from siftcast.store.runs import Run
from siftcast.store.series import keys_in, with_names
from siftcast.store.times import name_moments, to_moments, to_times


@dataclass(frozen=True)
class DriftReview:
    """A drift check, and the decision that followed from it."""

    verdict: Verdict | None  # none before the first forecasts
    memory: bytes | None
    decision: Decision


@dataclass(frozen=True)
class Publication:
    """What a retraining gives to publish."""

    forecasts: pd.DataFrame  # the forecast columns, and seasonal naive's forecast and the error scale beside them
    states: pd.DataFrame  # series, state and detail; any other series keeps its own
    plan: Plan  # what comes with the forecasts, for the same rows


def is_stale(run: Run, requested: bool) -> bool:
    """Whether the published forecasts are outdated, or a search that is ``requested`` can be granted."""
    with run.reading() as (connection, row):
        return is_outdated(connection, row, run.job) or (requested and not row.pinned_run_id)


def is_outdated(connection: Connection, row: JobRow, job: Job) -> bool:
    """Whether the history, the job or its recipe changed since it last published."""
    recipe_id = connection.scalar(select(tables.run.c.recipe_id).filter_by(run_id=row.published_run_id))
    return bool(
        recipe_id is None
        or row.data_run_id > row.published_run_id
        or recipe_id != row.recipe_id
        or recall(connection, row.job_id, "settings") != fingerprint(job, "forecasts")
    )


def publish(run: Run, review: DriftReview, searched: SearchOutcome | str | None, publication: Publication) -> None:
    """Readers see all of this at once: the forecasts, the recipe with its features, the states and the run's record."""
    with run.reading() as (_, job):
        if job.published_run_id == run.run_id:  # a retry, after the reply to a commit was lost
            return
    with run.writing() as (connection, job):
        recipe_id = job.recipe_id if searched is None else save_search(connection, job, run, searched)
        if isinstance(searched, SearchOutcome):
            remember(connection, job.job_id, "search_history", searched.search_history.model_dump(mode="json"))
        upsert(connection, tables.memo, [{"job_id": job.job_id, "name": "drift", "data": review.memory}])
        remember(connection, job.job_id, "settings", fingerprint(run.job, "forecasts"))
        if review.verdict:
            _write_signals(connection, run.run_id, review.verdict)
        members = with_names(connection, job.job_id, publication.states["series"].tolist())
        _write_states(connection, job, members, publication.states)
        span = _write_forecasts(connection, job, run, members, publication)

        # A retired row's forecasts have stood until now.
        connection.execute(update(tables.job).filter_by(name=job.name).values(published_run_id=None))
        pinned = job.pinned_run_id if recipe_id == job.recipe_id else None
        update_job(connection, job.job_id, published_run_id=run.run_id, recipe_id=recipe_id, pinned_run_id=pinned)
        if run.job.keep_forecasts_days:
            _remove_old_forecasts(connection, job.name, timedelta(days=run.job.keep_forecasts_days))
        drift = bool(review.verdict and review.verdict.drifted)
        run.end(connection, "published", recipe_id=recipe_id, search_reason=review.decision.reason, drift=drift, **span)


def _write_signals(connection: Connection, run_id: int, verdict: Verdict) -> None:
    rows = [
        signal.model_dump(include={"name", "statistic", "threshold", "series"})
        | {"position": position, "flagged": signal.drifted, "message": signal.sentence}
        for position, signal in enumerate(verdict.signals)
    ]
    connection.execute(insert(tables.signal).values(run_id=run_id), rows)


def _write_states(connection: Connection, job: JobRow, members: pd.DataFrame, states: pd.DataFrame) -> None:
    new = states.fillna("").set_axis(pd.Index(keys_in(members, states["series"].tolist())))[["state", "detail"]]
    changed = new[(new != members.loc[new.index, ["state", "detail"]].fillna("")).any(axis=1)]
    rows = [{"key": key, "state": state, "detail": detail or None} for key, state, detail in changed.itertuples()]
    if rows:
        connection.execute(update(tables.series).filter_by(job_id=job.job_id, series_key=bindparam("key")), rows)


def _write_forecasts(
    connection: Connection, job: JobRow, run: Run, members: pd.DataFrame, publication: Publication
) -> dict[str, int]:
    """Returns what the run's record says of them."""
    table, names = publication.forecasts, publication.forecasts["series"].cat
    keys = keys_in(members, names.categories.tolist())[names.codes]
    moments = to_moments(table["time"])
    order = np.lexsort((keys, moments))
    values = {name: table[name].to_numpy()[order] for name in ("step", *tables.FORECAST_VALUES, "naive", "scale")}
    bulk.append(
        connection,
        tables.forecast,
        {"run_id": run.run_id, "moment": moments[order], "series_key": keys[order]} | values,
    )
    write_plan(connection, job, run, publication.plan, keys, moments)
    name_moments(connection, job, pd.unique(moments))
    return {
        "first_moment": int(moments.min()),
        "last_moment": int(moments.max()),
        "end_moment": _end_of_period(job, int(moments.max())),
        "forecast_series": len(pd.unique(keys)),
    }


def _end_of_period(job: JobRow, moment: int) -> int:
    calendar = Calendar.model_validate(job.calendar)
    if calendar.length <= DAY:
        return moment + calendar.length // 1_000_000
    return int(calendar.days_covered(calendar.periods(to_times(np.array([moment]), job.zone)))[1][0]) * 86_400


def _remove_old_forecasts(connection: Connection, job_name: str, age: timedelta) -> None:
    """The run being published has not finished, so it is never among them."""
    run = tables.run.c
    old = (
        run.job_id.in_(select(tables.job.c.job_id).filter_by(name=job_name)),
        run.finished_at < datetime.now(UTC) - age,
        run.first_moment.is_not(None),
    )
    if run_ids := connection.scalars(select(run.run_id).where(*old)).all():
        connection.execute(delete(tables.forecast).filter_by(run_id=bindparam("old")), [{"old": n} for n in run_ids])
        connection.execute(
            update(tables.run).where(*old, run.run_id <= max(run_ids)).values(first_moment=None, last_moment=None)
        )
