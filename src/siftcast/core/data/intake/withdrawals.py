"""The stored values that a pull takes back: those deleted, those now set aside, and plans that were dropped."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.intake.deletions import LACKING, deleted_rows, spans_of
from siftcast.core.data.intake.pull import Pull
from siftcast.core.time.calendar import micros


@dataclass(frozen=True)
class PullDifference:
    """A pull's accepted rows beside the stored ones, which are in order of series and time.

    Every mask is over the stored rows.
    """

    pull: Pull
    incoming: pd.DataFrame
    stored: pd.DataFrame

    @cached_property
    def wall(self) -> pd.DatetimeIndex:
        """The stored rows' times on the wall clock."""
        return self._times.tz_localize(None)[self._columns]

    def of_series(self, names: Iterable[str]) -> Mask:
        return self._ids.isin(list(names))[self._series]

    def is_news(self) -> Mask:
        """Over the pull's rows: those that are not stored just as they are."""
        news = self._places < 0
        if len(self.stored):
            for name in self.incoming.columns.drop(["series", "time"]):
                news |= self.incoming[name].to_numpy() != self.stored[name].to_numpy()[self._places]
        return news

    def pulled(self, name: str) -> Floats:
        """A column as the pull has it, for the stored rows."""
        values, found = np.full(len(self.stored), np.nan), self._places >= 0
        if name in self.incoming:
            values[self._places[found]] = self.incoming[name].to_numpy()[found]
        return values

    def lacking(self, name: str) -> Mask:
        return as_array(np.isnan(self.pulled(name)) & self.stored[name].notna().to_numpy())

    def present(self, name: str) -> Mask:
        """The rows of the series that the pull has a value of."""
        return self._present(name)[self._series]

    def set_aside(self, listed: pd.DataFrame, complete: bool) -> Mask:
        """Targets whose row is now set aside. Beyond a list that is not ``complete``, any that is lacking may be."""
        rows = np.zeros(len(self.stored), bool)
        places = self._find(listed["series"].astype("category"), listed["moment"])
        rows[places[places >= 0]] = True
        if not complete:
            rows |= spans_of(self.pull, self._times, pd.DatetimeIndex(self.incoming["time"]))[self._columns] >= 0
        return rows & self.lacking("value")

    def emptied(self) -> Mask:
        """Periods that have no row left, where the pull was combined from all the rows of its span."""
        times, pulled = self._times, self._pulled_times("value")
        return self.lacking("value") & ((times >= pulled.min()) & (times <= pulled.max()))[self._columns]

    def deleted(self, name: str, explained: Mask) -> Mask:
        """Values that the source has deleted or emptied, apart from those whose absence is ``explained``."""
        rows = self.lacking(name) & ~explained
        if rows.any():
            spans = spans_of(self.pull, self._times, self._pulled_times(name))
            rows &= (spans >= 0)[self._columns]
        if rows.any():
            voting = rows | (self.pulled(name) == self.stored[name].to_numpy())
            series, columns, evidence = self._series[voting], self._columns[voting], np.where(rows[voting], LACKING, 1)
            present = self._present(name) if self.pull.since is None else None
            rows[voting] = deleted_rows(series, columns, spans[columns], evidence, present)
        return rows

    def dropped_plans(self, name: str, newest: datetime, as_of: datetime) -> Mask:
        """Known-ahead values after the ``newest`` target that the pull no longer has.

        A plan that starts at the present has left out the times just gone, whose targets are yet to come.
        """
        times, planned = self._times, self._pulled_times(name)
        future = times.tz_localize(None) > pd.Timestamp(newest)
        if future.any():
            planned, now = planned[planned >= times[future].min()], pd.Timestamp(as_of).tz_localize(None)
            if len(planned) and planned.tz_localize(None).max() > now:
                future = future & ((times >= planned.min()) | (times.tz_localize(None) > now))
        return as_array(self.lacking(name) & future[self._columns])

    def _valued(self, name: str) -> Mask:
        """Over the pull's rows: those with a value of the column."""
        return self.incoming[name].notna().to_numpy() if name in self.incoming else np.zeros(len(self.incoming), bool)

    def _pulled_times(self, name: str) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.incoming["time"][self._valued(name)].unique())

    def _present(self, name: str) -> Mask:
        """[stored series]"""
        return self._ids.isin(self.incoming["series"][self._valued(name)].unique())

    @property
    def _ids(self) -> pd.Index:
        return self.stored["series"].cat.categories

    @cached_property
    def _series(self) -> Ints:
        return self.stored["series"].cat.codes.to_numpy(np.int64)

    @cached_property
    def _times(self) -> pd.DatetimeIndex:
        """The stored times, each once and in order."""
        return pd.DatetimeIndex(self.stored["time"].unique()).sort_values()

    @cached_property
    def _columns(self) -> Ints:
        """The place of each stored row's time among those."""
        return self._times.get_indexer(pd.DatetimeIndex(self.stored["time"]))

    @cached_property
    def _places(self) -> Ints:
        """The stored row that each of the pull's restates, or -1."""
        return self._find(self.incoming["series"], self.incoming["time"])

    def _find(self, names: pd.Series, times: pd.Series) -> Ints:
        if self.stored.empty:
            return np.full(len(names), -1)
        series = np.append(self._ids.get_indexer(names.cat.categories), -1)[names.cat.codes]
        columns = pd.Index(micros(self._times)).get_indexer(pd.Index(micros(pd.DatetimeIndex(times))))
        stored, wanted = self._series * len(self._times) + self._columns, series * len(self._times) + columns
        places = stored.searchsorted(wanted).clip(max=len(stored) - 1)
        found = (series >= 0) & (columns >= 0) & (stored[places] == wanted)
        return as_array(np.where(found, places, -1))
