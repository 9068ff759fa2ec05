"""Recording actuals that fall far outside their forecast. A time is judged afresh whenever an actual at it changes."""

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, delete, func, select

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel
from siftcast.core.drift import anomalies as rule
from siftcast.store import bulk, tables
from siftcast.store.jobs import JobRow, recall, remember, upsert

_MEMO = "anomalies"
_COLUMNS = ("run_id", "moment", "series_key", "series", "period", "actual", "forecast", "q10", "q50", "q90")


def newest_forecasts(rows: dict[str, Floats]) -> pd.DataFrame:
    """Of the forecasts that have met their actual, the last one published for each active series and time."""
    newest = pd.Series(rows["run_id"]).groupby([rows["moment"], rows["series_key"]], sort=False).transform("max")
    wanted = (rows["run_id"] == newest.to_numpy()) & (rows["series"] >= 0)
    frame = pd.DataFrame({name: rows[name][wanted] for name in _COLUMNS})
    return frame.astype(dict.fromkeys(_COLUMNS[:5], np.int64))


def record_anomalies(
    connection: Connection, job: JobRow, run_id: int, panel: Panel, moments: list[int], rows: pd.DataFrame
) -> None:
    """``rows`` holds the ``newest_forecasts`` of these ``moments``."""
    if not moments:
        return
    table = tables.anomaly
    query = select(table).filter_by(job_id=job.job_id).where(table.c.moment.between(moments[0], moments[-1]))
    judged = set(moments)
    earlier = {(row.moment, row.series_key): row for row in connection.execute(query) if row.moment in judged}
    found = _judge(connection, job, run_id, panel, rows.reset_index(drop=True)) if len(rows) else []
    for row in found:
        before = earlier.pop((row["moment"], row["series_key"]), None)
        if before and before.actual == row["actual"]:  # it is no news, and keeps its first record
            row.update(before._asdict())
    upsert(connection, table, found)
    if earlier:  # corrected or withdrawn
        statement = delete(table).filter_by(job_id=job.job_id, moment=bindparam("at"), series_key=bindparam("key"))
        connection.execute(statement, [{"at": moment, "key": key} for moment, key in earlier])


def _judge(
    connection: Connection, job: JobRow, run_id: int, panel: Panel, rows: pd.DataFrame
) -> list[dict[str, float]]:
    series, columns = rows["series"].to_numpy(), rows["period"].to_numpy() - panel.start
    first = max(panel.width - rule.HISTORY, 0)
    history, inside = panel.y[:, first:].copy(), (columns >= first) & (columns < panel.width)
    history[series[inside], columns[inside] - first] = np.nan  # an anomaly must not pass for a usual size
    sizes, limit = rule.value_sizes(history), rule.anomaly_limit(panel.size)

    def deviations(rows: pd.DataFrame) -> rule.Deviations:
        quantiles = rows[["q10", "q50", "q90"]].to_numpy().T
        return rule.deviations(rows["actual"].to_numpy(), quantiles, sizes[:, rows["series"]], limit)

    found = deviations(rows)
    memory = recall(connection, job.job_id, _MEMO) or {"counts": [0] * (len(rule.BINS) - 1), "moment": None}
    counts = np.array(memory["counts"], float)
    if memory["moment"] is None or rows["moment"].max() > memory["moment"]:  # each time is counted once
        counts = rule.count_scores(counts, found.informative)
        remember(connection, job.job_id, _MEMO, {"counts": counts.tolist(), "moment": int(rows["moment"].max())})

    outside = rows.assign(score=found.score, low=found.low, high=found.high, rarity=found.rarity)
    outside = outside[np.abs(found.score) > limit]
    if outside.empty:
        return []
    # A forecast may have followed an earlier anomaly. An actual that fits the forecast from before that is ordinary.
    unswayed = (
        outside[["moment", "series_key", "series", "actual"]]
        .reset_index()
        .merge(_before_anomalies(connection, job, outside))
    )
    outside = outside.drop(unswayed["index"][np.abs(deviations(unswayed).score) <= limit])
    # A series that stays far out has been told of already.
    last_told = select(tables.anomaly.c.series_key).filter_by(job_id=job.job_id, run_id=job.published_run_id)
    alert = outside["rarity"] > rule.alert_limit(counts, len(rows))
    alert &= ~outside["series_key"].isin(connection.scalars(last_told).all())
    outside = outside.assign(job_id=job.job_id, forecast_run_id=outside["run_id"], run_id=run_id, alert=alert)
    return outside[tables.anomaly.columns.keys()].to_dict("records")  # type: ignore[return-value]


def _before_anomalies(connection: Connection, job: JobRow, outside: pd.DataFrame) -> pd.DataFrame:
    """For the times of ``outside``, the forecasts of the runs that the series' earlier anomalies were judged by."""
    anomaly, forecast, run = tables.anomaly.c, tables.forecast.c, tables.run.c
    moments = outside["moment"].unique().tolist()
    covering = select(func.min(run.run_id)).filter_by(job_id=job.job_id).where(run.last_moment >= min(moments))
    query = select(*forecast["moment", "series_key", "q10", "q50", "q90"]).where(
        anomaly.job_id == job.job_id,
        anomaly.run_id > covering.scalar_subquery(),
        forecast.run_id == anomaly.forecast_run_id,
        forecast.moment.in_(moments),
        forecast.moment > anomaly.moment,
        forecast.series_key == anomaly.series_key,
    )
    return pd.DataFrame(bulk.fetch(connection, query)).astype({"moment": np.int64, "series_key": np.int64})
