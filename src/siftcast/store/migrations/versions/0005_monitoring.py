"""Anomalies, rows that were once set aside, and what monitoring must know of a job and a run."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

UTC = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%S+00:00', m.moment, 'unixepoch')",
    "postgresql": "to_timestamp(m.moment)",
}
REJECTED = """
    SELECT j.name AS job, x.first_run_id, x.run_id AS last_run_id, x.series, x.time, x.value, x.reason
    FROM {table} x JOIN siftcast_job j ON j.job_id = x.job_id"""
VIEWS = {
    "runs": """
        SELECT j.name AS job, r.run_id, r.as_of_label AS as_of, r.status, r.new_rows, r.rejected_rows,
            r.search_reason, p.model, r.started_at, r.finished_at, r.error, s.promoted
        FROM siftcast_run r
        JOIN siftcast_job j ON j.job_id = r.job_id
        LEFT JOIN siftcast_recipe p ON p.recipe_id = r.recipe_id
        LEFT JOIN siftcast_search s ON s.run_id = r.run_id""",
    "anomalies": """
        SELECT j.name AS job, a.run_id, s.name AS series, m.label AS time,
            CASE WHEN j.zone IS NOT NULL THEN {utc} END AS utc,
            a.actual, a.forecast, a.low, a.high, a.score, a.alert, a.forecast_run_id
        FROM siftcast_anomaly a
        JOIN siftcast_job j ON j.job_id = a.job_id
        JOIN siftcast_moment m ON m.job_id = a.job_id AND m.moment = a.moment
        JOIN siftcast_series_key s ON s.job_id = a.job_id AND s.series_key = a.series_key""",
    "ever_rejected": " UNION ALL ".join(
        REJECTED.format(table=table) for table in ("siftcast_rejection", "siftcast_past_rejection")
    ),
}


def upgrade() -> None:
    op.add_column("siftcast_job", sa.Column("expires", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("siftcast_job", sa.Column("zero_gaps", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("siftcast_run", sa.Column("end_moment", sa.BigInteger))
    _describe_jobs()
    _date_forecasts()
    op.add_column("siftcast_run", sa.Column("database_bytes", sa.BigInteger))
    for table in ("siftcast_step_error", "siftcast_series_error"):
        op.add_column(table, sa.Column("absolute_actual", sa.Double))
    op.add_column("siftcast_rejection", sa.Column("first_run_id", sa.Integer))
    op.execute("UPDATE siftcast_rejection SET first_run_id = run_id")
    op.create_table(
        "siftcast_past_rejection",
        _key("run_id"),
        _key("position"),
        sa.Column("job_id", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("series", "time", "value")),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("moment", sa.BigInteger),
        sa.Column("first_run_id", sa.Integer),
    )
    op.create_table(
        "siftcast_anomaly",
        _key("job_id"),
        _key("moment", sa.BigInteger),
        _key("series_key"),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("run_id", "forecast_run_id")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("actual", "forecast", "low", "high", "score")),
        sa.Column("alert", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("siftcast_anomaly_run", "siftcast_anomaly", ["job_id", "run_id"])

    dialect = op.get_bind().dialect.name
    # Users' own views and grants may rest on this one. PostgreSQL keeps them through a replacement.
    if dialect == "sqlite":
        op.execute("DROP VIEW siftcast_runs")
    replace = "OR REPLACE" if dialect == "postgresql" else ""
    for name, query in VIEWS.items():
        op.execute(f"CREATE {replace} VIEW siftcast_{name} AS {query.format(utc=UTC[dialect])}")


def _describe_jobs() -> None:
    """From the settings under which each job last published."""
    connection = op.get_bind()
    stored = sa.text("SELECT job_id, value FROM siftcast_memo WHERE name = 'settings'").columns(value=sa.JSON)
    change = sa.text("UPDATE siftcast_job SET expires = :expires, zero_gaps = :zero_gaps WHERE job_id = :job_id")
    for job_id, settings in connection.execute(stored).all():
        gaps = settings.get("gaps") or ("zero" if settings.get("aggregate") in ("sum", "count") else "unknown")
        expires = settings.get("checks", {}).get("freshness") != "ignore"
        connection.execute(change, {"job_id": job_id, "expires": expires, "zero_gaps": gaps == "zero"})


def _date_forecasts() -> None:
    """When each job's published forecasts end. No month is longer than 31 days."""
    connection, seconds = op.get_bind(), {"minute": 60, "day": 86_400, "month": 31 * 86_400}
    jobs = sa.text("SELECT published_run_id, calendar FROM siftcast_job WHERE published_run_id IS NOT NULL")
    change = sa.text("UPDATE siftcast_run SET end_moment = last_moment + :length WHERE run_id = :run_id")
    for run_id, calendar in connection.execute(jobs.columns(calendar=sa.JSON)).all():
        connection.execute(change, {"run_id": run_id, "length": seconds[calendar["unit"]] * calendar["every"]})


def _key(name: str, kind: type = sa.Integer) -> sa.Column[object]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)
