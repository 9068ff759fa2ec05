"""The series' own keys, extra quantiles, totals and overrides."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

UTC = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%S+00:00', m.moment, 'unixepoch')",
    "postgresql": "to_timestamp(m.moment)",
}
NUMBERS = ("forecast", "q05", "q10", "q25", "q50", "q75", "q90", "q95")
ROW = (
    "j.name AS job, r.run_id, s.name AS series, m.label AS time, CASE WHEN j.zone IS NOT NULL THEN {utc} END AS utc, "
    "f.step"
)
VALUES = ", ".join(f"f.{name}" for name in NUMBERS)
MODEL = """coalesce((
    SELECT v.forecast FROM siftcast_override v
    WHERE v.run_id = f.run_id AND v.moment = f.moment AND v.series_key = f.series_key
), f.forecast) AS model_forecast"""
# SQLite follows a CROSS JOIN in the order written, and so finds one series or one time by key.
FORECASTS = """
    siftcast_job j
    CROSS JOIN siftcast_run r CROSS JOIN siftcast_moment m CROSS JOIN siftcast_series_key s
    CROSS JOIN siftcast_forecast f"""
MATCHING = """
    r.job_id = j.job_id AND m.job_id = j.job_id AND s.job_id = j.job_id
    AND m.moment BETWEEN r.first_moment AND r.last_moment
    AND f.run_id = r.run_id AND f.moment = m.moment AND f.series_key = s.series_key"""
OBSERVED = "o.job_id = j.job_id AND o.moment = m.moment AND o.series_key = s.series_key AND m.run_id IS NOT NULL"
TOTAL = "j.name AS job, f.run_id, f.level, f.member, f.span, f.first_time, f.last_time"
TOTALS = "siftcast_job j JOIN siftcast_total f ON f.run_id = j.published_run_id"

CHANGED_VIEWS = {
    "forecasts": f"SELECT {ROW}, {VALUES}, {MODEL} FROM {FORECASTS} WHERE {MATCHING}",
    "latest": f"SELECT {ROW}, {VALUES}, {MODEL} FROM {FORECASTS} WHERE {MATCHING} AND r.run_id = j.published_run_id",
    "accuracy": f"""
        SELECT {ROW}, {VALUES}, o.value AS actual, {MODEL} FROM {FORECASTS} CROSS JOIN siftcast_observation o
        WHERE {MATCHING} AND {OBSERVED}""",
}
NEW_VIEWS = {
    "quantiles": f"""
        SELECT {ROW}, q.quantile, q.value FROM {FORECASTS} CROSS JOIN siftcast_forecast_quantile q
        WHERE {MATCHING} AND r.run_id = j.published_run_id
        AND q.run_id = f.run_id AND q.moment = f.moment AND q.series_key = f.series_key""",
    "totals": f"SELECT {TOTAL}, {VALUES}, f.so_far, f.complete FROM {TOTALS}",
    "total_quantiles": f"""
        SELECT {TOTAL}, q.quantile, q.value FROM {TOTALS}
        JOIN siftcast_total_quantile q ON q.run_id = f.run_id AND q.position = f.position""",
    "series_keys": """
        SELECT j.name AS job, s.name AS series, k.name, k.value
        FROM siftcast_series_column k
        JOIN siftcast_job j ON j.job_id = k.job_id
        JOIN siftcast_series_key s ON s.job_id = k.job_id AND s.series_key = k.series_key
        WHERE j.retired_run_id = 0""",
}


def upgrade() -> None:
    label = sa.Text().with_variant(sa.DateTime(), "postgresql")
    keys = _table(
        "siftcast_series_column",
        _key("job_id"),
        _key("series_key"),
        _key("name", sa.Text),
        sa.Column("value", sa.Text, nullable=False),
    )
    cell = ("run_id", sa.Integer), ("moment", sa.BigInteger), ("series_key", sa.Integer)
    _table(
        "siftcast_override",
        *(_key(*each) for each in cell),
        *_numbers("forecast", "q10", "q50", "q90"),
        sa.Column("why", sa.Text, nullable=False),
    )
    _table(
        "siftcast_forecast_quantile", *(_key(*each) for each in cell), _key("quantile", sa.Double), *_numbers("value")
    )
    _table(
        "siftcast_total",
        _key("run_id"),
        _key("position"),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("level", "member", "span")),
        *(sa.Column(name, label, nullable=False) for name in ("first_time", "last_time")),
        *_numbers(*NUMBERS, "so_far"),
        sa.Column("complete", sa.Boolean, nullable=False),
    )
    _table("siftcast_total_quantile", _key("run_id"), _key("position"), _key("quantile", sa.Double), *_numbers("value"))
    _split_stored_ids(keys)

    utc = UTC[op.get_bind().dialect.name]
    # Users' own views and grants may rest on these. PostgreSQL keeps them through a replacement, and SQLite anyway.
    replace = "OR REPLACE" if op.get_bind().dialect.name == "postgresql" else ""
    for name, query in (CHANGED_VIEWS | NEW_VIEWS).items():
        if not replace:
            op.execute(f"DROP VIEW IF EXISTS siftcast_{name}")
        op.execute(f"CREATE {replace} VIEW siftcast_{name} AS {query.format(utc=utc)}")


def _table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(name, *columns, sqlite_with_rowid=False)


def _key(name: str, kind: type = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _numbers(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Double, nullable=False) for name in names]


def _split_stored_ids(keys: sa.Table) -> None:
    """A name from several id columns is their values joined by "/", with "/" and "\\" in a value escaped."""
    connection = op.get_bind()
    meanings = sa.text("SELECT job_id, value FROM siftcast_memo WHERE name = 'meaning'").columns(value=sa.JSON)
    members = sa.text("SELECT series_key, name FROM siftcast_series_key WHERE job_id = :job_id")
    for job_id, meaning in connection.execute(meanings).all():
        columns, rows = meaning["id"], []
        for series_key, name in connection.execute(members, {"job_id": job_id}).all():
            parts = re.findall(r"((?:[^/\\]|\\.)*)/", name + "/", re.DOTALL)
            values = [name] if len(columns) == 1 else [re.sub(r"\\([/\\])", r"\1", part) for part in parts]
            rows += [
                {"job_id": job_id, "series_key": series_key, "name": column, "value": value}
                for column, value in zip(columns, values, strict=False)
            ]
        if rows:
            connection.execute(keys.insert(), rows)
