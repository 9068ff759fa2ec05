"""A read-only connection to a source's table or query, with a time limit and errors that hold no secret."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from siftcast.core.errors import PassingFault, SiftcastError, UsageError
from siftcast.core.limits import MAX_ROWS, check_limit
from siftcast.core.outages import may_pass
from siftcast.core.spec.source import Source
from siftcast.sources.cells import Column, from_objects
from siftcast.sources.files import NoFile
from siftcast.sources.secrets import redact, safe_url
from siftcast.sources.table import Table, concatenate

TIMEOUT = 900.0
_CONNECT_SECONDS = 10
_BATCH = 20_000

Condition = sa.ColumnElement[bool]


@dataclass(frozen=True)
class Relation:
    """The rows of a table or a query."""

    connection: sa.Connection
    rows: sa.FromClause
    deadline: float

    def names(self) -> list[str]:
        nothing = sa.select(sa.text("*")).select_from(self.rows).where(sa.false())
        return list(self.connection.execute(nothing).keys())

    def scalar(self, value: sa.ColumnElement[Any], *where: Condition) -> Any:
        return self.connection.scalar(sa.select(value).select_from(self.rows).where(*where))

    def count(self, *where: Condition) -> int:
        return int(self.scalar(sa.func.count(), *where))

    def read(self, names: Sequence[str], *where: Condition) -> Table:
        """These columns, streamed into Arrow so that the rows never exist as Python objects all at once."""
        query = sa.select(*map(column, names)).select_from(self.rows).where(*where)
        batches: list[list[Column]] = []
        # SQLite streams by nature, and its own tuples come at half the cost of SQLAlchemy's rows.
        is_sqlite = self.connection.dialect.name == "sqlite"
        with self.connection.execute(query, execution_options={"stream_results": not is_sqlite}) as result:
            cursor: Any = result.cursor if is_sqlite else result
            while batch := cursor.fetchmany(_BATCH):
                batches.append([from_objects(list(map(itemgetter(place), batch))) for place in range(len(names))])
                check_limit(len(batches) * _BATCH, MAX_ROWS, "rows", "leave out old rows with a query")
                if time.monotonic() > self.deadline:
                    raise TimeoutError
        if not batches:
            return Table.of(names, [pa.chunked_array([], pa.null())] * len(names))
        return Table.of(names, [concatenate(pieces) for pieces in zip(*batches, strict=True)])


def column(name: str) -> sa.ColumnClause[Any]:
    return sa.column(sa.quoted_name(name, quote=True))


def untyped(value: object) -> sa.BindParameter[Any]:
    """A parameter that the database reads as whatever it is compared with: a date, a time or text."""
    return sa.bindparam(None, callable_=lambda: value)


@contextmanager
def opened(source: Source) -> Iterator[Relation]:
    assert source.database
    url, timeout = source.database.get_secret_value(), source.timeout or TIMEOUT
    engine = _engine(url, timeout)
    place = engine.url.database if engine.name == "sqlite" else safe_url(url)
    deadline = time.monotonic() + timeout
    try:
        with engine.connect() as connection:
            _restrain(connection, timeout, deadline)
            yield Relation(connection, _rows(source), deadline)
    except (SQLAlchemyError, sqlite3.Error, TimeoutError) as wrapped:
        if time.monotonic() >= deadline:
            cure = "index its time column, or raise source.timeout"
            raise PassingFault(f"the source {place} took more than {timeout:g} seconds; {cure}") from None
        error = wrapped.orig if isinstance(wrapped, DBAPIError) else wrapped
        cause = redact(str(error), url).strip().partition("\n")[0]
        if may_pass(error):
            raise PassingFault(f"the source {place} is not available: {cause}") from None
        if any(words in cause for words in ("no such", "syntax", 'relation "', 'column "')):
            raise UsageError(f"the source {place} says: {cause}. Check source.table or source.query") from None
        raise SiftcastError(f"the source {place} refused: {cause}. Check source.database and its rights") from None
    finally:
        engine.dispose()


def _engine(text: str, timeout: float) -> sa.Engine:
    form = "write sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME, with any @ in the password as %40"
    try:
        url = sa.make_url(text)
    except ArgumentError, ValueError:
        raise UsageError(f"source.database cannot be read; {form}") from None
    if "@" in (url.host or ""):
        raise UsageError(f"source.database cannot be read; {form}")
    options: Mapping[str, object] = {}
    if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        url = url.set(drivername="postgresql+psycopg")
        options = {"connect_timeout": int(min(_CONNECT_SECONDS, timeout + 1)), "keepalives_idle": 30}
    elif url.get_backend_name() == "sqlite":
        if not url.query.get("uri") and not Path(url.database or "").is_file():  # connecting would create it
            raise NoFile(f"no database file {url.database or ''}; check source.database")
        options = {"timeout": min(30, timeout)}
    try:
        return sa.create_engine(url, connect_args=dict(options), hide_parameters=True, poolclass=sa.NullPool)
    except ArgumentError, ImportError:
        raise UsageError(f"no driver for {url.drivername}; install its SQLAlchemy driver beside siftcast") from None


def _restrain(connection: sa.Connection, timeout: float, deadline: float) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("set transaction read only")
        connection.exec_driver_sql(f"set local statement_timeout = {max(1, int(timeout * 1000))}")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("pragma query_only = on")
        driver: Any = connection.connection.driver_connection
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 1_000_000)


def _rows(source: Source) -> sa.FromClause:
    if source.query:
        # A colon is the user's own, as in '12:30' or ::date. The newline ends a trailing comment.
        query = source.query.get_secret_value().strip().rstrip(";").replace(":", r"\:")
        return sa.text(query + "\n").columns().subquery("source")
    schema, _, name = str(source.table).rpartition(".")
    return sa.table(name, schema=schema or None)
