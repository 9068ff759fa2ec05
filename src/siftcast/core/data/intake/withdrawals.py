"""The stored values that a pull takes back: those deleted, those now set aside, and plans that were dropped."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Mask
from siftcast.core.data.history import History
from siftcast.core.data.intake.deletions import LACKING, deleted_rows, spans_of
from siftcast.core.data.intake.pull import Pull
from siftcast.core.time.calendar import micros


@dataclass(frozen=True)
class Comparison:
    """A pull's accepted values beside the stored ones. Every mask is over the stored [series, times]."""

    pull: Pull
    incoming: History
    stored: History

    def pulled(self, name: str) -> Floats:
        """A column as the pull has it, on the stored series and times."""
        grid = np.full(self.stored.values[name].shape, np.nan)
        if name in self.incoming.values:
            rows, columns = (np.flatnonzero(places >= 0) for places in self._places)
            grid[np.ix_(self._places[0][rows], self._places[1][columns])] = self.incoming.values[name][
                np.ix_(rows, columns)
            ]
        return grid

    def lacking(self, name: str) -> Mask:
        return np.isnan(self.pulled(name)) & ~np.isnan(self.stored.values[name])

    def times(self, name: str) -> pd.DatetimeIndex:
        """The times at which the pull has a value of the column."""
        values = self.incoming.values.get(name, np.empty((0, len(self.incoming.times))))
        return self.incoming.times[~np.isnan(values).all(axis=0)]

    def present(self, name: str) -> Mask:
        """The stored series that the pull has a value of, as [series]."""
        values = self.incoming.values.get(name, np.empty((len(self.incoming.ids), 0)))
        return pd.Index(self.stored.ids).isin(pd.Index(self.incoming.ids)[~np.isnan(values).all(axis=1)])

    def set_aside(self, listed: pd.DataFrame, complete: bool) -> Mask:
        """Targets whose row is now set aside. Beyond a list that is not ``complete``, any that is lacking may be."""
        ids, cells = pd.Index(self.stored.ids), np.zeros(self.stored.values["value"].shape, bool)
        rows = ids.get_indexer(pd.Index(listed["series"]))
        columns = pd.Index(micros(self.stored.times)).get_indexer(pd.Index(micros(pd.DatetimeIndex(listed["moment"]))))
        found = (rows >= 0) & (columns >= 0)
        cells[rows[found], columns[found]] = True
        if not complete:
            cells[:, spans_of(self.pull, self.stored.times, self.incoming.times) >= 0] = True
        return cells & self.lacking("value")

    def emptied(self) -> Mask:
        """Periods that have no row left, where the pull was combined from all the rows of its span."""
        times, pulled = self.stored.times, self.times("value")
        return self.lacking("value") & ((times >= pulled.min()) & (times <= pulled.max()))

    def deleted(self, name: str, explained: Mask) -> Mask:
        """Values that the source has deleted or emptied, apart from those whose absence is ``explained``."""
        spans = spans_of(self.pull, self.stored.times, self.times(name))
        old, new = self.stored.values[name], self.pulled(name)
        cells = np.isnan(new) & ~np.isnan(old) & ~explained & (spans >= 0)
        if cells.any():
            series, columns = np.nonzero(cells | (new == old))
            evidence = np.where(cells[series, columns], LACKING, 1)
            present = self.present(name) if self.pull.since is None else None
            cells[series, columns] = deleted_rows(series, columns, spans[columns], evidence, present)
        return cells

    def dropped_plans(self, name: str, future: Mask, as_of: datetime) -> Mask:
        """Known-ahead values at the ``future`` times that the pull no longer has.

        A plan that starts at the present has left out the times just gone, whose targets are yet to come.
        """
        times, planned = self.stored.times, self.times(name)
        if not future.any():
            return self.lacking(name) & future
        planned = planned[planned >= times[future].min()]
        now = pd.Timestamp(as_of).tz_localize(None)
        if len(planned) and planned.tz_localize(None).max() > now:
            future = future & ((times >= planned.min()) | (times.tz_localize(None) > now))
        return self.lacking(name) & future

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the pull's series and times are among the stored ones, or -1."""
        series = pd.Index(self.stored.ids).get_indexer(pd.Index(self.incoming.ids))
        return series, pd.Index(micros(self.stored.times)).get_indexer(pd.Index(micros(self.incoming.times)))
