"""Opening the database, and transactions on it. Nothing here imports numpy, so that `status` starts quickly."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, DisconnectionError
from sqlalchemy.pool import ConnectionPoolEntry

from siftcast.core.errors import PassingFault, SiftcastError, UsageError
from siftcast.core.outages import may_pass

Database = Engine  # what the layers above hold, and only hand back

# The number of the newest migration.
FORMAT = max(int(path.name[:4]) for path in (Path(__file__).parent / "migrations" / "versions").glob("[0-9]*.py"))
VERSION_TABLE = "siftcast_alembic_version"

_BUSY_SECONDS = 120
_POSTGRESQL_OPTIONS = {
    "application_name": "siftcast",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "tcp_user_timeout": "120000",
}
# Whatever the server or the role sets. The session that holds a job's lock is idle for the whole cycle.
_POSTGRESQL_SESSION = f"""
    set datestyle = iso;
    set extra_float_digits = 3;
    select set_config(name, '0', false) from pg_settings
    where name in ('idle_session_timeout', 'idle_in_transaction_session_timeout');
    -- Keep to the schema that has our tables. If the role's search_path has moved on, that is the one that it owns.
    select set_config('search_path', min(relnamespace::regnamespace::text), false) from pg_class
    where relname = '{VERSION_TABLE}' and relkind = 'r' and case
        when to_regclass('{VERSION_TABLE}') is not null then pg_table_is_visible(oid)
        else pg_get_userbyid(relowner) = current_user
            and (select source from pg_settings where name = 'search_path') <> 'client'
    end
    having count(*) = 1"""
_MIGRATION_LOCK = 0x5349_4654_4341_5354


def home() -> Path:
    """The folder that holds the default database and Prefect's state."""
    return Path(os.environ.get("SIFTCAST_HOME") or ".siftcast").expanduser().absolute()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot create {folder}: {error.strerror}. Choose another, or set SIFTCAST_HOME.") from None


def locate(url: str | None = None) -> URL:
    """The address of the given database, or of the live one."""
    url = url or os.environ.get("SIFTCAST_DATABASE_URL")
    if not url:
        return URL.create("sqlite", database=str(home() / "siftcast.db"))
    forms = "write sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME, with any @ in the password as %40"
    try:
        address = make_url(url)
    except ArgumentError, ValueError:
        raise UsageError(f"The database URL cannot be read; {forms}.") from None
    if address.get_backend_name() in ("postgresql", "postgres") and "@" not in f"{address.host}{address.database}":
        return address.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_OPTIONS, **address.query})
    if address.get_backend_name() == "sqlite" and address.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(Path(str(address.database)).expanduser().resolve()))
    raise UsageError(f"Results are kept in a SQLite file or in PostgreSQL; {forms}.")


def describe(engine: Engine) -> str:
    """Where the database is, with no secret."""
    url = engine.url
    return str(url.database) if engine.name == "sqlite" else f"PostgreSQL {url.host or ''}/{url.database or ''}"


def open_database(url: str | None = None) -> Engine:
    """The database, created or upgraded if need be."""
    engine = connect(url)
    prepare(engine)
    return engine


def read_database(url: str | None = None) -> Engine | None:
    """The database, or None if no job has used it yet. This creates nothing, but upgrades an older format."""
    engine = connect(url)
    if engine.name == "sqlite" and not _file(engine).exists():
        return None
    found = _stored_format(engine)
    if 0 < found < FORMAT:
        prepare(engine)
    return engine if found else None


@contextmanager
def existing_database(url: str | None = None) -> Iterator[Engine]:
    """The database, for a command that has nothing to do unless a job has run."""
    if (engine := read_database(url)) is None:
        raise UsageError(f"no job has run yet in {describe(connect(url))}; run one, or set SIFTCAST_HOME")
    try:
        yield engine
    finally:
        engine.dispose()


def connect(url: str | None = None) -> Engine:
    """An engine that has not yet touched the database."""
    address = locate(url)
    if address.drivername != "sqlite":
        engine = create_engine(address, pool_pre_ping=True, hide_parameters=True)
        event.listen(engine, "connect", _start_session, insert=True)
        return engine
    engine = create_engine(
        address, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}, hide_parameters=True
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer that began as a reader would fail at once, instead of waiting, if another had written since.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    @event.listens_for(engine, "checkout")
    def follow_the_file(driver: Any, record: ConnectionPoolEntry, proxy: Any) -> None:
        # An open connection would go on reading a file that has been deleted or replaced.
        inode = _file(engine).stat().st_ino
        if record.info.setdefault("inode", inode) != inode:
            raise DisconnectionError

    return engine


def _start_session(driver: Any, _: object) -> None:
    driver.execute(_POSTGRESQL_SESSION)
    driver.commit()


def prepare(engine: Engine) -> None:
    """Bring the database to this release's format. Any number of processes may try at once."""
    if engine.name == "postgresql":
        if _stored_format(engine) < FORMAT:
            _upgrade(engine)
        return
    make_folder(_file(engine).parent)
    marker = _in_use_marker(engine)
    if not _file(engine).exists():
        marker.unlink(missing_ok=True)
        with translated_errors(engine):
            engine.connect().close()  # creates it
    found = _stored_format(engine)
    _use_write_ahead_log(engine)  # each time, since a restored file may have lost it
    if found < FORMAT:
        _upgrade(engine)
    if not marker.exists():
        make_folder(marker.parent)
        marker.touch()


def _use_write_ahead_log(engine: Engine) -> None:
    """Let readers of a SQLite file carry on while a cycle writes."""
    deadline = time.monotonic() + _BUSY_SECONDS
    with translated_errors(engine), closing(engine.raw_connection()) as connection:
        while True:
            try:
                connection.cursor().execute("pragma journal_mode = wal")
                return
            except sqlite3.OperationalError as error:
                # SQLite does not wait for its turn when two connections make this change at once.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)


def _upgrade(engine: Engine) -> None:
    from siftcast.store.migrate import upgrade

    with writing(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(text("select pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
        if _format(connection) < FORMAT:
            upgrade(connection)


@contextmanager
def reading(engine: Engine) -> Iterator[Connection]:
    """One consistent view of the database, whatever is published meanwhile."""
    _require_file(engine)
    options: dict[str, Any] = {"isolation_level": "REPEATABLE READ"} if engine.name == "postgresql" else {}
    with translated_errors(engine), engine.connect() as connection:
        yield connection.execution_options(**options)


@contextmanager
def writing(engine: Engine) -> Iterator[Connection]:
    """One transaction: all of it is kept, or none."""
    _require_file(engine)
    with translated_errors(engine), engine.connect() as connection, connection.execution_options(writes=True).begin():
        if engine.name == "postgresql":
            connection.exec_driver_sql(f"set local lock_timeout = '{_BUSY_SECONDS}s'")
        yield connection


@contextmanager
def translated_errors(engine: Engine) -> Iterator[None]:
    """Turn a driver's errors into ours, which say whether to retry and hold no password."""
    try:
        yield
    except (DBAPIError, engine.dialect.loaded_dbapi.Error) as wrapped:
        error = getattr(wrapped, "orig", wrapped)
        cause = str(error).strip().partition("\n")[0]
        if engine.url.password:
            cause = cause.replace(engine.url.password, "***")
        message = f"The database at {describe(engine)} failed: {cause}."
        if may_pass(error):
            raise PassingFault(f"{message} Check that it is running and not held by another program.") from None
        raise SiftcastError(f"{message} Check its address, credentials, permissions and free space.") from None


def _file(engine: Engine) -> Path:
    return Path(str(engine.url.database))


def _in_use_marker(engine: Engine) -> Path:
    """Exists once a SQLite file has had our tables, which tells a file that was emptied from a new one."""
    return Path(f"{_file(engine)}-locks") / "in-use"


def _require_file(engine: Engine) -> None:
    """SQLite would create an empty file in place of a missing one."""
    if engine.name == "sqlite" and not _file(engine).exists():
        engine.dispose()
        raise SiftcastError(f"The database at {describe(engine)} is missing. Restore a backup, or run a cycle.")


def _stored_format(engine: Engine) -> int:
    was_in_use = engine.name == "sqlite" and _in_use_marker(engine).exists()
    with reading(engine) as connection:
        found = _format(connection)
    if was_in_use and not found:
        raise SiftcastError(
            f"The database at {describe(engine)} held results, and is now empty. "
            "Restore a backup, or delete the file to start afresh."
        )
    return found


def _format(connection: Connection) -> int:
    """The database's format: 0 if it holds nothing of ours. A newer one is refused."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return 0
    version = connection.scalar(text(f"select version_num from {VERSION_TABLE}")) or "0"
    if not version.isdecimal() or int(version) > FORMAT:
        raise SiftcastError(
            f"The database at {describe(connection.engine)} was written by a newer siftcast (format {version}; this "
            f"release knows {FORMAT}). Upgrade siftcast. Nothing was changed."
        )
    return int(version)
