"""The forecast under other future values of the known-ahead columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints
from siftcast.core.data.distribution import Distribution
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.fitted import Fitted
from siftcast.core.errors import UsageError
from siftcast.core.planning.overrides import SERIES, Override
from siftcast.core.planning.plan import make_plan
from siftcast.core.spec.job import Task

KEY = "key:"  # a prefix for the columns that say which series a row is for
_BATCH_CELLS = 500_000


def change_future(panel: Panel, rows: pd.DataFrame) -> tuple[Panel, Ints, list[str]]:
    """The panel with the rows' future values, the series that they are for, and notes on rows that change nothing.

    ``rows`` has ``period``, ``key:NAME`` for none or more keys, and ``x:NAME`` columns, where NaN changes nothing.
    """
    keys = pd.DataFrame({SERIES: np.array(panel.ids, object)} | panel.keys, dtype="str").add_prefix(KEY)
    shared = [name for name in rows.columns if name.startswith(KEY)]
    places = keys[shared].assign(place=np.arange(panel.size))
    matched = rows.assign(row=np.arange(len(rows))).merge(places, how="inner" if shared else "cross")
    if matched.empty:
        example = "/".join(rows[shared].iloc[0])
        raise UsageError(
            f"the future values name series such as '{example}', and the job such as '{panel.ids[0]}'; use those"
        )
    steps = matched["period"] - panel.start - panel.origins[matched["place"]]
    timely = matched[steps.between(1, panel.steps)]
    if timely.empty:
        span = " to ".join(panel.calendar.text(panel.now + np.array([1, panel.steps])))
        raise UsageError(f"none of the future values is for a time that is forecast; give some for {span}")

    known, levels = dict(panel.known), dict(panel.levels)
    for name in (name for name in panel.known if REGRESSOR + name in rows):
        given = timely.dropna(subset=REGRESSOR + name)
        values = given[REGRESSOR + name]
        if name in levels:
            levels[name] = tuple(dict.fromkeys([*levels[name], *values]))
            values = pd.Series(pd.Index(levels[name]).get_indexer(pd.Index(values)))
        known[name] = known[name].copy()
        known[name][given["place"], given["period"] - panel.start] = values.to_numpy(float)
    unused = {
        "series": len(rows) - matched["row"].nunique(),
        "time": matched["row"].nunique() - timely["row"].nunique(),
    }
    notes = [f"Rows of future values that match no {what} that is forecast: {n:,}." for what, n in unused.items() if n]
    return replace(panel, known=known, levels=levels), np.unique(timely["place"]), notes


def compare_futures(
    fitted: Fitted, usual: Panel, other: Panel, task: Task, overrides: Sequence[Override]
) -> pd.DataFrame:
    """The forecast columns for the ``other`` panel, and the ``usual`` one's forecast as ``baseline``."""

    def forecasts(panel: Panel) -> pd.DataFrame:
        batches = np.array_split(np.arange(panel.size), -(-panel.size * (panel.width + panel.steps) // _BATCH_CELLS))
        found = Distribution.joined([fitted.predict(panel.take(batch)) for batch in batches if len(batch)])
        return make_plan(panel, found, task, overrides).forecasts

    return forecasts(other).assign(baseline=forecasts(usual)["forecast"])
