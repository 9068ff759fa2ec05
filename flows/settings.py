"""Prefect's settings. It reads them once, when it is imported, so they go into the environment first."""

import os
from pathlib import Path

from siftcast.flows.proxies import exempt_loopback
from siftcast.store.database import home, make_folder

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def configure_for_import() -> None:
    """A program whose user has Prefect profiles keeps them, with their server and their home."""
    if (Path.home() / ".prefect" / "profiles.toml").exists():
        _set_defaults(_NO_TELEMETRY)
    else:
        configure_prefect()


def configure_prefect() -> None:
    """Keep Prefect's state beside ours, and let nothing phone home."""
    make_folder(home())
    exempt_loopback()
    _set_defaults(
        _NO_TELEMETRY
        | {
            "PREFECT_HOME": str(home() / "prefect"),
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
            # The default lets any web page call the API.
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            # The default is inside the installed package, which may be read-only.
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui"),
            # In memory, a restart would forget a lease and leave its job's slot taken for good.
            "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
            "PREFECT_SERVER_DEPLOYMENTS_CONCURRENCY_SLOT_WAIT_SECONDS": "5",  # for a run that is queued
        }
    )
    if os.environ["PREFECT_HOME"] == str(home() / "prefect"):  # another home may hold the records of other flows
        # As long as Prefect keeps events. Our own database has every run for good.
        vacuum = {"ENABLED": "events,flow_runs", "RETENTION_PERIOD": str(7 * 86_400)}
        _set_defaults({f"PREFECT_SERVER_SERVICES_DB_VACUUM_{name}": value for name, value in vacuum.items()})


def _set_defaults(defaults: dict[str, str]) -> None:
    """What the user has set stays."""
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
