"""Tables that people keep, in which each row has a ``from`` and a ``to``: overrides and events."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Reading
from siftcast.sources.cells import texts
from siftcast.sources.table import Table, concatenate
from siftcast.sources.times import read_times


def cells_by_role(table: Table, roles: Sequence[str]) -> pd.DataFrame:
    """The text of these columns; empty where the table lacks one."""
    cells = {role: texts(table.columns[name]).to_pandas() for role in roles if (name := table.find(role))}
    return pd.DataFrame(cells).reindex(columns=list(roles)).astype("str").fillna("")


def read_spans(table: Table, cells: pd.DataFrame, reading: Reading) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """The first and last moments of each row. An empty ``to`` is ``from``, and a day or a month lasts to its end."""
    both = concatenate([table.columns[table.find(role) or table.need("from")] for role in ("from", "to")])
    times = read_times(both, "from", reading.date_format).values
    first, written = times[: table.rows], cells["to"].where(cells["to"] != "", cells["from"])
    last = times[table.rows :].where(cells["to"] != "", first)
    only_dates = bool((times.dropna() == times.dropna().normalize()).all())
    is_day = (last == last.normalize()) & (only_dates | ~written.str.contains(":"))
    last = last.where(~written.str.fullmatch(r"\d{4}-\d\d"), last + pd.offsets.MonthEnd(0))
    return first, pd.DatetimeIndex(last.where(~is_day, last + pd.Timedelta(days=1, microseconds=-1)))


def span_faults(first: pd.DatetimeIndex, last: pd.DatetimeIndex) -> dict[str, Any]:
    return {
        "has no date that can be read in from; write one such as 2025-12-31": first.isna(),
        "has no date that can be read in to; write one such as 2025-12-31": last.isna(),
        "ends before it starts; swap from and to": last < first,
    }


def refuse_faulty_rows(faults: Mapping[str, Any], used: Mask, table_name: str) -> None:
    """``faults`` has the rows with each fault, by the words that describe it."""
    for fault, rows in faults.items():
        if (rows & used).any():
            raise UsageError(f"row {np.argmax(rows & used) + 1} of the {table_name} {fault}")
