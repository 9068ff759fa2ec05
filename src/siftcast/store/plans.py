"""What is published beside the forecasts: the model's own where they were overridden, extra quantiles and totals."""

import hashlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, delete, insert, select, update

from siftcast.core.arrays import Floats, Ints
from siftcast.core.planning.overrides import Override
from siftcast.core.planning.plan import Plan
from siftcast.core.planning.quantiles import extra_columns
from siftcast.store import bulk, tables
from siftcast.store.jobs import JobRow, recall, remember
from siftcast.store.keys import key_names
from siftcast.store.moments import label
from siftcast.store.runs import Run
from siftcast.store.times import to_moments

_KNOWN = ("known ahead", "known ahead before")  # the names of two memos


def key_columns(run: Run) -> list[str]:
    with run.reading() as (connection, job):
        return key_names(connection, job.job_id)


def overrides_changed(run: Run, overrides: Sequence[Override]) -> bool:
    """Whether they differ from those that the newest forecasts were published with."""
    with run.reading() as (connection, job):
        return bool(recall(connection, job.job_id, "overrides") != _digest(overrides))


def write_plan(connection: Connection, job: JobRow, run: Run, plan: Plan, series_keys: Ints, moments: Ints) -> None:
    """``series_keys`` and ``moments`` are those of the plan's forecasts."""
    earlier = connection.scalars(select(tables.job.c.published_run_id).filter_by(name=job.name)).all()
    for table in (tables.forecast_quantile, tables.total, tables.total_quantile):
        connection.execute(delete(table).where(table.c.run_id.in_([each for each in earlier if each])))
    remember(connection, job.job_id, "overrides", _digest(plan.overrides))
    _keep_known(connection, job, run.run_id, plan, series_keys)

    extra = extra_columns(run.job.quantiles)
    if len(rows := plan.overridden.index):
        cells = {"run_id": run.run_id, "moment": moments[rows], "series_key": series_keys[rows]}
        bulk.append_with_text(connection, tables.override, cells | _arrays(plan.overridden))
    if extra:
        order = np.lexsort((series_keys, moments))
        cells = {"run_id": run.run_id, "moment": moments[order], "series_key": series_keys[order]}
        bulk.append(connection, tables.forecast_quantile, _lengthened(cells, plan.forecasts.iloc[order], extra))
    if plan.totals is not None:
        places = {"run_id": run.run_id, "position": np.arange(len(plan.totals))}
        times = {name: _labels(plan.totals[name], job.zone) for name in ("first_time", "last_time")}
        bulk.append_with_text(connection, tables.total, places | _arrays(plan.totals.drop(columns=list(extra))) | times)
        if extra:
            bulk.append(connection, tables.total_quantile, _lengthened(places, plan.totals, extra))


def known_then(connection: Connection, job: JobRow, run_id: int, series_key: int) -> dict[str, Floats]:
    """The known-ahead values that one of the two newest published runs used, for each forecast of a series."""
    memos = select(tables.memo.c.name, tables.memo.c.value).filter_by(job_id=job.job_id)
    for name, kept in connection.execute(memos.where(tables.memo.c.name.in_(_KNOWN))).all():
        if kept["run_id"] == run_id:
            data = connection.scalar(select(tables.memo.c.data).filter_by(job_id=job.job_id, name=name))
            arrays = np.load(io.BytesIO(data or b""))
            return dict(zip(kept["columns"], arrays["values"][:, arrays["series"] == series_key], strict=True))
    return {}


def _keep_known(connection: Connection, job: JobRow, run_id: int, plan: Plan, series_keys: Ints) -> None:
    """The next pull replaces them in the history, and `explain` then needs them to say what moved."""
    newest, before = _KNOWN
    connection.execute(delete(tables.memo).filter_by(job_id=job.job_id, name=before))
    connection.execute(update(tables.memo).filter_by(job_id=job.job_id, name=newest).values(name=before))
    if plan.known:
        data = io.BytesIO()
        np.savez(data, series=series_keys.astype(np.int32), values=np.array(list(plan.known.values())))
        memo = {"name": newest, "value": {"run_id": run_id, "columns": list(plan.known)}, "data": data.getvalue()}
        connection.execute(insert(tables.memo).values(job_id=job.job_id, **memo))


def with_models_own(connection: Connection, rows: dict[str, Floats]) -> dict[str, Floats]:
    """Stored forecasts, with what the model said in place of any that were overridden."""
    override, cell = tables.override.c, ["run_id", "moment", "series_key"]
    among = [override[name].in_(pd.unique(rows[name]).astype(int).tolist()) for name in cell[:2]]
    own = pd.DataFrame(bulk.fetch(connection, select(*override[*cell, *tables.MODEL_VALUES]).where(*among)))
    if own.empty:
        return rows
    own = pd.DataFrame({name: rows[name] for name in cell}).merge(own, how="left")
    return rows | {name: np.where(own[name].isna(), rows[name], own[name]) for name in tables.MODEL_VALUES}


def _arrays(table: pd.DataFrame) -> dict[str, Any]:
    return {str(name): values.to_numpy() for name, values in table.items() if values.dtype.kind != "M"}


def _lengthened(keys: bulk.Columns, table: pd.DataFrame, levels: dict[str, float]) -> bulk.Columns:
    """A row for each of the table's rows and each quantile."""
    repeated = {name: np.broadcast_to(values, len(table)).repeat(len(levels)) for name, values in keys.items()}
    quantiles = np.tile(list(levels.values()), len(table))
    return repeated | {"quantile": quantiles, "value": table[list(levels)].to_numpy().ravel()}


def _labels(times: pd.Series[pd.Timestamp], zone: str | None) -> np.ndarray:
    codes, moments = pd.factorize(to_moments(times))
    return np.array([label(moment, zone) for moment in moments.tolist()], object)[codes]


def _digest(overrides: Sequence[Override]) -> str | None:
    return hashlib.sha256(repr(tuple(overrides)).encode()).hexdigest() if overrides else None
