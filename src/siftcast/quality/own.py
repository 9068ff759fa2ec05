"""The expectations that a user lists in the job file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.errors import UsageError
from siftcast.core.spec.checks import Expectation
from siftcast.core.spec.source import Columns
from siftcast.quality.checks import Check
from siftcast.quality.expectations import great_expectations


def own_checks(rows: pd.DataFrame, columns: Columns, listed: tuple[Expectation, ...]) -> Iterator[Check]:
    """The listed expectations, which Great Expectations always evaluates.

    Those about the target do not see the rows after its last value, which only announce known-ahead columns.
    """
    if not listed or rows.empty:
        return
    table, expect = _by_source_names(rows, columns), great_expectations()
    happened = (rows["time"] <= rows["time"].where(rows["value"].notna()).max()).to_numpy()
    for own in listed:
        column = own.settings.get("column")
        seen = happened if column in (columns.target, "value") else np.ones(len(rows), bool)
        faults = expect.faults(table[seen], own.expect, **_settings(own, table))
        if not isinstance(faults, bool):
            faults = np.isin(np.arange(len(rows)), np.flatnonzero(seen)[faults])
        written = ", ".join(f"{key}={value}" for key, value in own.settings.items())
        yield Check(f"{own.expect}({column or ''})", own.action, faults, f"fails {own.expect}({written})")


def _by_source_names(rows: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """An id or a time that spans several columns goes by ``series`` or ``time``."""
    # Great Expectations compares microsecond times only if they have a zone, and has no use for categories.
    plain = rows.assign(time=rows["time"].dt.tz_localize("UTC"))
    plain = plain.astype(dict.fromkeys(plain.select_dtypes("category"), object))
    roles = {"series": columns.id, "time": columns.time, "value": (columns.target or "value",)}
    table = {names[0] if len(names) == 1 else role: plain[role] for role, names in roles.items()}
    return pd.DataFrame(table | {name: plain[REGRESSOR + name] for name in (*columns.known, *columns.past)})


def _settings(own: Expectation, table: pd.DataFrame) -> dict[str, Any]:
    settings: dict[str, Any] = dict(own.settings)
    column = settings.get("column")
    if column is not None and column not in list(table.columns):
        raise UsageError(f"{own.expect} names the column '{column}'; the job has {', '.join(table.columns)}.")
    if column in list(table.select_dtypes("datetimetz")):
        settings |= {key: _as_time(settings[key]) for key in ("min_value", "max_value") if settings.get(key)}
    return settings


def _as_time(setting: object) -> pd.Timestamp:
    try:
        return pd.Timestamp(str(setting)).tz_localize(None).tz_localize("UTC")
    except ValueError:
        raise UsageError(f"'{setting}' in checks.expectations is not a time; write it like 2024-01-31.") from None
