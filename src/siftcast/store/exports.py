"""A job's latest forecasts, its totals, its features or its observations as a frame."""

from typing import Literal

import pandas as pd
from sqlalchemy import Connection, Engine, Table, select

from siftcast.core.data.keys import with_id_columns
from siftcast.core.errors import UsageError
from siftcast.core.planning.quantiles import extra_columns
from siftcast.store import blocks, bulk, tables
from siftcast.store.database import reading
from siftcast.store.jobs import JobRow, find_job, recall
from siftcast.store.keys import id_columns
from siftcast.store.series import with_keys
from siftcast.store.times import to_times


def export(
    engine: Engine, job_name: str, what: Literal["forecasts", "totals", "features", "observations"]
) -> pd.DataFrame:
    with reading(engine) as connection:
        job = find_job(connection, job_name)
        if (job.data_run_id if what == "observations" else job.published_run_id) is None:
            raise UsageError(f"{job_name} has no {what} yet. See why with `siftcast status`.")
        if what == "features":
            return _features(connection, job)
        rows = {"forecasts": latest_forecasts, "totals": _totals, "observations": _observations}[what](connection, job)
        return with_id_columns(rows, id_columns(connection, job.job_id))


def latest_forecasts(connection: Connection, job: JobRow) -> pd.DataFrame:
    forecast = tables.forecast.c
    query = select(*forecast[("series_key", "moment", "step", *tables.FORECAST_VALUES)])
    rows = pd.DataFrame(bulk.fetch(connection, query.filter_by(run_id=job.published_run_id)))
    rows = _with_quantiles(connection, rows, tables.forecast_quantile, job.published_run_id)
    own = select(*tables.override.c["series_key", "moment"], tables.override.c.forecast.label("model_forecast"))
    if recall(connection, job.job_id, "overrides"):
        rows = rows.merge(pd.DataFrame(bulk.fetch(connection, own.filter_by(run_id=job.published_run_id))), how="left")
        rows["model_forecast"] = rows["model_forecast"].fillna(rows["forecast"])
    rows = rows.astype({"series_key": int, "step": int}).sort_values(["series_key", "step"], ignore_index=True)
    codes, keys = pd.factorize(rows.pop("series_key").to_numpy())
    names = with_keys(connection, job.job_id, keys)["name"].tolist()
    series, times = pd.Categorical.from_codes(codes, pd.Index(names)), rows.pop("moment").to_numpy()
    return pd.concat([pd.DataFrame({"series": series, "time": to_times(times, job.zone)}), rows], axis=1)


def _totals(connection: Connection, job: JobRow) -> pd.DataFrame:
    rows = pd.read_sql(select(tables.total).filter_by(run_id=job.published_run_id).order_by("position"), connection)
    if rows.empty:
        raise UsageError(
            f"{job.name} has no totals. Add `totals: {{over: [month]}}` or the like to its file, and run it."
        )
    rows = _with_quantiles(connection, rows, tables.total_quantile, job.published_run_id).drop(columns="position")
    for name in ("first_time", "last_time"):
        codes, labels = pd.factorize(rows[name])
        # PostgreSQL keeps only the wall clock, on which a repeated hour is taken for its first half.
        times = [pd.Timestamp(label) for label in labels]
        times = [time.tz_convert(job.zone) if time.tz else time.tz_localize(job.zone, True) for time in times]
        rows[name] = pd.DatetimeIndex(times)[codes]
    return rows.assign(**{name: rows.pop(name) for name in ("so_far", "complete", "run_id")})


def _with_quantiles(connection: Connection, rows: pd.DataFrame, table: Table, run_id: int) -> pd.DataFrame:
    """The rows with a column for each extra quantile that the table holds of them."""
    keys = table.primary_key.columns.keys()[1:-1]
    stored = pd.DataFrame(bulk.fetch(connection, select(*table.c[*keys, "quantile", "value"]).filter_by(run_id=run_id)))
    if stored.empty:
        return rows
    wide = stored.pivot(index=keys, columns="quantile", values="value")
    return rows.join(wide.set_axis(list(extra_columns([float(level) for level in wide.columns])), axis=1), on=keys)


def _features(connection: Connection, job: JobRow) -> pd.DataFrame:
    candidate = tables.candidate.c
    recipe_id = select(tables.run.c.recipe_id).filter_by(run_id=job.published_run_id).scalar_subquery()
    query = select(candidate.feature, candidate.kept, candidate.importance).filter_by(recipe_id=recipe_id)
    return pd.read_sql(
        query.order_by(candidate.kept.desc(), candidate.importance.desc(), candidate.feature), connection
    )


def _observations(connection: Connection, job: JobRow) -> pd.DataFrame:
    return blocks.load_rows(connection, job, ["value"])
