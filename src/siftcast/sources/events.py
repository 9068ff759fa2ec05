"""The user's own calendar, from a table with the columns name, from and to."""

import numpy as np
import pandas as pd

from siftcast.core.errors import UsageError
from siftcast.core.spec.job import Task
from siftcast.core.spec.periods import MAX_EVENTS, EventDates
from siftcast.core.spec.source import Reading, Source
from siftcast.sources.pull import read_whole
from siftcast.sources.spans import cells_by_role, read_spans, refuse_faulty_rows, span_faults
from siftcast.sources.table import Table, listed

_AS_IT_COMES = Reading()


def with_events[T: Task](task: T) -> T:
    """The task with its events' dates in place of their source."""
    if not isinstance(source := task.events, Source):
        return task
    return task.model_copy(update={"events": read_events(read_whole(source), source)})


def read_events(table: Table, reading: Reading = _AS_IT_COMES) -> EventDates:
    """A row that cannot be read is refused, since its days would be learnt as ordinary ones."""
    if not table.rows:
        return {}
    if not (table.find("name") and table.find("from")):
        raise UsageError(f"events need the columns name, from and to; they have {listed(list(table.columns))}")
    cells = cells_by_role(table, ("name", "from", "to"))
    first, last = read_spans(table, cells, reading)
    used = (cells != "").any(axis=1).to_numpy()
    faults = {"has no name; give it one": np.asarray(cells["name"] == ""), **span_faults(first, last)}
    refuse_faulty_rows(faults, used, "events")
    spans = pd.Series(list(zip(first.date, last.date, strict=True)))[used].groupby(cells["name"])
    if len(spans) > MAX_EVENTS:
        raise UsageError(f"events have over {MAX_EVENTS} names; the dates of one kind of event go under one name")
    return {str(name).replace("\0", "\ufffd"): tuple(sorted(set(some))) for name, some in spans}
