"""Text regressors and public holidays as numbers: each level becomes the mean surprise that came with it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean, trailing_mean
from siftcast.core.features.clock import periods_of
from siftcast.core.features.regressors import HOLIDAYS
from siftcast.core.time.holidays import holiday_names

FOLDS = 5  # a training row is encoded from the other folds, so its own target is no part of its value
PRIOR_ROWS = 0.5  # rows of no effect that every level is given


def with_holidays(panel: Panel, country: str | None) -> Panel:
    """The panel with a text column that names the holidays in each period."""
    if not country:
        return panel
    starts = panel.calendar.local(periods_of(panel))
    names = holiday_names(country, starts[0].year, starts[-1].year)
    if panel.calendar.per_year > 100 or names.empty:
        by_period = names.reindex(starts.normalize())
    else:
        periods = panel.calendar.periods(pd.DatetimeIndex(names.index)) - panel.start
        by_period = names.groupby(periods).agg(", ".join).reindex(range(len(starts)))
    codes, levels = pd.factorize(by_period.fillna(""))
    column = np.broadcast_to(codes.astype(float), (panel.size, len(starts)))
    return replace(panel, known=panel.known | {HOLIDAYS: column}, levels=panel.levels | {HOLIDAYS: tuple(levels)})


@dataclass(frozen=True)
class Encoder:
    """Each text column's effects, as [levels, FOLDS + 1]. The last fold is for periods from ``stop`` on."""

    effects: dict[str, pd.DataFrame]
    stop: int

    @classmethod
    def fit(cls, panel: Panel, cutoff: int) -> Self:
        y, calendar, effects = panel.y[:, :cutoff], panel.calendar, {}
        # Holidays are judged against the same weekday, or they would take the blame for the weekly pattern.
        week = max((season for season in calendar.seasons if season < calendar.per_year / 2), default=1)
        for name, codes in (panel.known | panel.past).items():
            if name in panel.levels:
                surprise = y - (trailing_mean(y, 8, week) if name == HOLIDAYS else trailing_mean(y, max(4 * week, 12)))
                surprise /= np.maximum(known_mean(np.abs(surprise)), 1e-12)[:, None]
                cells = codes[:, :cutoff] * (FOLDS + 1) + _folds(panel, panel.start + cutoff)[:cutoff]
                seen, size = ~np.isnan(surprise + cells), len(panel.levels[name]) * (FOLDS + 1)
                sums = [np.bincount(cells[seen].astype(int), weights, size) for weights in (surprise[seen], None)]
                total, count = (part.sum(axis=1, keepdims=True) - part for part in np.reshape(sums, (2, -1, FOLDS + 1)))
                effects[name] = pd.DataFrame(total / (count + PRIOR_ROWS), list(panel.levels[name]))
        return cls(effects, panel.start + cutoff)

    def without_holidays(self) -> Self:
        """As if every period from ``stop`` on were an ordinary one."""
        table = self.effects[HOLIDAYS].copy()
        table[FOLDS] = table[FOLDS].get("", 0.0)
        return replace(self, effects=self.effects | {HOLIDAYS: table})

    def apply(self, panel: Panel) -> Panel:
        """A level that was never seen has no effect."""

        def encode(name: str, codes: Floats) -> Floats:
            if name not in panel.levels:
                return codes
            table = self.effects[name].reindex(list(panel.levels[name]), fill_value=0.0).to_numpy()
            table = np.vstack([table, np.zeros(FOLDS + 1)])  # for an empty cell
            return np.asarray(table[np.nan_to_num(codes, nan=-1).astype(int), folds[: codes.shape[1]]])

        folds = _folds(panel, self.stop)
        return replace(
            panel,
            known={name: encode(name, values) for name, values in panel.known.items()},
            past={name: encode(name, values) for name, values in panel.past.items()},
            issued={name: values for name, values in panel.issued.items() if name not in panel.levels},
            levels={},
        )


def _folds(panel: Panel, stop: int) -> Ints:
    """The hours of a day share their surprise, so they share a fold."""
    periods, day = periods_of(panel), max(round(panel.calendar.per_year / 365.25), 1)
    return np.where(periods < stop, periods // day % FOLDS, FOLDS)
