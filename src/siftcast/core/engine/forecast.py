"""Retrain a recipe on the newest data, and forecast every series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.data.distribution import QUANTILE_LEVELS, Distribution
from siftcast.core.data.panel import Panel
from siftcast.core.engine import members
from siftcast.core.engine.blend import combine, in_data_units
from siftcast.core.engine.distribution import UNCALIBRATED, USUAL_SHAPE, Blend
from siftcast.core.engine.features import Rows
from siftcast.core.engine.members import Prepared
from siftcast.core.engine.models import smoothing
from siftcast.core.engine.parallel import Mapper, local_map
from siftcast.core.engine.recipe import Recipe
from siftcast.core.engine.stats import Stats, base_season
from siftcast.core.engine.training import Predictor, Training
from siftcast.core.time.calendar import Calendar

PARTITION_CELLS = 500_000
HISTORY_CELLS = 4_000_000
LONGEST_HISTORY = 40_000


@dataclass(frozen=True)
class Forecast:
    distribution: Distribution
    fallbacks: dict[str, str]  # why a series did not get the recipe in full
    notes: tuple[str, ...]

    @property
    def values(self) -> Floats:
        return self.distribution.columns()


def history_needed(recipe: Recipe, calendar: Calendar, series_count: int) -> int:
    """Periods that a retraining reads. A large fleet has examples enough in a short stretch."""
    reach = max((abs(v.size) for v in recipe.variables if v.kind != "wave"), default=0)
    least = max(1.5 * reach + 4 * recipe.steps, smoothing.window_length(calendar, recipe.steps))
    return int(max(least, min(HISTORY_CELLS / series_count, LONGEST_HISTORY)))


def forecast(panel: Panel, recipe: Recipe, *, mapper: Mapper = local_map) -> Forecast:
    first = int(panel.origins.min()) + 1 - history_needed(recipe, panel.calendar, panel.size)
    if first > 0 and not np.isnan(panel.y[:, first:]).all(axis=1).any():
        panel = panel.between(first, panel.width)
    prepared = Prepared.of(panel, recipe.variables, panel.width)
    training = prepared.training(recipe.variables, recipe.effort, recipe.since)
    predictors = mapper(partial(members.fit, training), [member.model for member in recipe.members])
    size = max(PARTITION_CELLS // (panel.width + 8 * panel.steps), 1)
    parts = [prepared.take(np.arange(i, min(i + size, panel.size))) for i in range(0, panel.size, size)]
    values = np.concatenate(mapper(partial(_forecast_part, recipe=recipe, predictors=predictors), parts))

    counts = (~np.isnan(panel.y)).sum(axis=1)
    short = np.flatnonzero(counts < _fewest_values(panel))
    fallbacks = _missing_regressors(panel, recipe) | {
        panel.ids[i]: f"only {counts[i]} observation{'s' * int(counts[i] != 1)}, so it is smoothed on its own"
        for i in short
    }
    distribution = Distribution(
        QUANTILE_LEVELS, values[..., 1:], values[..., 0], np.tile(panel.bounds, (panel.size, 1))
    )
    return Forecast(distribution, fallbacks, _bound_notes(panel, values))


def _fewest_values(panel: Panel) -> int:
    return max(base_season(panel.calendar) + 1, 6)


def _forecast_part(part: Prepared, recipe: Recipe, predictors: Sequence[Predictor]) -> Floats:
    panel, stats = part.panel, Stats(part.panel)
    rows = Rows.ahead(stats, np.arange(panel.size), panel.origins)
    blend = combine([members.predict(p, rows) for p in predictors], [member.weight for member in recipe.members])
    values = in_data_units(rows, blend, recipe.calibration, part.power)

    counts = (~np.isnan(panel.y)).sum(axis=1)
    short = np.flatnonzero((counts < _fewest_values(panel)) | ~np.isfinite(values).all(axis=(1, 2)))
    if len(short):
        rows = Rows.ahead(stats, short, panel.origins[short])
        smoothed = Blend(smoothing.fit(Training(stats, ()))(rows), None)
        values[short] = in_data_units(rows, smoothed, UNCALIBRATED, part.power)
        # One or two values say nothing of the spread, and an interval of no width would claim certainty.
        bare = short[counts[short] < 3]
        guess = 0.2 * np.abs(values[bare, :, :1]) * np.sqrt(rows.steps)[..., None] * USUAL_SHAPE
        values[bare] = (values[bare] + guess).clip(*panel.bounds)
        values[bare, :, 1:] = np.sort(values[bare, :, 1:], axis=-1)
    return values


def _missing_regressors(panel: Panel, recipe: Recipe) -> dict[str, str]:
    columns = panel.origins[:, None] + np.arange(1, panel.steps + 1)
    reasons = {}
    for name in sorted(
        {variable.source for variable in recipe.variables if "known" in variable.kind} & set(panel.known)
    ):
        missing = np.isnan(np.take_along_axis(panel.known[name], columns, axis=1))
        series = np.flatnonzero(missing.any(axis=1))
        times = panel.calendar.local(panel.start + columns[series, missing[series].argmax(axis=1)])
        for i, time in zip(series, times.strftime("%Y-%m-%d %H:%M").str.removesuffix(" 00:00"), strict=True):
            reasons[panel.ids[i]] = f"'{name}' has no value for {time}, so its recent usual value stands in"
    return reasons


def _bound_notes(panel: Panel, values: Floats) -> tuple[str, ...]:
    notes = []
    for word, bound in zip(("floor", "ceiling"), panel.bounds, strict=True):
        # A bound that a series often sits on, such as no sales, is no news.
        touched = np.flatnonzero((values == bound).any(axis=(1, 2)))
        if count := int(((panel.y[touched] == bound).sum(axis=1) <= 1).sum()):
            notes.append(f"The {word} of {bound:g} limits the forecast or its interval for {count:,} series.")
    return tuple(notes)
