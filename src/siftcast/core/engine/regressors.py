"""Text regressors, public holidays and curved effects, turned into numbers that any model can use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel
from siftcast.core.engine.recipe import Variable
from siftcast.core.engine.windows import known_mean, trailing_mean
from siftcast.core.time.holidays import holiday_names

HOLIDAYS = "holidays:"  # a variable's source, before the country
BEND = "bend:"  # the same, before a known-ahead column


def _holiday_codes(panel: Panel, country: str) -> Floats:
    """A number for each named holiday that falls in a period, and 0 for an ordinary period."""
    starts = panel.calendar.local(panel.start + np.arange(panel.width + panel.steps))
    names = holiday_names(country, starts[0].year, starts[-1].year)
    if panel.calendar.per_year > 100 or names.empty:
        by_period = names.reindex(starts.normalize())
    else:
        periods = panel.calendar.periods(pd.DatetimeIndex(names.index)) - panel.start
        by_period = names.groupby(periods).agg(", ".join).reindex(range(len(starts)))
    return np.broadcast_to(pd.factorize(by_period)[0] + 1.0, (panel.size, len(starts)))


def _mean_effects(codes: Floats, surprise: Floats) -> Floats:
    """Replace each level by the mean surprise that came with it. A level never seen before has no effect."""
    index = np.nan_to_num(codes + 1).astype(np.int32)
    seen = ~np.isnan(surprise)
    learned = index[:, : surprise.shape[1]][seen]
    total = np.bincount(learned, surprise[seen], index.max() + 1)
    effects: Floats = (total / (np.bincount(learned, minlength=len(total)) + 0.5))[index]
    return effects


def _bend(values: Floats, learn_before: int | None) -> Floats:
    """The distance from the series' usual value, rounded at the bottom. With it a line can follow a U or a plateau."""
    centre = known_mean(values[:, :learn_before])[:, None]
    spread = np.sqrt(known_mean((values[:, :learn_before] - centre) ** 2))[:, None]
    distance = (values - centre) / np.where(spread > 1e-6 * np.abs(centre), spread, np.inf)
    bend: Floats = np.sqrt(0.5 + distance.clip(-6, 6) ** 2)
    return bend


def as_numbers(panel: Panel, variables: Sequence[Variable], learn_before: int | None = None) -> Panel:
    """The fleet with holidays and bends among its known-ahead columns, and each text column replaced by its effect."""
    derived = {variable.source for variable in variables} - set(panel.known) - set(panel.past)
    countries, bends = ({source for source in derived if source.startswith(kind)} for kind in (HOLIDAYS, BEND))
    known = panel.known | {source: _holiday_codes(panel, source.removeprefix(HOLIDAYS)) for source in countries}
    known |= {source: _bend(panel.known[source.removeprefix(BEND)], learn_before) for source in bends}
    text = countries | set(panel.levels)
    if not text:
        return replace(panel, known=known)
    y = panel.y[:, :learn_before]
    # Holidays are judged against the same weekday, or they would take the blame for the weekly pattern.
    week = max((season for season in panel.calendar.seasons if season < panel.calendar.per_year / 2), default=1)

    def encode(name: str, codes: Floats) -> Floats:
        if name not in text:
            return codes
        surprise = y - (trailing_mean(y, 8, week) if name in countries else trailing_mean(y, max(4 * week, 12)))
        return _mean_effects(codes, surprise / np.maximum(known_mean(np.abs(surprise)), 1e-12)[:, None])

    return replace(
        panel,
        known={name: encode(name, values) for name, values in known.items()},
        past={name: encode(name, values) for name, values in panel.past.items()},
        levels={},
    )
