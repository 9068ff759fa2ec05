"""A table of other future values, for `whatif`."""

import pandas as pd

from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.issues import period_of
from siftcast.core.data.keys import split_ids
from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.planning.scenario import KEY
from siftcast.core.spec.job import Job
from siftcast.core.spec.source import Columns, Reading
from siftcast.sources.observations import read_roles
from siftcast.sources.overrides import key_columns
from siftcast.sources.roles import time_columns
from siftcast.sources.table import Table, listed


def read_scenario(table: Table, job: Job, panel: Panel) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The rows that ``change_future`` takes, and notes on the reading, such as of rows that were dropped."""
    if not panel.known:
        raise UsageError(f"{job.name} has no known-ahead columns to change; name some in columns.known, and run it")
    known = tuple(name for name in panel.known if table.find(name))
    if not known or not table.rows:
        raise UsageError(f"the future values need rows with a time and any of {listed(list(panel.known))}")
    values = [table.need(name) for name in known]
    time = job.columns.time
    if not time or not all(table.find(name) and not name.isdecimal() for name in time):
        time = time_columns(table, [*values, *filter(None, map(table.find, panel.keys))])
    others = (*known, *time, *job.columns.past, job.columns.target or "")
    keys = key_columns(table, list(panel.keys), others, "the future values")
    kinds = {name: "text" if name in panel.levels else "number" for name in known}
    reading = Reading(**(job.future or job.source).model_dump(include={"date_format", "decimal"}))
    read = read_roles(table, Columns(id=tuple(keys.values()), time=time, known=known), reading, {"kinds": dict(kinds)})
    if len(read.unreadable):
        text = read.unreadable["text"].iloc[0] or "an empty date or id"
        raise UsageError(f"the future values have a cell that is no date or no number ('{text}'); mend it")
    if read.frame.empty:
        raise UsageError(f"the future values have no date that can be read in {listed(time)}")

    times = pd.DatetimeIndex(read.frame["time"])
    rows = read.frame[[REGRESSOR + name for name in known]].assign(
        period=period_of(times, panel.calendar) if job.aggregate else panel.calendar.periods(times),
        **split_ids(read.frame["series"].tolist(), [KEY + name for name in keys]),
    )
    cells = rows.groupby(["period", *(KEY + name for name in keys)])
    if not job.aggregate and (cells.nunique() > 1).any(axis=None):
        raise UsageError(
            f"the future values differ for one series and time; give one row for each, with {listed(list(panel.keys))}"
        )
    ways = {REGRESSOR + name: "mean" if kind == "number" else "last" for name, kind in kinds.items()}
    return cells.agg(ways).reset_index(), read.notes
