"""A read-only connection to a source's table or query, with a time limit and errors that hold no secret."""

import re
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from itertools import batched
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import BIT
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError
from sqlalchemy.types import NullType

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
_RUN = 50_000  # rows whose cells are joined at once
_SQLITE_ARGUMENTS = 100  # to one function
_POSTGRESQL_TIMES = (1082, 1114, 1184)  # the type codes of date, timestamp and timestamptz

Condition = sa.ColumnElement[bool]


@dataclass(frozen=True)
class Relation:
    """The rows of a table or a query, as they stood when it was opened."""

    connection: sa.Connection
    rows: sa.FromClause
    deadline: float

    @cached_property
    def types(self) -> dict[str, object]:
        """Each column's name, and the driver's code for its type."""
        nothing = sa.select(sa.text("*")).select_from(self.rows).where(sa.false())
        with self.connection.execute(nothing) as result:
            return dict(zip(result.keys(), (each[1] for each in result.cursor.description), strict=True))

    @property
    def has_checksum(self) -> bool:
        return self.connection.dialect.name in ("sqlite", "postgresql")

    def column(self, name: str) -> sa.ColumnClause[Any]:
        # For Oracle and Snowflake, SQLAlchemy gives in lower case the names that must go without quotes.
        return sa.column(name if self.connection.dialect.requires_name_normalize else sa.quoted_name(name, quote=True))

    def at_least(self, name: str, day: date) -> Condition:
        """The parameter has no type, so that the database reads it as the column's: a date, a time or text."""
        return self.column(name) >= sa.bindparam(None, callable_=day.isoformat)

    def checksum(self, names: Sequence[str]) -> sa.ColumnElement[Any]:
        """A whole number that any change to a row's cells changes, small enough to sum."""
        cells = [self.column(name) for name in names]
        if self.connection.dialect.name == "postgresql":
            digits = sa.func.left(sa.func.md5(sa.cast(sa.func.row(*cells), sa.Text)), 15)
            return sa.cast(sa.cast(sa.func.concat("x", digits), BIT(60)), sa.BigInteger)
        texts: list[sa.ColumnElement[Any]] = [
            sa.func.printf("%s|" * len(some), *some) for some in batched(cells, _SQLITE_ARGUMENTS, strict=False)
        ]
        return sa.func.crc32(sa.cast(reduce(sa.ColumnElement.concat, texts), sa.LargeBinary))

    def joined_cells(self, names: Sequence[str], separator: str) -> Iterator[tuple[int, list[bytes]]] | None:
        """Runs of rows of an ordinary SQLite table: how many, and each column's cells joined as UTF-8. Otherwise None.

        SQLite joins text several times faster than it calls a function of ours for each row.
        """
        if self.connection.dialect.name != "sqlite" or not isinstance(self.rows, sa.TableClause):
            return None
        ordinary = (
            "select type = 'table' and not wr and encoding = 'UTF-8' from pragma_table_list(:name), pragma_encoding"
        )
        if not self.connection.scalar(sa.text(ordinary), {"name": self.rows.name.strip('"')}):
            return None
        rowid: sa.ColumnClause[int] = sa.literal_column("_rowid_")
        first, last = (self.rows_of(sa.select(end(rowid)))[0][0] or 0 for end in (sa.func.min, sa.func.max))
        if last - first > MAX_ROWS:  # the table's own key, and too sparse to step through
            return None
        texts = [sa.func.group_concat(sa.func.ifnull(self.column(name), ""), separator) for name in names]
        query = sa.select(sa.func.count(), *(sa.cast(text, sa.LargeBinary) for text in texts))
        runs = (rowid.between(start, min(start + _RUN - 1, last)) for start in range(first, last + 1, _RUN))
        found = (self.rows_of(query.where(run))[0] for run in runs)
        return ((count, [text or b"" for text in joined]) for count, *joined in found if count)

    def rows_of(self, query: sa.Select[*tuple[Any, ...]]) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        return self.connection.execute(query.select_from(self.rows)).all()

    def read(self, names: Sequence[str], *where: Condition) -> Table:
        """These columns, streamed into Arrow so that the rows never exist as Python objects all at once."""
        query = sa.select(*map(self._readable, names)).select_from(self.rows).where(*where)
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

    def _readable(self, name: str) -> sa.ColumnElement[Any]:
        """PostgreSQL's times reach beyond Python's, to infinity. Those become stray dates, which are set aside."""
        cell = self.column(name)
        if self.connection.dialect.name != "postgresql" or self.types[name] not in _POSTGRESQL_TIMES:
            return cell
        first, last = (sa.literal_column(f"'{day}'", NullType()) for day in ("0001-01-03", "9999-12-29"))
        return sa.case((cell < first, first), (cell > last, last), else_=cell)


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
            yield Relation(connection, _rows(source, connection.dialect), deadline)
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
        options = {
            "connect_timeout": int(min(_CONNECT_SECONDS, timeout + 1)),
            "keepalives_idle": 30,
            "client_encoding": "utf8",
        }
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
        connection.exec_driver_sql("set transaction isolation level repeatable read, read only")
        connection.exec_driver_sql("set local idle_in_transaction_session_timeout = 0")
        connection.exec_driver_sql("set local datestyle = iso; set local extra_float_digits = 3")
        connection.exec_driver_sql(f"set local statement_timeout = {max(1, int(timeout * 1000))}")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("pragma query_only = on")
        connection.exec_driver_sql("begin")
        driver: Any = connection.connection.driver_connection
        driver.create_function("crc32", 1, zlib.crc32, deterministic=True)
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 1_000_000)


def _rows(source: Source, dialect: sa.Dialect) -> sa.FromClause:
    if source.query:
        # A colon is the user's own, as in '12:30' or ::date. The newline ends a trailing comment.
        query = source.query.get_secret_value().strip().rstrip(";").replace(":", r"\:")
        return sa.text(query + "\n").columns().subquery("source")
    return sa.table(sa.quoted_name(table_name(str(source.table), dialect), quote=False))


def table_name(text: str, dialect: sa.Dialect) -> str:
    """A name such as db.schema.table, with each part quoted if it must be. A part in double quotes is exact."""
    preparer, parts = dialect.identifier_preparer, []
    for exact, plain in re.findall(r'"([^"]+)"|([^."]+)', text):
        folded = dialect.requires_name_normalize and re.fullmatch(r"[A-Za-z][\w$]*", plain)
        parts.append(preparer.quote_identifier(exact) if exact else plain if folded else preparer.quote(plain))
    return ".".join(parts)
