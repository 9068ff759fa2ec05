"""Level, trend and seasons of one series' forecast, once regressors and calendar effects are taken out."""

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.time.calendar import Calendar

LEVEL, TREND = "level", "trend"
CYCLES = 4  # of the longest season, that its shape is learnt from
LONGEST_WINDOW = 30_000  # periods
SIGNIFICANT = 3.0  # the F statistic above which a season is reported
_HARMONICS = {"day": 24, "week": 42, "year": 8}


def periods_to_decompose(calendar: Calendar) -> int:
    return int(np.clip(CYCLES * max(calendar.seasons, default=0), 120, LONGEST_WINDOW))


def decompose_forecast(forecast: Floats, periods: Ints, history: Panel) -> dict[str, Floats]:
    """Parts that add up to the forecast of these periods, given the ``history`` of its one series.

    The level is where the forecast starts from, and the trend is its smooth movement from there. A forecast may be
    shorter than a season, so the seasons' shapes come from the history.
    """
    steps, shapes = periods - periods[0] + 1.0, _season_shapes(history, periods)
    spanned = [name for name, (length, _) in shapes.items() if length <= len(forecast) > 3]
    seasons = {name: shape for name, (_, shape) in shapes.items()}
    rest = forecast - sum(seasons[name] for name in seasons if name not in spanned)

    # A season that the forecast spans is as strong as the forecast has it.
    design = np.column_stack([np.ones(len(steps)), steps * (len(steps) > 1), *(seasons[name] for name in spanned)])
    level, slope, *strengths = np.linalg.lstsq(design, rest)[0]
    seasons |= {name: seasons[name] * strength for name, strength in zip(spanned, strengths, strict=True)}
    left = forecast - level - slope * steps - sum(seasons.values())
    if not seasons:
        return {LEVEL: np.full(len(steps), level), TREND: forecast - level}
    shortest = next(iter(seasons))
    bend = _moving_mean(left, round(shapes[shortest][0]))
    seasons[shortest] = seasons[shortest] + left - bend
    return {LEVEL: np.full(len(steps), level), TREND: slope * steps + bend} | seasons


def _season_shapes(history: Panel, ahead: Ints) -> dict[str, tuple[float, Floats]]:
    """The length of each season that the history shows, and its values ``ahead``, from the shortest up."""
    calendar = history.calendar
    columns = np.flatnonzero(~np.isnan(history.y[0]))
    columns = columns[columns >= columns.max(initial=0) - periods_to_decompose(calendar)]
    lengths = {name: length for name, length in _seasons(calendar).items() if len(columns) >= 2 * round(length)}
    if not lengths:
        return {}
    periods, y = history.start + columns, history.y[0, columns]
    regressors = [values[0, columns] for name, values in history.known.items() if name not in history.levels]
    # A trend that may turn once in each of the longest season's cycles cannot take that season's place.
    turns = np.arange(periods[0], periods[-1] - 1, max(*lengths.values(), len(y) / 20))
    others = np.column_stack(
        [
            np.ones(len(y)),
            *((periods - turn).clip(0) / len(y) for turn in turns),
            *(_standardised(values) for values in regressors if np.isfinite(values).any()),
        ]
    )
    waves = {name: _waves(np.r_[periods, ahead], name, lengths) for name in lengths}
    design = np.column_stack([*(each[: len(y)] for each in waves.values()), others])
    weights = np.linalg.lstsq(design, y)[0]
    noise = np.sum((y - design @ weights) ** 2) / max(len(y) - design.shape[1], 1)
    shapes = {}
    for name, each in waves.items():
        own, weights = each @ weights[: each.shape[1]], weights[each.shape[1] :]
        least_noise = 1e-20 * np.mean(y**2)
        if np.sum(own[: len(y)] ** 2) > SIGNIFICANT * each.shape[1] * max(noise, least_noise):
            shapes[f"season_{name}"] = lengths[name], own[len(y) :]
    return shapes


def _seasons(calendar: Calendar) -> dict[str, float]:
    """The periods in a day, a week and a year. The calendar's own year is 52 weeks, which would drift."""
    days = {season: season / calendar.per_year * 365.25 for season in calendar.seasons}
    named = {"day" if span < 4 else "week" if span < 100 else "year": float(season) for season, span in days.items()}
    return named | ({"year": calendar.per_year} if "year" in named else {})


def _waves(periods: Ints, name: str, lengths: dict[str, float]) -> Floats:
    """[periods, sines and cosines] of a season, without those that a shorter one has."""
    length, shorter = lengths[name], min(lengths.values())
    harmonics = np.arange(1, min(int(length / 2), _HARMONICS[name]) + 1)
    if shorter < length:
        harmonics = harmonics[harmonics * shorter % length != 0]
    angles = 2 * np.pi * (periods[:, None] % length) * harmonics / length
    return np.column_stack([np.cos(angles), np.sin(angles[:, 2 * harmonics != length])])


def _standardised(values: Floats) -> Floats:
    return np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1))


def _moving_mean(values: Floats, length: int) -> Floats:
    """Centred, and held level over the half length at each end; zero where one length does not fit."""
    if length > len(values):
        return np.zeros(len(values))
    means = np.convolve(values, np.ones(length) / length, "valid")
    return np.pad(means, ((length - 1) // 2, length // 2), "edge")
