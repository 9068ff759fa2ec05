"""The candidate variables of a job: those it names, or defaults that suit its frequency and length."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.features.clock import CALENDAR_FIELDS, CalendarField, Fourier, Trend
from siftcast.core.features.regressors import HOLIDAYS, Known, KnownChange, KnownMean, Past, PastChange
from siftcast.core.features.rules import calendar_rules
from siftcast.core.features.stats import level_window
from siftcast.core.features.target import (
    HistoryShare,
    Lag,
    LevelToScale,
    RollingMean,
    RollingStd,
    SeasonalChange,
    SeasonalLag,
    SeasonalMean,
    noise,
)
from siftcast.core.features.variable import Variable
from siftcast.core.spec.modelling import Features, Modelling

LONGEST_WINDOW = 200  # lags; monthly data gets half as many again, for cycles of many years
FEW_VALUES = 10  # a regressor with no more is a flag or a grade, not a measure


def catalogue(panel: Panel, modelling: Modelling, *, rules: bool = True) -> tuple[Variable, ...]:
    features = modelling.features
    variables = [*_regressors(panel, modelling), *_named(panel, features)]
    if features.uses_defaults:
        variables += _defaults(panel)
    calendar = calendar_rules(panel, modelling.holidays, defaults=features.uses_defaults)
    by_name: dict[str, Variable] = {}
    for variable in dict.fromkeys([*variables, *calendar]):
        while variable.name in by_name:  # a regressor's column may be called "month"; it keeps that name
            variable = replace(variable, suffix=variable.suffix + "_")
        by_name[variable.name] = variable
    for name in features.keep:
        if name not in by_name:
            nearest = ", ".join(get_close_matches(name, by_name, n=3, cutoff=0))
            raise UsageError(f"features.keep names '{name}', which is not a variable. The nearest are {nearest}.")
    return tuple(variable for variable in by_name.values() if rules or variable.inputs)


def _fourier(lengths: Iterable[float], field: str = "") -> Iterator[Variable]:
    return (Fourier(function, length, field) for length in lengths for function in ("sin", "cos"))


def _named(panel: Panel, features: Features) -> Iterator[Variable]:
    yield from map(Lag, sorted(features.lags))
    yield from (SeasonalLag(panel.calendar.seasonality, count) for count in features.seasonal_lags)
    yield from map(RollingMean, features.rolling)
    yield from (RollingStd(size) for size in features.rolling if size > 1)
    for name in features.fourier:
        yield from _fourier([CALENDAR_FIELDS[name][1]], name)
    yield from _fourier(features.cycles)
    yield from map(CalendarField, features.calendar)
    if features.trend:
        yield Trend(panel.start)


def _regressors(panel: Panel, modelling: Modelling) -> Iterator[Variable]:
    season = panel.calendar.short_season
    day = season if panel.calendar.unit == "minute" else 1
    known = [*panel.known, *([HOLIDAYS] if modelling.holidays else [])]
    yield from map(Known, known)
    for column in known:
        yield KnownChange(column)
        if day > 1:
            yield from (KnownMean(column, size) for size in sorted({max(day // 6, 2), day}))
        if day == 1 or column == HOLIDAYS:
            yield Known(column, day)
        if column == HOLIDAYS:
            yield Known(column, -day)
    for column, values in panel.known.items():
        if modelling.features.uses_defaults and column not in panel.levels and len(np.unique(values)) > FEW_VALUES:
            yield from (Known(column, curved=True), KnownChange(column, curved=True))
    base = level_window(season)
    for column in panel.past:
        yield Past(column, 1)
        yield from (PastChange(column, lag, 2 * max(base, 4)) for lag in range(1, min(base, 7) + 2))


def _defaults(panel: Panel) -> Iterator[Variable]:
    calendar, season = panel.calendar, panel.calendar.short_season
    lengths = panel.origins + 1 - (~np.isnan(panel.y)).argmax(axis=1)
    length = int(np.quantile(lengths, 0.75))
    short_seasons = [m for m in calendar.seasons if m < calendar.per_year / 2 and 2 * m <= length]
    has_years = bool(calendar.seasons) and length >= 1.5 * calendar.per_year
    year = calendar.seasons[-1] if has_years and calendar.seasons[-1] > calendar.per_year / 2 else None

    wanted = max(4 * season, int(2.5 * panel.steps), 12, *(m + season for m in short_seasons))
    window = max(min(wanted, int(1.5 * LONGEST_WINDOW) if season == 12 else LONGEST_WINDOW, length * 2 // 3), 1)
    yield from map(Lag, range(1, window + 1))
    base = level_window(season)
    spans = {
        3,
        max(base // 4, 3),
        max(base // 2, 3),
        2 * base,
        4 * base,
        12 * base,
        *short_seasons[1:],
        *([year] if year else []),
    } - {base}
    yield from (RollingMean(span) for span in sorted(spans) if span <= max(2 * length, 3))
    yield from (RollingStd(max(base, 3)), RollingStd(4 * base), LevelToScale(), HistoryShare(window))
    yield from (noise(season, lag) for lag in (1, season))

    for m in short_seasons:
        yield from (SeasonalLag(m, 1), SeasonalLag(m, 2))
        yield from (SeasonalMean(m, count) for count in (4, 12) if count * m <= 3 * length)
        if m > season:  # the lags reach too short to tell a level that has moved since last week
            yield from (SeasonalChange(m, 1), SeasonalChange(m, 4))
        yield from _fourier(m / harmonic for harmonic in ((1, 2, 3) if m == season else (1, 2)) if m / harmonic > 2)
    if year:
        yield from (SeasonalLag(year, 1), SeasonalChange(year, 1), SeasonalChange(year, 3))
        if short_seasons:
            yield SeasonalChange(year, 3, smooth=True)
        else:
            yield from (SeasonalChange(year, 8), SeasonalMean(year, 3))
        yield from _fourier(calendar.per_year / harmonic for harmonic in (1, 2) if calendar.per_year / harmonic > 2)
        yield CalendarField("day_of_year" if calendar.per_year > 20 else "month")
    if calendar.per_year > 100:
        yield from map(CalendarField, ("hour", "weekday") if calendar.unit == "minute" else ("weekday", "day"))
