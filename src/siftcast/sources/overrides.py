"""The table of overrides that a planner keeps."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats
from siftcast.core.errors import UsageError
from siftcast.core.planning.overrides import SERIES, Override
from siftcast.core.spec.source import Reading
from siftcast.sources.labels import read_ids
from siftcast.sources.numbers import read_numbers
from siftcast.sources.spans import cells_by_role, read_spans, refuse_faulty_rows, span_faults
from siftcast.sources.table import Table, key, listed

_ROLES = ("from", "to", "value", "factor", "why")
_AS_IT_COMES = Reading()


def read_overrides(table: Table, keys: Sequence[str], reading: Reading = _AS_IT_COMES) -> tuple[Override, ...]:
    """``keys`` names the job's id and static columns. One that is left out or empty matches every series.

    A row that cannot be read is refused, since a forecast without it is not the one that the planner ordered.
    """
    if not table.rows:
        return ()
    roles = {role: name for role in _ROLES if (name := table.find(role))}
    if "from" not in roles or not roles.keys() & {"value", "factor"}:
        raise UsageError(
            f"overrides need the columns from, to, and value or factor; they have {listed(list(table.columns))}"
        )
    cells, found = cells_by_role(table, _ROLES), key_columns(table, keys, _ROLES, "the overrides")
    named = {name: np.asarray(read_ids([table.columns[column]]).values) for name, column in found.items()}
    first, last = read_spans(table, cells, reading)
    value, factor = (_numbers(table, roles.get(role), reading) for role in ("value", "factor"))

    used = (cells[["from", "to", "value", "factor"]] != "").any(axis=1).to_numpy()
    faults = {
        **span_faults(first, last),
        "has both a value and a factor; keep one": (cells["value"] != "") & (cells["factor"] != ""),
        "has no number for its value or factor; write one such as 120 or 1.2": ~np.isfinite(np.fmax(value, factor)),
        "has a factor below zero; write 0.8 for a fall of a fifth": factor < 0,
    }
    refuse_faulty_rows(faults, used, "overrides")
    return tuple(
        Override(
            row=row + 1,
            keys=tuple((name, values[row]) for name, values in named.items() if values[row]),
            first=first[row].to_pydatetime(),
            last=last[row].to_pydatetime(),
            value=None if np.isnan(value[row]) else float(value[row]),
            factor=None if np.isnan(factor[row]) else float(factor[row]),
            why=cells["why"].iat[row].replace("\0", "\ufffd"),
        )
        for row in np.flatnonzero(used).tolist()
    )


def overrides_from_frame(frame: pd.DataFrame | None, keys: Sequence[str]) -> tuple[Override, ...]:
    if not isinstance(frame, pd.DataFrame | None):
        raise UsageError(f"overrides must be a pandas DataFrame, not a {type(frame).__name__}")
    return () if frame is None else read_overrides(Table.from_frame(frame), keys)


def key_columns(table: Table, keys: Sequence[str], others: Sequence[str], what: str) -> dict[str, str]:
    """The table's spelling of each key that it has. A misspelt one would widen a row to every series."""
    names = [name for name in table.columns if key(name) not in map(key, others)]
    found = {name: other for name in (SERIES, *keys) for other in names if key(other) == key(name)}
    absent = {key(name): name for name in keys if name not in found}
    for name in (name for name in names if name not in found.values() and absent):
        if not found or get_close_matches(key(name), absent, cutoff=0.75):
            raise UsageError(
                f"{what} have a column '{name}', but series are told apart by {listed(keys)}; use those names"
            )
    return found


def _numbers(table: Table, name: str | None, reading: Reading) -> Floats:
    if name is None:
        return np.full(table.rows, np.nan)
    return read_numbers(table.columns[name], name, reading, table.usual_decimal).values
