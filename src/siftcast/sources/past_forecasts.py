"""The user's own past forecasts, to compare a backtest with."""

from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from siftcast.core.data.intake.pull import Pull
from siftcast.core.errors import UsageError
from siftcast.core.spec.job import Task
from siftcast.core.spec.source import Columns, Reading
from siftcast.sources.cells import matches, texts
from siftcast.sources.observations import observe
from siftcast.sources.table import Table, key, listed
from siftcast.sources.times import read_times

_ORIGIN_NAMES = ("origin", "cutoff", "asof", "issued", "issuedat", "madeon")


def read_past_forecasts(table: Table, roles: Columns) -> pd.DataFrame:
    """``series``, ``time`` and ``value``, and ``issued`` if a column says when each was made.

    ``roles`` are the data's. The table is long or wide, and names its series as the data does or in ``series``.
    """
    ids = roles.id if all(table.find(name) for name in roles.id) else ("series",)
    if not all(table.find(name) for name in ids):
        raise UsageError(f"the forecasts to compare with need the columns {listed(roles.id)}, or 'series'")
    time = next((names for names in (roles.time, ("time",)) if all(_named(table, name) for name in names)), ())
    target = next((name for name in ("forecast", roles.target) if name and _named(table, name)), None)
    task = Task(horizon=1, columns=Columns(id=ids, time=time, target=target))
    origin = next((name for name in table.columns if key(name) in _ORIGIN_NAMES), None)
    if origin is None:
        return _rows(observe(table, task, Reading(), {}))

    # The whole table shows whether days come first, where the origins alone, or one origin's rows, may not.
    undated = Table({name: column for name, column in table.columns.items() if name != origin}, table.usual_decimal)
    whole = observe(undated, task, Reading(), {})
    order = whole.cursor.get("order")
    issued = read_times(table.columns[origin], origin, cast(str | None, order)).values
    has_figure = np.any([matches(texts(column), r"(?s:.*\d.*)") for column in undated.columns.values()], axis=0)
    if (lacking := issued.isna() & has_figure).any():
        raise UsageError(f"row {lacking.argmax() + 1} of the forecasts to compare with has no date in '{origin}'")
    parts = []
    for moment in issued.dropna().unique():
        rows = pa.array(np.flatnonzero(issued == moment))
        some = Table({name: column.take(rows) for name, column in undated.columns.items()}, table.usual_decimal)
        parts.append(_rows(observe(some, task, Reading(date_format=order), whole.cursor)).assign(issued=moment))
    return pd.concat(parts, ignore_index=True) if parts else _rows(whole)


def _named(table: Table, name: str) -> bool:
    return not name.isdecimal() and table.find(name) is not None


def _rows(pull: Pull) -> pd.DataFrame:
    if len(pull.unreadable):
        text = pull.unreadable["text"].iloc[0] or "an empty date or id"
        raise UsageError(
            f"the forecasts to compare with have cells that cannot be read, such as '{text}'; mend or empty them"
        )
    return pull.frame[["series", "time", "value"]].astype({"series": "str"}).dropna()
