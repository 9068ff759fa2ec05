"""What monitoring reads about anomalies."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, select

from siftcast.store.reports import Record
from siftcast.store.tables import anomaly, series


def of_runs(
    connection: Connection, job_id: int, first: int, last: int, limit: int, alerts_only: bool = False
) -> tuple[int, Sequence[Record]]:
    """How many anomalies some runs found, and the worst of them."""
    query = _named(job_id).where(anomaly.c.run_id.between(first, last), *[anomaly.c.alert] * alerts_only)
    count = connection.scalar(select(func.count()).select_from(query.subquery())) or 0
    return count, connection.execute(query.order_by(func.abs(anomaly.c.score).desc()).limit(limit)).all()


def newest(connection: Connection, job_id: int, limit: int) -> Sequence[Record]:
    """The newest times first, and the worst first within each."""
    query = _named(job_id).order_by(anomaly.c.moment.desc(), func.abs(anomaly.c.score).desc())
    return connection.execute(query.limit(limit)).all()


def of_series(connection: Connection, job_id: int, key: int, since: int) -> Sequence[Record]:
    query = _named(job_id).where(anomaly.c.series_key == key, anomaly.c.moment >= since)
    return connection.execute(query.order_by(anomaly.c.moment)).all()


def _named(job_id: int) -> Select[*tuple[Any, ...]]:
    same = (series.c.job_id == anomaly.c.job_id) & (series.c.series_key == anomaly.c.series_key)
    return select(anomaly, series.c.name).join_from(anomaly, series, same).where(anomaly.c.job_id == job_id)
