"""An aggregated job's rows before they are combined: a week of them to a compressed Arrow table."""

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection, bindparam, delete, func, select

from siftcast.core.data.intake.pull import Transactions
from siftcast.core.data.intake.transactions import stack
from siftcast.store import tables
from siftcast.store.jobs import JobRow, recall, remember, upsert
from siftcast.store.times import to_moments

_WEEK = 7 * 86_400


def load_rows(
    connection: Connection, job: JobRow, like: pd.DataFrame, since: pd.Timestamp | None
) -> tuple[pd.DataFrame | None, pd.Timestamp | None]:
    """The rows from about ``since`` on, and where they start if that leaves some out.

    There are none if none were kept, or if their times have offsets and those ``like`` them do not, or the reverse.
    """
    kept, table = recall(connection, job.job_id, "transactions"), tables.source_rows
    if not kept or (len(like) and kept["zoned"] != bool(like["time"].dt.tz)):
        return None, None
    first = connection.scalar(select(func.min(table.c.start)).filter_by(job_id=job.job_id)) or 0
    start = first if since is None else max(first, int(_weeks(pd.DatetimeIndex([since]))[0]))
    query = select(table.c.data).filter_by(job_id=job.job_id).where(table.c.start >= start).order_by("start")
    weeks = [pa.ipc.open_stream(data).read_pandas() for data in connection.scalars(query)]
    rows = stack([*weeks, like.iloc[:0]])
    if zone := like["time"].dt.tz:
        rows["time"] = rows["time"].dt.tz_convert(zone)
    return rows, pd.Timestamp(start, unit="s", tz="UTC" if kept["zoned"] else None) if start > first else None


def keep_rows(connection: Connection, job: JobRow, transactions: Transactions, has_history: bool) -> None:
    rows, table = transactions.rows, tables.source_rows
    if rows.empty:
        return
    query = select(table.c.start, table.c.data).filter_by(job_id=job.job_id)
    if transactions.start is not None:
        query = query.where(table.c.start >= int(transactions.start.timestamp()))
    before = dict(connection.execute(query).all())
    for start, week in rows.groupby(_weeks(pd.DatetimeIndex(rows["time"]))):
        if (data := _pack(week)) != before.pop(start, None):
            upsert(connection, table, [{"job_id": job.job_id, "start": start, "data": data}])
    if before:
        emptied = delete(table).filter_by(job_id=job.job_id, start=bindparam("week"))
        connection.execute(emptied, [{"week": start} for start in before])
    if not (transactions.continued and has_history):
        first = rows["time"].min().tz_localize(None).isoformat() if has_history else None
        remember(connection, job.job_id, "transactions", {"zoned": bool(rows["time"].dt.tz), "first": first})


def rows_begin(connection: Connection, job: JobRow) -> pd.Timestamp | None:
    """The first time from which rows were kept, if the job has totals from before that."""
    first = (recall(connection, job.job_id, "transactions") or {}).get("first")
    return pd.Timestamp(first) if first else None


def _weeks(times: pd.DatetimeIndex) -> np.ndarray:
    return to_moments(times) // _WEEK * _WEEK


def _pack(rows: pd.DataFrame) -> bytes:
    used = {str(name): rows[name].cat.remove_unused_categories() for name in rows.select_dtypes("category")}
    table = pa.Table.from_pandas(rows.assign(**used), preserve_index=False).replace_schema_metadata()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())
