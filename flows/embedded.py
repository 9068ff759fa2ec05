"""A Prefect API for the length of one command, when the user names no server.

Prefect's own temporary server is a child process, which outlives a killed run and imports everything a second time.
This is the same application on a thread.
"""

import asyncio
import socket
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import prefect
import uvicorn
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from siftcast.core.errors import PassingFault, SiftcastError, UsageError
from siftcast.sources.secrets import safe_url
from siftcast.store.database import make_folder
from siftcast.store.locks import file_lock

_PATIENCE_SECONDS = 300


@contextmanager
def prefect_api(port: int | None = None) -> Iterator[None]:
    """Have an API for flows to report to. Given a port, it is the whole server, with its scheduler and UI."""
    settings = get_current_settings()
    if settings.api.url:
        yield
        return
    with _listen(port or 0) as listener:
        try:
            with setting_up(settings.home) as current:
                server, thread = _start(listener, migrate=not current, whole=port is not None)
        except OSError, sqlite3.Error:
            raise unusable_home() from None
        with temporary_settings({"api.url": f"http://127.0.0.1:{listener.getsockname()[1]}/api"}):
            try:
                yield
            finally:
                EventsWorker.drain_all(timeout=10)
                APILogWorker.drain_all(timeout=10)
                server.should_exit = True
                thread.join(10)


def check_api() -> None:
    """Say in a sentence what is wrong with a Prefect server that cannot be used."""
    server = f"The Prefect server at {safe_url(str(get_current_settings().api.url))}"
    try:
        with prefect.get_client(sync_client=True) as client:
            client.read_deployments(limit=1)
    except httpx.HTTPStatusError as error:
        cure = "Check PREFECT_API_URL, which ends in /api, and PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        raise SiftcastError(f"{server} answered {error.response.status_code}. {cure}") from None
    except httpx.HTTPError, httpx.InvalidURL:
        raise PassingFault(f"{server} does not answer. Start it, or unset PREFECT_API_URL.") from None


def refusal(error: Exception) -> Exception:
    """What to raise for an error that may be from Prefect's client. A server that reads but fails cannot write."""
    check_api()
    failure = error if isinstance(error, httpx.HTTPStatusError) else error.__cause__
    if not isinstance(failure, httpx.HTTPStatusError):
        return error
    server, home = safe_url(str(get_current_settings().api.url)), get_current_settings().home
    cure = f"Check the free space and permissions where it keeps its records: {home}, unless it is yours."
    return SiftcastError(f"The Prefect server at {server} answered {failure.response.status_code}. {cure}")


def unusable_home() -> SiftcastError:
    home = get_current_settings().home
    cure = "Free some space and check its permissions, or delete that folder: no result is kept in it."
    return SiftcastError(f"Prefect cannot use {home}. {cure}")


def ui_url() -> str:
    url = str(get_current_settings().ui_url)
    return safe_url(url) if "@" in url else url


@contextmanager
def setting_up(home: Path) -> Iterator[bool]:
    """Guard a server's start, in which Prefect migrates its database. Yields whether there is nothing to migrate.

    Those migrations are safe neither against each other nor against a kill. So they take turns, and a database
    whose making was cut short is made again.
    """
    make_folder(home)
    making, version = home / "prefect.db.making", home / "prefect.db.version"
    with file_lock(home / "prefect.db.lock", patience=_PATIENCE_SECONDS) as taken:
        if not taken:
            raise SiftcastError(f"Another process has been setting up {home} for minutes. Stop it, and try again.")
        if making.exists():
            for suffix in ("", "-wal", "-shm", "-journal"):
                (home / f"prefect.db{suffix}").unlink(missing_ok=True)
        if not (home / "prefect.db").exists():
            making.touch()
        current = not making.exists() and version.exists() and version.read_text() == prefect.__version__
        yield current
        if not current:
            version.write_text(prefect.__version__)
        making.unlink(missing_ok=True)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError, OverflowError:
        cure = "Choose another with --prefect-port, or set PREFECT_API_URL to use a server that is running."
        raise UsageError(f"Port {port} is taken, or cannot be used. {cure}") from None


def _start(listener: socket.socket, migrate: bool, whole: bool) -> tuple[uvicorn.Server, threading.Thread]:
    from fastapi.middleware.trustedhost import TrustedHostMiddleware
    from prefect.server.api.server import create_app

    def serve() -> None:
        # Blocks serve only Prefect's UI and workers. Even checking that they are registered imports Dask.
        # The UI's files would be copied into its home.
        with temporary_settings(
            {
                "server.database.migrate_on_start": migrate,
                "server.register_blocks_on_start": whole,
                "server.memoize_block_auto_registration": whole,
                "server.ui.enabled": whole,
            }
        ):
            asyncio.run(serve_then_vacuum())

    async def serve_then_vacuum() -> None:
        await server.serve([listener])
        if server.started and not whole:
            await _vacuum()

    # Whoever can call the API can run code. A web page elsewhere can point its name at 127.0.0.1, but not hide it.
    app = TrustedHostMiddleware(create_app(ephemeral=not whole, final=True), ["127.0.0.1", "localhost"])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="on", timeout_graceful_shutdown=2))
    thread = threading.Thread(target=serve, name="prefect-api", daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        thread.join(0.02)
    if not server.started:
        raise unusable_home()
    return server, thread


async def _vacuum() -> None:
    """Delete old records by Prefect's own settings, as the services of a whole server do every hour."""
    from prefect.server.database import provide_database_interface
    from prefect.server.services import db_vacuum

    database, enabled = (
        provide_database_interface(),
        get_current_settings().server.services.db_vacuum.enabled_vacuum_types,
    )
    with suppress(Exception):  # the cycle is over, and the next one tries again
        if "flow_runs" in enabled:
            await db_vacuum.vacuum_old_flow_runs(db=database)
            await db_vacuum.vacuum_stale_artifact_collections(db=database)
        if "events" in enabled:
            await db_vacuum.vacuum_old_events(db=database)
