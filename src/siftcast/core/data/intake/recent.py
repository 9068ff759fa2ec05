"""The newest periods of a pull, beside what is stored for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Mask
from siftcast.core.data.history import History, periods_to_check
from siftcast.core.data.intake.findings import Context
from siftcast.core.data.intake.observations import select
from siftcast.core.time.calendar import Calendar

ENOUGH = 5  # values that show what is usual for a series
_MAX_CELLS = 20_000_000  # after a long outage, only the newest of the missed periods are looked at


@dataclass(frozen=True)
class Recent:
    """Both arrays are [series, periods], and column 0 is period ``start``. The pull's series come first."""

    ids: pd.Index
    calendar: Calendar
    start: int
    stored: Floats
    pulled: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, calendar: Calendar, context: Context) -> Self:
        """``rows`` are observations with wall-clock times. On a first run, at least one has a value."""
        ids = rows["series"].cat.categories
        valued = rows["value"].notna()
        ends = [rows["time"].where(valued).max(), *([context.memory.newest] if context.memory else [])]
        periods, width = calendar.periods(pd.DatetimeIndex(ends).dropna()), periods_to_check(calendar)
        stop = int(periods.max()) + 1
        start = max(int(periods[-1]) + 1 - width, stop - max(2 * width, _MAX_CELLS // max(len(ids), 1)))
        first_time = calendar.local(np.array([start - 1]))[0]
        tail = select(rows[["series", "time", "value"]], (valued & (rows["time"] > first_time)).to_numpy())
        wall_clock = calendar.model_copy(update={"zone": None})
        pulled = History.from_frame(tail).on_grid("value", wall_clock, np.arange(len(ids)), start, stop)
        if context.recent is None:
            return cls(ids, calendar, start, np.full(pulled.shape, np.nan), pulled)
        known = pd.Index(context.recent.ids, dtype="str")
        ids = ids.append(known[~known.isin(ids)])
        stored = np.full((len(ids), stop - start), np.nan)
        stored[ids.get_indexer(known)] = context.recent.on_grid("value", calendar, np.arange(len(known)), start, stop)
        pulled = np.pad(pulled, ((0, len(ids) - len(pulled)), (0, 0)), constant_values=np.nan)
        return cls(ids, calendar, start, stored, pulled)

    @cached_property
    def merged(self) -> Floats:
        """The history as it would be with the pull accepted."""
        return np.where(np.isnan(self.pulled), self.stored, self.pulled)

    @cached_property
    def changed(self) -> Mask:
        """The cells that the pull adds or corrects."""
        return np.asarray(~np.isnan(self.pulled) & (self.pulled != self.stored))

    def time(self, column: int) -> pd.Timestamp:
        return self.calendar.local(np.array([self.start + column]))[0]
