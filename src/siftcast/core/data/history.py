"""Accepted observations as dense arrays over series and times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.keys import Keys
from siftcast.core.limits import check_grid
from siftcast.core.time.calendar import Calendar, micros

SET_ASIDE = "set aside"  # a column that is 1 where a row failed a check, so that a gap there is not a zero


@dataclass(frozen=True)
class History:
    """Observations by the times that they carry, so that they stay valid if the calendar changes."""

    ids: tuple[str, ...]
    times: pd.DatetimeIndex  # sorted and distinct; without a zone they are UTC if the calendar has one
    values: dict[str, Floats]  # "value" and each "x:NAME", as [series, times]; NaN is not known
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a text regressor's array indexes these
    older: Mask | None = None  # the series that have values before these times, if any series has
    keys: Keys = field(default_factory=dict)
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)  # the states of series that have no place here

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Pivot accepted rows."""
        ids = tuple(frame["series"].cat.categories)
        columns, times = pd.factorize(frame["time"], sort=True)
        check_grid(len(ids), len(times))
        rows = frame["series"].cat.codes.to_numpy()
        values, levels = {}, {}
        for name in frame.columns.drop(["series", "time"]):
            cells = frame[name]
            if isinstance(cells.dtype, pd.CategoricalDtype):
                levels[name] = tuple(cells.cat.categories)
                cells = cells.cat.codes.where(cells.notna())
            values[name] = np.full((len(ids), len(times)), np.nan)
            values[name][rows, columns] = cells.to_numpy(float)
        return cls(ids, pd.DatetimeIndex(times), values, levels)

    def to_frame(self) -> pd.DataFrame:
        """A row for each series and time with any value."""
        series, columns = np.nonzero(~np.logical_and.reduce([np.isnan(values) for values in self.values.values()]))
        ids = pd.Categorical.from_codes(series, pd.Index(self.ids, dtype="str"))
        cells = {name: values[series, columns] for name, values in self.values.items()}
        return with_levels(pd.DataFrame({"series": ids, "time": self.times[columns], **cells}), self.levels)

    def instants(self, calendar: Calendar) -> pd.DatetimeIndex:
        """The times, with the zone that the calendar expects."""
        return self.times.tz_localize("UTC") if calendar.zone and self.times.tz is None else self.times

    def on_grid(self, name: str, calendar: Calendar, series: Ints, start: int, stop: int) -> Floats:
        """One column's values for some series, as [series, periods from ``start`` up to ``stop``].

        Closed times are left out. Of two times in one period, such as a repeated hour, the nearer to its name wins,
        and then the earlier.
        """
        check_grid(len(series), stop - start)
        times = self.instants(calendar)
        periods = calendar.periods(times)
        source = np.flatnonzero((periods >= start) & (periods < stop) & calendar.is_open(times))
        distance = np.abs(micros(calendar.wall(times[source])) - micros(calendar.local(periods[source])))
        source = source[np.lexsort((distance, periods[source]))]
        target = periods[source] - start
        if len(source) == stop - start and (np.diff(target) == 1).all():
            same_cells = np.ix_(series, source)
            whole = self.values[name][same_cells]
            return np.asarray(whole, np.float64)
        grid = np.full((len(series), stop - start), np.nan)
        rank = np.arange(len(target)) - np.searchsorted(target, target)
        for choice in range(rank.max(initial=-1) + 1):
            chosen = rank == choice
            columns = target[chosen]
            cells = np.ix_(series, source[chosen])
            offered: Floats = self.values[name][cells]
            if choice:
                taken = grid[:, columns]
                gaps = np.isnan(taken)
                offered = np.where(gaps, offered, taken)
            grid[:, columns] = offered
        return grid


def with_levels(rows: pd.DataFrame, levels: Mapping[str, Sequence[str] | None]) -> pd.DataFrame:
    """The rows with each text column's numbers replaced by the texts that they index."""
    texts = {name: pd.Index(each) for name, each in levels.items() if each and name in rows}
    return rows.assign(
        **{name: pd.Categorical.from_codes(rows[name].fillna(-1).astype(int), each) for name, each in texts.items()}
    )


def periods_of_silence(calendar: Calendar) -> int:
    """How long a series may lag behind the others before it is inactive: four weeks, within reason."""
    return int(np.clip(round(calendar.per_year / 13), 6, 336))


def periods_to_check(calendar: Calendar) -> int:
    """How much recent history the checks and the series' states need."""
    return max(36, periods_of_silence(calendar) + 14, 3 * calendar.short_season)
