"""The private tables. Users read the views that the migrations define on top of them.

A *moment* is a time in whole seconds since 1970: UTC when the job has a zone, wall-clock when it has none.
The big tables hold nothing but numbers and are ordered by time, so that a cycle only ever appends.
They have no foreign keys, which PostgreSQL would check row by row.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    true,
)
from sqlalchemy.types import TypeEngine

FORECAST_VALUES = ("forecast", "q05", "q10", "q25", "q50", "q75", "q90", "q95")
MODEL_VALUES = ("forecast", "q10", "q50", "q90")  # those that drift is judged on

# Sums over forecasts whose actuals have arrived. "Scaled" divides by the series' mean seasonal difference.
ERROR_SUMS = (
    "points",  # how many forecasts
    "covered",  # how many actuals lay between q10 and q90
    "absolute_error",  # |q50 - actual|
    "naive_absolute_error",
    "scaled_error",  # over points, the MASE
    "naive_scaled_error",
    "scaled_bias",  # forecast - actual, scaled
    "absolute_actual",  # null in sums that release 0.1.0 wrote
)


class Instant(TypeDecorator[datetime]):
    """A datetime with a zone. SQLite holds it as ISO 8601 text in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return dialect.type_descriptor(Text() if dialect.name == "sqlite" else DateTime(timezone=True))

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> Any:
        if value is None or dialect.name != "sqlite":
            return value
        return value.astimezone(UTC).isoformat(timespec="microseconds")

    def process_result_value(self, value: Any, dialect: Dialect) -> datetime | None:
        return value and (datetime.fromisoformat(value) if isinstance(value, str) else value).astimezone(UTC)


# A time as the views show it, written as ISO 8601 text. PostgreSQL keeps its wall-clock part.
Label = Text().with_variant(DateTime(), "postgresql")
Json = JSON(none_as_null=True)

metadata = MetaData()


def _key(name: str) -> Column[int]:
    return Column(name, BigInteger if name == "moment" else Integer, primary_key=True, autoincrement=False)


def _run_key() -> Column[int]:
    return Column("run_id", ForeignKey("siftcast_run.run_id"), primary_key=True, autoincrement=False)


def _numbers(*names: str) -> list[Column[float]]:
    return [Column(name, Double, nullable=False) for name in names]


def _error_sums() -> list[Column[float]]:
    return [Column(name, Double, nullable=name == "absolute_actual") for name in ERROR_SUMS]


def _rejected_row() -> list[Column[Any]]:
    return [
        _key("run_id"),  # the last run that received it
        _key("position"),
        Column("job_id", Integer, nullable=False),
        Column("series", Text),  # these three as received
        Column("time", Text),
        Column("value", Text),
        Column("reason", Text, nullable=False),
        Column("moment", BigInteger),
        Column("first_run_id", Integer),
    ]


# When a job's settings come to describe other data, its row is retired with all that belongs to it, and a new row
# takes the name. Nothing is deleted, and no moment is ever read under a zone that it was not written in.
job = Table(
    "siftcast_job",
    metadata,
    Column("job_id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("schedule", Text),
    Column("timezone", Text),  # the job file's, which the schedule follows
    Column("horizon", Integer, nullable=False),
    Column("zone", Text),  # the zone in which moments are shown; null when they are wall-clock times
    Column("calendar", Json),
    Column("block_seconds", BigInteger),
    Column("data_run_id", Integer),  # the last run that changed the history
    Column("published_run_id", Integer),
    Column("recipe_id", Integer),  # the incumbent, which a pin overrides
    Column("pinned_run_id", Integer),
    Column("retired_run_id", Integer, nullable=False, default=0),  # the run that retired it; 0 for the current row
    Column("expires", Boolean, nullable=False, server_default=true()),  # false under `freshness: ignore`
    Column("zero_gaps", Boolean, nullable=False, server_default=false()),
    Index("siftcast_job_name", "name", "retired_run_id", unique=True),
)

# What one step remembers between cycles, such as the source's cursor or the alerts that are open.
memo = Table(
    "siftcast_memo",
    metadata,
    _key("job_id"),
    Column("name", Text, primary_key=True),
    Column("value", Json),
    Column("data", LargeBinary),
)

run = Table(
    "siftcast_run",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("job_id", ForeignKey("siftcast_job.job_id"), nullable=False),
    Column("as_of", BigInteger, nullable=False),  # a moment under the job file's timezone
    Column("as_of_label", Label, nullable=False),
    Column("status", Text, nullable=False),  # running, published, no_new_data, rejected, failed
    Column("started_at", Instant, nullable=False),
    Column("finished_at", Instant),
    Column("cpu_seconds", Double),
    Column("pulled_rows", BigInteger, nullable=False, default=0),
    Column("new_rows", BigInteger, nullable=False, default=0),  # corrections included
    Column("corrected_rows", BigInteger, nullable=False, default=0),
    Column("rejected_rows", BigInteger, nullable=False, default=0),
    Column("drift", Boolean, nullable=False, default=False),
    Column("search_reason", Text),
    Column("recipe_id", Integer),
    Column("forecast_series", Integer),
    Column("first_moment", BigInteger),  # the span of its forecasts; null once retention has removed them
    Column("last_moment", BigInteger),
    Column("error", Text),  # why it failed or was rejected
    Column("notes", Json, nullable=False, default=()),  # sentences
    Column("end_moment", BigInteger),  # when the last period that it forecast is over
    Column("database_bytes", BigInteger),  # the size of the whole database when it ended
    Index("siftcast_run_job", "job_id", "run_id"),
)

recipe = Table(
    "siftcast_recipe",
    metadata,
    Column("recipe_id", Integer, primary_key=True),
    Column("run_id", ForeignKey("siftcast_run.run_id"), nullable=False),  # whose search found it
    Column("model", Text, nullable=False),
    Column("expected", Json),  # its backtest Score
    Column("modelling", Json, nullable=False),  # the settings under which it was found
    Column("body", Json, nullable=False),
)

candidate = Table(
    "siftcast_candidate",
    metadata,
    Column("recipe_id", ForeignKey("siftcast_recipe.recipe_id"), primary_key=True, autoincrement=False),
    Column("feature", Text, primary_key=True),
    Column("kept", Boolean, nullable=False),
    Column("importance", Double),
)

search = Table(
    "siftcast_search",
    metadata,
    _run_key(),
    Column("challenger_id", ForeignKey("siftcast_recipe.recipe_id")),  # null when the search failed
    Column("incumbent_id", ForeignKey("siftcast_recipe.recipe_id")),
    Column("promoted", Boolean, nullable=False),
    Column("decision", Text, nullable=False),  # a sentence: why it was promoted or not, or how the search failed
    Column("challenger_score", Json),  # Scores on the same recent windows
    Column("incumbent_score", Json),
    Column("added", Json, nullable=False),  # variables' names
    Column("dropped", Json, nullable=False),
    Column("leaderboard", Json, nullable=False),  # Scores
)

signal = Table(
    "siftcast_signal",
    metadata,
    _run_key(),
    _key("position"),
    Column("name", Text, nullable=False),
    Column("flagged", Boolean, nullable=False),
    Column("statistic", Double),
    Column("threshold", Double),
    Column("series", Json, nullable=False),  # the names of the worst few
    Column("message", Text, nullable=False),
)

finding = Table(
    "siftcast_finding",
    metadata,
    _run_key(),
    _key("position"),
    Column("name", Text, nullable=False),
    Column("passed", Boolean, nullable=False),
    Column("action", Text, nullable=False),  # what a failure leads to
    Column("alert", Boolean, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("message", Text, nullable=False),
)

# Rows that are set aside now, and those that the source has since mended or dropped.
rejection = Table("siftcast_rejection", metadata, *_rejected_row(), Index("siftcast_rejection_job", "job_id"))
past_rejection = Table("siftcast_past_rejection", metadata, *_rejected_row())

series = Table(
    "siftcast_series_key",
    metadata,
    _key("job_id"),
    _key("series_key"),  # counts from 0 in each job
    Column("name", Text, nullable=False),
    Column("first_moment", BigInteger),  # of its observations
    Column("state", Text),  # ok, fallback, late, inactive, failed; null until a run has published
    Column("detail", Text),
    Index("siftcast_series_key_name", "job_id", "name", unique=True),
    sqlite_with_rowid=False,
)

# The value that each series has in each id and static column.
series_column = Table(
    "siftcast_series_column",
    metadata,
    _key("job_id"),
    _key("series_key"),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Each time that has an observation or a forecast. Joining through it finds one series in the big tables by key.
moment = Table(
    "siftcast_moment",
    metadata,
    _key("job_id"),
    _key("moment"),
    Column("label", Label, nullable=False),
    Column("run_id", Integer),  # the last run that changed an observation at this time
    sqlite_with_rowid=False,
)

observation = Table(
    "siftcast_observation",
    metadata,
    _key("job_id"),
    _key("moment"),
    _key("series_key"),
    *_numbers("value"),
    sqlite_with_rowid=False,
)

# Values that an observation had before a run replaced them.
revision = Table(
    "siftcast_revision",
    metadata,
    _key("job_id"),
    _key("series_key"),
    _key("moment"),
    _key("run_id"),
    *_numbers("old_value", "new_value"),
    sqlite_with_rowid=False,
)

# Values that observations had before a run took them out of the history.
removal = Table(
    "siftcast_removal",
    metadata,
    _key("job_id"),
    _key("series_key"),
    _key("moment"),
    _key("run_id"),
    *_numbers("old_value"),
    Column("set_aside", Integer, nullable=False),  # 1 if a check failed the row, 0 if the source deleted it
    sqlite_with_rowid=False,
)

# An aggregated job's rows before they are combined, a week to a row. See transactions.py.
source_rows = Table(
    "siftcast_source_rows",
    metadata,
    _key("job_id"),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# The target and the regressors as packed arrays: what a cycle reads. See blocks.py.
block = Table(
    "siftcast_block",
    metadata,
    _key("job_id"),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, primary_key=True),
    Column("moments", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Column("series", LargeBinary),  # never null
)

forecast = Table(
    "siftcast_forecast",
    metadata,
    _key("run_id"),
    _key("moment"),
    _key("series_key"),
    Column("step", Integer, nullable=False),
    *_numbers(*FORECAST_VALUES),
    *_numbers("naive", "scale"),  # seasonal naive's forecast and the error scale, as they stood at the time
    sqlite_with_rowid=False,
)

# What the model said, for each forecast that an override changed.
override = Table(
    "siftcast_override",
    metadata,
    _key("run_id"),
    _key("moment"),
    _key("series_key"),
    *_numbers(*MODEL_VALUES),
    Column("why", Text, nullable=False),
    sqlite_with_rowid=False,
)

# The job's extra quantiles and its totals are kept for its newest published run only.
forecast_quantile = Table(
    "siftcast_forecast_quantile",
    metadata,
    _key("run_id"),
    _key("moment"),
    _key("series_key"),
    Column("quantile", Double, primary_key=True),
    *_numbers("value"),
    sqlite_with_rowid=False,
)

total = Table(
    "siftcast_total",
    metadata,
    _key("run_id"),
    _key("position"),
    *(Column(name, Text, nullable=False) for name in ("level", "member", "span")),
    *(Column(name, Label, nullable=False) for name in ("first_time", "last_time")),
    *_numbers(*FORECAST_VALUES, "so_far"),
    Column("complete", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

total_quantile = Table(
    "siftcast_total_quantile",
    metadata,
    _key("run_id"),
    _key("position"),
    Column("quantile", Double, primary_key=True),
    *_numbers("value"),
    sqlite_with_rowid=False,
)

# Actuals far outside the last forecast that was published for them.
anomaly = Table(
    "siftcast_anomaly",
    metadata,
    _key("job_id"),
    _key("moment"),
    _key("series_key"),
    Column("run_id", Integer, nullable=False),  # the run that found it
    Column("forecast_run_id", Integer, nullable=False),
    *_numbers("actual", "forecast", "low", "high", "score"),
    Column("alert", Boolean, nullable=False),
    Index("siftcast_anomaly_run", "job_id", "run_id"),
    sqlite_with_rowid=False,
)

# Observations that were forecast but are not scored: the job ignores them, or they are of a stock-out.
unscored = Table(
    "siftcast_unscored", metadata, _key("job_id"), _key("moment"), _key("series_key"), sqlite_with_rowid=False
)

# Live accuracy over all series. Group it by run, by step or by time.
step_error = Table(
    "siftcast_step_error",
    metadata,
    _key("job_id"),
    _key("moment"),
    _key("run_id"),  # the run that made the forecasts
    _key("step"),
    *_error_sums(),
    sqlite_with_rowid=False,
)

# Live accuracy over all runs and steps, for the newest scored times only. Group it by series.
series_error = Table(
    "siftcast_series_error",
    metadata,
    _key("job_id"),
    _key("moment"),
    _key("series_key"),
    *_error_sums(),
    sqlite_with_rowid=False,
)
