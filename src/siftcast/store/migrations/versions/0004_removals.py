"""Observations that left the history, and the rows that aggregated jobs combine."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

UTC = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%S+00:00', m.moment, 'unixepoch')",
    "postgresql": "to_timestamp(m.moment)",
}
REVISIONS = """
    SELECT j.name AS job, v.run_id, s.name AS series, m.label AS time,
        CASE WHEN j.zone IS NOT NULL THEN {utc} END AS utc, v.old_value, {new_value} AS new_value
    FROM {table} v
    JOIN siftcast_job j ON j.job_id = v.job_id
    JOIN siftcast_moment m ON m.job_id = v.job_id AND m.moment = v.moment
    JOIN siftcast_series_key s ON s.job_id = v.job_id AND s.series_key = v.series_key"""


def upgrade() -> None:
    op.create_table(
        "siftcast_removal",
        _key("job_id", sa.Integer),
        _key("series_key", sa.Integer),
        _key("moment", sa.BigInteger),
        _key("run_id", sa.Integer),
        sa.Column("old_value", sa.Double, nullable=False),
        sa.Column("set_aside", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "siftcast_source_rows",
        _key("job_id", sa.Integer),
        _key("start", sa.BigInteger),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    dialect = op.get_bind().dialect.name
    corrected = REVISIONS.format(utc=UTC[dialect], table="siftcast_revision", new_value="v.new_value")
    removed = REVISIONS.format(utc=UTC[dialect], table="siftcast_removal", new_value="NULL")
    # Users' own views and grants may rest on this one. PostgreSQL keeps them through a replacement.
    if dialect == "sqlite":
        op.execute("DROP VIEW siftcast_revisions")
    replace = "OR REPLACE" if dialect == "postgresql" else ""
    op.execute(f"CREATE {replace} VIEW siftcast_revisions AS {corrected} UNION ALL {removed}")


def _key(name: str, kind: type) -> sa.Column[object]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)
