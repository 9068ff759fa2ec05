"""The newest periods of a pull, beside what is stored for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.gappy import count_known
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
    ahead: int = 0  # columns after the newest target

    @classmethod
    def of(cls, rows: pd.DataFrame, calendar: Calendar, context: Context, name: str = "value", ahead: int = 0) -> Self:
        """One column of observations with wall-clock times. On a first run, at least one row has a target."""
        ends = [rows["time"].where(rows["value"].notna()).max(), *([context.memory.newest] if context.memory else [])]
        periods, width = calendar.periods(pd.DatetimeIndex(ends).dropna()), periods_to_check(calendar)
        stop = int(periods.max()) + 1
        start = int(periods[-1]) + 1 - width
        # The series are the same for every column. A whole source may name many more, which ended long ago.
        later = (rows["time"] >= calendar.local(np.array([start - 1]))[0]).to_numpy()
        tail, names = select(rows[["series", "time", name]], later), rows["series"].cat.categories
        ids = names[np.bincount(tail["series"].cat.codes, minlength=len(names)) > 0]
        start, stop = max(start, stop - max(2 * width, _MAX_CELLS // max(len(ids), 1))), stop + ahead
        low, high = calendar.local(np.array([start - 1, stop]))
        tail = select(tail, (tail["time"].between(low, high) & tail[name].notna()).to_numpy())
        tail = tail.assign(series=tail["series"].cat.set_categories(ids))
        wall_clock = calendar.model_copy(update={"zone": None})
        pulled = History.from_frame(tail).on_grid(name, wall_clock, np.arange(len(ids)), start, stop)
        if context.recent is None:
            return cls(ids, calendar, start, np.full(pulled.shape, np.nan), pulled, ahead)
        known = pd.Index(context.recent.ids, dtype="str")
        ids = ids.append(known[~known.isin(ids)])
        stored = np.full((len(ids), stop - start), np.nan)
        stored[ids.get_indexer(known)] = context.recent.on_grid(name, calendar, np.arange(len(known)), start, stop)
        pulled = np.pad(pulled, ((0, len(ids) - len(pulled)), (0, 0)), constant_values=np.nan)
        return cls(ids, calendar, start, stored, pulled, ahead)

    @cached_property
    def merged(self) -> Floats:
        """The history as it would be with the pull accepted."""
        return np.where(np.isnan(self.pulled), self.stored, self.pulled)

    @cached_property
    def changed(self) -> Mask:
        """The cells that the pull adds or corrects."""
        return as_array(~np.isnan(self.pulled) & (self.pulled != self.stored))

    @cached_property
    def times(self) -> list[pd.Timestamp]:
        return list(self.calendar.local(self.start + np.arange(self.pulled.shape[1])))

    @property
    def observed(self) -> int:
        """The number of columns up to the newest target."""
        return int(self.pulled.shape[1]) - self.ahead

    def before_and_after(self, rows: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """The values to trust, and those to judge by them. With too few stored, the newest third is judged."""
        stored, pulled = self.stored[rows], self.pulled[rows]
        unstored = (count_known(stored) < ENOUGH)[:, None]
        newest = np.arange(stored.shape[1]) >= self.observed * 2 // 3
        before = np.where(unstored, np.where(newest, np.nan, pulled), stored)
        return before, np.where(self.changed[rows] & (newest | ~unstored), pulled, np.nan)
