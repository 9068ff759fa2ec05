"""Applying the Alembic migrations. Imported only when the database is behind."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

_one_thread = threading.Lock()  # Alembic keeps the migration under way in module globals


def upgrade(connection: Connection) -> None:
    """Apply every missing migration, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _one_thread:
        command.upgrade(config, "head")
