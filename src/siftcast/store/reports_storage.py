"""How large the database is, and how fast it grows."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, func, select, text

from siftcast.store import tables

_RUNS = 2000  # the newest runs, over which growth is measured
_SHORTEST_SPAN = timedelta(hours=23)  # a yearly rate needs about a day's cycles, or a daily job's two
_YEAR = timedelta(days=365.25)


@dataclass(frozen=True)
class Storage:
    """In bytes."""

    size: int
    per_cycle: float | None
    per_year: float | None


def database_bytes(connection: Connection) -> int:
    """A SQLite file's size, or that of our tables and their indexes in PostgreSQL."""
    if connection.dialect.name == "sqlite":
        return int(connection.scalar(text("select page_count * page_size from pragma_page_count, pragma_page_size")))
    query = text("select sum(pg_total_relation_size(to_regclass(name))) from unnest(cast(:names as text[])) name")
    return int(connection.scalar(query, {"names": list(tables.metadata.tables)}))


def storage(connection: Connection) -> Storage:
    run = tables.run.c
    first_load = func.coalesce(run.search_reason == "first_run", False)
    query = select(run.finished_at, run.database_bytes, first_load).where(run.database_bytes.is_not(None))
    newest = connection.execute(query.order_by(run.run_id.desc()).limit(_RUNS))
    runs: list[tuple[Any, ...]] = sorted(map(tuple, newest))
    # A job's first load happens once, and space given back by a removal is no sign of what cycles add.
    added = [max(after - before, 0) for (_, before, _), (_, after, first) in pairwise(runs) if not first]
    if not added:
        return Storage(database_bytes(connection), None, None)
    span = runs[-1][0] - runs[0][0]
    per_year = sum(added) * (_YEAR / span) if span >= _SHORTEST_SPAN else None
    return Storage(database_bytes(connection), sum(added) / len(added), per_year)
