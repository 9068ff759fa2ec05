"""What one read of a source brought, typed but not yet judged."""

from dataclasses import dataclass, field

import pandas as pd
from pydantic import JsonValue

from siftcast.core.spec.source import Columns

REGRESSOR = "x:"  # a prefix, so that a user's column named "time" or "value" cannot collide with ours

Cursor = dict[str, JsonValue]


def no_cells() -> pd.DataFrame:
    """An empty table of unreadable cells."""
    return pd.DataFrame({"row": [], "column": [], "text": []}).astype({"row": "int64", "column": "str", "text": "str"})


@dataclass(frozen=True)
class Issues:
    """Every issue of the known-ahead values so far, before it is spread over the series that it serves."""

    rows: pd.DataFrame  # ``key``, ``time``, ``issued`` and each ``x:NAME``, in order of issue, on the pull's clock
    keys: pd.Series[int]  # by series; -1 for one that no row serves


@dataclass(frozen=True)
class Transactions:
    """An aggregated job's rows as they now stand, to be stored in place of those from ``start`` on."""

    rows: pd.DataFrame
    start: pd.Timestamp | None
    continued: bool  # false if no rows were stored before, or if those no longer apply


@dataclass(frozen=True)
class Pull:
    """Rows in the source's order, repeats and rows dated after ``as_of`` included.

    ``frame`` has a RangeIndex and the columns ``series`` (categorical text), ``time`` (microseconds; wall-clock, or
    zone-aware where the source gave offsets), ``value`` (float64; NaN is a gap) and ``x:NAME`` for each regressor
    (float64 or categorical text). A cell that could not be read is NaT or NaN there, and has a line in
    ``unreadable``: its ``row`` and ``column`` in the frame, and its ``text`` as received.
    """

    frame: pd.DataFrame
    columns: Columns  # every role by its name in the source; a regressor by the job's spelling
    unreadable: pd.DataFrame = field(default_factory=no_cells)
    since: pd.Timestamp | None = None  # an increment holds every row from this time on; None for the whole source
    unchanged: bool = False  # the source is as it was at the cursor, so the frame has no rows
    cursor: Cursor = field(default_factory=dict)  # to hand to the next pull, once these rows are stored
    notes: tuple[str, ...] = ()  # what was worked out rather than stated
    totals: tuple[str, ...] = ()  # the series of a wide table that only add up the others
    static: dict[str, pd.Series[str]] = field(default_factory=dict)  # each static column's values, by series
    earlier: tuple[tuple[pd.Timestamp, pd.Timestamp], ...] = ()  # an increment also holds every row of these spans
    queried: bool = False  # it comes from a database, which holds more than the new rows
    fresh: bool = False  # no earlier pull held any of these rows
    header: tuple[str, ...] = ()  # all of the source's columns
    place: str = ""  # a digest of where the source is
    transactions: Transactions | None = None
    issues: Issues | None = None
