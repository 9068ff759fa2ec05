"""Observations that are not scored, which series have been negative, and the cursor's fingerprint."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"

UTC = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%S+00:00', m.moment, 'unixepoch')",
    "postgresql": "to_timestamp(m.moment)",
}
ACCURACY = """
    CREATE VIEW siftcast_accuracy AS
    SELECT j.name AS job, r.run_id, s.name AS series, m.label AS time,
        CASE WHEN j.zone IS NOT NULL THEN {utc} END AS utc,
        f.step, f.forecast, f.q05, f.q10, f.q25, f.q50, f.q75, f.q90, f.q95, o.value AS actual,
        coalesce((
            SELECT v.forecast FROM siftcast_override v
            WHERE v.run_id = f.run_id AND v.moment = f.moment AND v.series_key = f.series_key
        ), f.forecast) AS model_forecast
    FROM siftcast_job j
    CROSS JOIN siftcast_run r CROSS JOIN siftcast_moment m CROSS JOIN siftcast_series_key s
    CROSS JOIN siftcast_forecast f CROSS JOIN siftcast_observation o
    WHERE r.job_id = j.job_id AND m.job_id = j.job_id AND s.job_id = j.job_id
    AND m.moment BETWEEN r.first_moment AND r.last_moment
    AND f.run_id = r.run_id AND f.moment = m.moment AND f.series_key = s.series_key
    AND o.job_id = j.job_id AND o.moment = m.moment AND o.series_key = s.series_key AND m.run_id IS NOT NULL
    AND NOT EXISTS (
        SELECT 1 FROM siftcast_unscored u
        WHERE u.job_id = o.job_id AND u.moment = o.moment AND u.series_key = o.series_key
    )"""
NEGATIVE = """
    SELECT name FROM siftcast_series_key WHERE job_id = :job_id
    AND series_key IN (SELECT series_key FROM siftcast_observation WHERE job_id = :job_id AND value < 0)"""


def upgrade() -> None:
    connection = op.get_bind()
    op.create_table(
        "siftcast_unscored",
        sa.Column("job_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("moment", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("series_key", sa.Integer, primary_key=True, autoincrement=False),
        sqlite_with_rowid=False,
    )
    # PostgreSQL replaces a view in place, which keeps the grants on it and the views that users built on it.
    if connection.dialect.name == "sqlite":
        op.execute("DROP VIEW siftcast_accuracy")
    create = "CREATE" if connection.dialect.name == "sqlite" else "CREATE OR REPLACE"
    op.execute(ACCURACY.format(utc=UTC[connection.dialect.name]).replace("CREATE", create))

    memo = sa.table("siftcast_memo", sa.column("job_id"), sa.column("name"), sa.column("value", sa.JSON))
    for job_id, checks in connection.execute(sa.select(memo.c.job_id, memo.c.value).filter_by(name="checks")).all():
        names = connection.scalars(sa.text(NEGATIVE), {"job_id": job_id}).all() if checks.pop("negative") else []
        value = checks | {"negative_series": sorted(names)}
        connection.execute(sa.update(memo).filter_by(job_id=job_id, name="checks").values(value=value))

    # The fingerprint has a new form. Without one, the roles and formats that were worked out are kept.
    for job_id, cursor in connection.execute(sa.select(memo.c.job_id, memo.c.value).filter_by(name="cursor")).all():
        value = cursor | {"reading": ""}
        connection.execute(sa.update(memo).filter_by(job_id=job_id, name="cursor").values(value=value))
