"""The candidate variables of a job: those it names, or defaults that suit its frequency and length."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

import numpy as np

from siftcast.core.data.panel import Panel
from siftcast.core.engine.features import CALENDAR_FIELDS
from siftcast.core.engine.recipe import Variable
from siftcast.core.engine.regressors import BEND, HOLIDAYS
from siftcast.core.engine.stats import base_season, level_window
from siftcast.core.errors import UsageError
from siftcast.core.spec.modelling import Features, Modelling

LONGEST_WINDOW = 200
FEW_VALUES = 10  # a regressor with no more is a flag or a grade, not a measure


def catalogue(panel: Panel, modelling: Modelling) -> tuple[Variable, ...]:
    features = modelling.features
    variables = [*_regressors(panel, modelling), *_named(panel, features)]
    if features.uses_defaults:
        variables += _defaults(panel)
    by_name: dict[str, Variable] = {}
    for variable in dict.fromkeys(variables):
        name = variable.name
        while name in by_name:  # a regressor's column may be called "month"; it keeps that name
            name += "_"
        by_name[name] = variable.model_copy(update={"name": name})
    for name in features.keep:
        if name not in by_name:
            nearest = ", ".join(get_close_matches(name, by_name, n=3, cutoff=0))
            raise UsageError(f"features.keep names '{name}', which is not a variable. The nearest are {nearest}.")
    return tuple(by_name.values())


def _lags(lags: Iterable[int]) -> Iterator[Variable]:
    return (Variable(name=f"lag_{lag}", kind="lag", size=lag) for lag in lags)


def _rolling(statistic: str, windows: Iterable[int]) -> Iterator[Variable]:
    return (Variable(name=f"rolling_{statistic}_{n}", kind=f"rolling_{statistic}", size=n) for n in windows)


def _seasonal(kind: str, season: int, counts: Iterable[int], detail: str = "") -> Iterator[Variable]:
    for count in counts:
        name = f"seasonal_{kind}_{season}x{count}" + (f"_{detail}" if detail else "")
        yield Variable(name=name, kind=f"seasonal_{kind}", size=season, count=count, detail=detail)


def _waves(name: str, length: float, field: str = "") -> Iterator[Variable]:
    return (Variable(name=f"{name}_{f}", kind="wave", size=length, source=field, detail=f) for f in ("sin", "cos"))


def _cycles(lengths: Iterable[float]) -> Iterator[Variable]:
    for length in lengths:
        yield from _waves(f"cycle_{round(length, 2):g}", length)


def _calendar(fields: Iterable[str]) -> Iterator[Variable]:
    return (Variable(name=name, kind="calendar", source=name) for name in fields)


def _named(panel: Panel, features: Features) -> Iterator[Variable]:
    yield from _lags(sorted(features.lags))
    yield from _seasonal("lag", (*panel.calendar.seasons, 1)[0], features.seasonal_lags)
    yield from _rolling("mean", features.rolling)
    yield from _rolling("std", (window for window in features.rolling if window > 1))
    for name in features.fourier:
        yield from _waves(name, CALENDAR_FIELDS[name][1], name)
    yield from _cycles(features.cycles)
    yield from _calendar(features.calendar)
    if features.trend:
        yield Variable(name="trend", kind="trend")


def _regressors(panel: Panel, modelling: Modelling) -> Iterator[Variable]:
    season = base_season(panel.calendar)
    day = season if panel.calendar.unit == "minute" else 1
    known = {name: name for name in panel.known}
    if modelling.holidays:
        known[HOLIDAYS + modelling.holidays] = "public_holiday"
    yield from (Variable(name=name, kind="known", source=source) for source, name in known.items())
    for source, name in known.items():
        yield Variable(name=f"{name}_change", kind="known_change", source=source)
        if day > 1:
            for window in sorted({max(day // 6, 2), day}):
                yield Variable(name=f"{name}_mean_{window}", kind="known_mean", source=source, size=window)
        if day == 1 or source not in panel.known:
            yield Variable(name=f"{name}_lag_{day}", kind="known", source=source, size=day)
        if source not in panel.known:
            yield Variable(name=f"{name}_lead_{day}", kind="known", source=source, size=-day)
    for name, values in panel.known.items():
        if modelling.features.uses_defaults and name not in panel.levels and len(np.unique(values)) > FEW_VALUES:
            yield Variable(name=f"{name}_bend", kind="known", source=BEND + name)
            yield Variable(name=f"{name}_bend_change", kind="known_change", source=BEND + name)
    window = 2 * max(level_window(season), 4)
    for name in panel.past:
        yield Variable(name=f"{name}_lag_1", kind="past", source=name, size=1)
        for lag in range(1, min(level_window(season), 7) + 2):
            yield Variable(name=f"{name}_change_{lag}", kind="past_change", source=name, size=lag, count=window)


def _defaults(panel: Panel) -> Iterator[Variable]:
    calendar = panel.calendar
    length = int(np.quantile(panel.origins + 1 - (~np.isnan(panel.y)).argmax(axis=1), 0.75))
    season = base_season(calendar)
    short_seasons = [m for m in calendar.seasons if m < calendar.per_year / 2 and 2 * m <= length]
    has_years = bool(calendar.seasons) and length >= 1.5 * calendar.per_year
    year = calendar.seasons[-1] if has_years and calendar.seasons[-1] > calendar.per_year / 2 else None

    wanted = max(4 * season, int(2.5 * panel.steps), 12, *(m + season for m in short_seasons))
    window = max(min(wanted, int(1.5 * LONGEST_WINDOW) if season == 12 else LONGEST_WINDOW, length * 2 // 3), 1)
    yield from _lags(range(1, window + 1))
    base = level_window(season)
    spans = {max(base // 4, 3), 2 * base, 4 * base, 12 * base, *short_seasons[1:], *([year] if year else [])} - {base}
    yield from _rolling("mean", sorted(span for span in spans if span <= max(2 * length, 3)))
    yield from _rolling("std", (max(base, 3), 4 * base))
    yield Variable(name="level_to_scale", kind="signal")
    yield Variable(name="history_share", kind="age", size=window)
    for lag in sorted({1, season}):
        yield Variable(name=f"noise_{lag}", kind="noise", size=lag, count=max(3 * season, 8))

    for m in short_seasons:
        yield from _seasonal("lag", m, (1, 2))
        yield from _seasonal("mean", m, (count for count in (4, 12) if count * m <= 3 * length))
        if m > season:  # the lags reach too short to tell a level that has moved since last week
            yield from _seasonal("change", m, (1, 4))
        yield from _cycles(m / harmonic for harmonic in ((1, 2, 3) if m == season else (1, 2)) if m / harmonic > 2)
    if year:
        yield from _seasonal("lag", year, (1,))
        yield from _seasonal("change", year, (1, 3) if short_seasons else (1, 3, 8))
        if short_seasons:
            yield from _seasonal("change", year, (3,), "smooth")
        else:
            yield from _seasonal("mean", year, (3,))
        yield from _cycles(calendar.per_year / harmonic for harmonic in (1, 2) if calendar.per_year / harmonic > 2)
    if calendar.unit == "minute":
        yield from _calendar(("hour", "weekday"))
    elif calendar.per_year > 100:
        yield from _calendar(("weekday", "day"))
    if year:
        yield from _calendar(("day_of_year",) if calendar.per_year > 20 else ("month",))
