"""Moments in bulk, and the labels that the views show for them."""

import json

import numpy as np
import pandas as pd
from sqlalchemy import Connection, text

from siftcast.core.arrays import Ints
from siftcast.core.time.calendar import from_micros, micros
from siftcast.store import tables
from siftcast.store.jobs import JobRow
from siftcast.store.moments import label

# Years of minutes are a million labels, which go several times faster as JSON than as a statement each.
_PAIRS = {
    "sqlite": "cast(key as integer), value from json_each(:labels)",
    "postgresql": "cast(key as bigint), cast(value as timestamp) from json_each_text(cast(:labels as json))",
}
_CHUNK = 100_000


def to_moments(times: pd.DatetimeIndex | pd.Series[pd.Timestamp]) -> Ints:
    return micros(pd.DatetimeIndex(times)) // 1_000_000


def to_times(moments: Ints, zone: str | None) -> pd.DatetimeIndex:
    times = from_micros(moments.astype("int64") * 1_000_000)
    return times.tz_localize("UTC").tz_convert(zone) if zone else times


def name_moments(connection: Connection, job: JobRow, moments: Ints, run_id: int | None = None) -> None:
    """Make distinct moments visible to the views. ``run_id`` has just changed an observation at each."""
    pairs = _PAIRS[connection.dialect.name]
    conflict = "nothing" if run_id is None else "update set run_id = excluded.run_id"
    statement = text(
        f"insert into {tables.moment.name} (job_id, run_id, moment, label) select :job_id, :run_id, {pairs} "
        f"where true on conflict (job_id, moment) do {conflict}"
    )
    for start in range(0, len(moments), _CHUNK):
        chunk = moments[start : start + _CHUNK]
        labels = json.dumps(dict(zip(chunk.tolist(), _labels(chunk, job.zone), strict=True)))
        connection.execute(statement, {"job_id": job.job_id, "run_id": run_id, "labels": labels})


def _labels(moments: Ints, zone: str | None) -> list[str]:
    if zone:
        return [label(moment, zone) for moment in moments.tolist()]
    return list(np.datetime_as_string(moments.astype("datetime64[s]")).tolist())
