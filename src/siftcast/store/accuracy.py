"""Scoring published forecasts as their actuals arrive.

Each time's sums are worked out afresh whenever an observation at that time changes, so a correction is followed and
scoring twice is harmless.
"""

from itertools import batched

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine, Table, and_, delete, func, or_, select

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.drift.signals import Published
from siftcast.core.evaluate.live import error_terms
from siftcast.core.spec.job import Task
from siftcast.store import bulk, tables
from siftcast.store.anomalies import newest_forecasts, record_anomalies
from siftcast.store.database import reading
from siftcast.store.jobs import JobRow, find_job, recall, remember
from siftcast.store.plans import with_models_own
from siftcast.store.runs import Run
from siftcast.store.series import count_series, keys_in, with_names
from siftcast.store.times import to_moments, to_times

RECENT_TIMES = 28
_BATCH_ROWS = 2_000_000
_BATCH_TIMES = 500


def score_arrivals(run: Run, panel: Panel, lead: int) -> Published:
    """Bring live accuracy and anomalies up to date, and return the newly scored forecasts for the drift check."""
    size = int(np.clip(_BATCH_ROWS // (panel.size * run.job.horizon), 1, _BATCH_TIMES))
    parts, newest = [], []
    with run.writing() as (connection, job):
        places = np.full(count_series(connection, job.job_id), -1)  # in the panel, by key
        places[keys_in(with_names(connection, job.job_id, panel.ids), panel.ids)] = np.arange(panel.size)
        moments = _arrivals(connection, job, panel)
        for some in batched(_to_score_again(connection, job, run.job, panel), size, strict=False):
            _score(connection, job, list(some), panel, places)
        for start in range(0, max(len(moments), 1), size):
            rows = _score(connection, job, moments[start : start + size], panel, places)
            newest.append(newest_forecasts(rows))
            wanted = (rows["series"] >= 0) & ((rows["step"] <= lead) | (rows["run_id"] == job.published_run_id))
            own = with_models_own(connection, rows)  # an override is no sign of drift, and must not hide one
            parts.append({name: own[name][wanted] for name in Published.__dataclass_fields__})
        record_anomalies(connection, job, run.run_id, panel, moments, pd.concat(newest))
    series, period, step, *quantiles = (np.concatenate([part[name] for part in parts]) for name in parts[0])
    return Published(series.astype(int), period.astype(int), step.astype(int), *quantiles)


def live_accuracy(engine: Engine, job_name: str) -> dict[str, float]:
    """The sums over every scored forecast of a job."""
    sums = [func.coalesce(func.sum(tables.step_error.c[name]), 0.0).label(name) for name in tables.ERROR_SUMS]
    with reading(engine) as connection:
        query = select(*sums).where(tables.step_error.c.job_id == find_job(connection, job_name).job_id)
        return dict(connection.execute(query).mappings().one())


def _arrivals(connection: Connection, job: JobRow, panel: Panel) -> list[int]:
    """Forecast times that changed since the last publication, or have passed: where gaps are zeros, no row comes."""
    run, moment = tables.run.c, tables.moment.c
    earliest = select(func.min(run.first_moment)).filter_by(job_id=job.job_id).scalar_subquery()
    awaited = select(run.first_moment).filter_by(run_id=job.published_run_id).scalar_subquery()
    now = panel.calendar.times(np.array([panel.now - 1, panel.now])).dropna()
    passed = moment.moment.between(awaited, int(to_moments(now).max(initial=np.iinfo(np.int64).min)))
    query = select(moment.moment).filter_by(job_id=job.job_id).where(moment.moment >= earliest)
    return list(connection.scalars(query.where(or_(moment.run_id > job.published_run_id, passed)).order_by("moment")))


def _to_score_again(connection: Connection, job: JobRow, task: Task, panel: Panel) -> list[int]:
    """The panel's forecast times, if the job has changed which targets it leaves out."""
    exclusions = {"available": task.columns.available} if task.columns.available else {}
    exclusions |= task.model_dump(mode="json", include={"ignore"}, exclude_defaults=True)
    if exclusions == (recall(connection, job.job_id, "exclusions") or {}):
        return []
    remember(connection, job.job_id, "exclusions", exclusions)
    moment, loaded = tables.moment.c.moment, panel.calendar.times(panel.start + np.arange(panel.width)).dropna()
    earliest = select(func.min(tables.run.c.first_moment)).filter_by(job_id=job.job_id).scalar_subquery()
    query = select(moment).filter_by(job_id=job.job_id).where(moment >= earliest)
    return list(connection.scalars(query.where(moment.between(*to_moments(loaded[[0, -1]]).tolist())).order_by(moment)))


def _score(connection: Connection, job: JobRow, moments: list[int], panel: Panel, places: Ints) -> dict[str, Floats]:
    """Replace the sums of these times, and return the forecasts that were scored."""
    rows = _matured(connection, job, moments, panel, places)
    column = rows["period"].astype(int) - panel.start
    left_out = (rows["series"] >= 0) & (column >= 0) & (column < panel.width)
    left_out[left_out] = np.isnan(panel.y[rows["series"][left_out].astype(int), column[left_out]])
    for table in (tables.unscored, tables.step_error, tables.series_error) if left_out.any() else (tables.unscored,):
        connection.execute(delete(table).filter_by(job_id=job.job_id).where(table.c.moment.in_(moments)))
    if left_out.any():
        moment, key = np.unique([rows["moment"][left_out], rows["series_key"][left_out]], axis=1).astype(np.int64)
        bulk.append(connection, tables.unscored, {"job_id": job.job_id, "moment": moment, "series_key": key})
        rows = {name: values[~left_out] for name, values in rows.items()}
    terms = pd.DataFrame(error_terms(rows))
    _write_sums(connection, job, tables.step_error, terms, rows)
    _write_sums(connection, job, tables.series_error, terms, rows)
    _trim_series_errors(connection, job)
    return rows


def _matured(connection: Connection, job: JobRow, moments: list[int], panel: Panel, places: Ints) -> dict[str, Floats]:
    """The forecasts of these times that have an actual, with their ``series`` and ``period`` in the fleet."""
    run, forecast, observation = tables.run.c, tables.forecast.c, tables.observation.c
    covering = (run.first_moment <= max(moments, default=0), run.last_moment >= min(moments, default=0))
    run_ids = connection.scalars(select(run.run_id).filter_by(job_id=job.job_id).where(*covering)).all()
    names = ("run_id", "moment", "series_key", "step", "forecast", "q10", "q50", "q90", "naive", "scale")
    same = and_(
        observation.job_id == job.job_id,
        observation.moment == forecast.moment,
        observation.series_key == forecast.series_key,
        observation.moment.in_(moments),
    )
    query = select(*forecast[names], observation.value.label("actual")).outerjoin(tables.observation, same)
    rows = bulk.fetch(connection, query.where(forecast.run_id.in_(run_ids), forecast.moment.in_(moments)))

    periods = panel.calendar.periods(to_times(np.array(moments), job.zone))
    period, series = periods[np.searchsorted(moments, rows["moment"])], places[rows["series_key"].astype(int)]
    implied = np.isnan(rows["actual"]) & (series >= 0) & (period >= panel.start) & (period <= panel.now)
    rows["actual"][implied] = panel.y[series[implied], period[implied] - panel.start]
    known = ~np.isnan(rows["actual"])
    rows |= {"series": series.astype(float), "period": period.astype(float)}
    return {name: values[known] for name, values in rows.items()}


def _write_sums(
    connection: Connection, job: JobRow, table: Table, terms: pd.DataFrame, rows: dict[str, Floats]
) -> None:
    if len(terms):
        keys = [pd.Series(rows[name].astype(np.int64), name=name) for name in table.primary_key.columns.keys()[1:]]
        sums = terms.groupby(keys).sum().reset_index()
        bulk.replace(connection, table, {"job_id": job.job_id} | {name: sums[name].to_numpy() for name in sums.columns})


def _trim_series_errors(connection: Connection, job: JobRow) -> None:
    moment = tables.step_error.c.moment
    scored = select(moment).filter_by(job_id=job.job_id).distinct().order_by(moment.desc())
    if (oldest := connection.scalar(scored.offset(RECENT_TIMES - 1).limit(1))) is not None:
        old = delete(tables.series_error).filter_by(job_id=job.job_id).where(tables.series_error.c.moment < oldest)
        connection.execute(old)
