"""A recipe retrained on a sample of the fleet. It forecasts any of the fleet's series, from any origin."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.data.distribution import KNOTS, Distribution
from siftcast.core.data.gappy import count_known
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.calibration import UNCALIBRATED, distribution
from siftcast.core.ensemble.recipe import Recipe
from siftcast.core.ensemble.weights import Blend
from siftcast.core.features.peers import backcast, established, widen
from siftcast.core.features.prepared import Prepared
from siftcast.core.features.regressors import HOLIDAYS, OfColumn
from siftcast.core.features.rows import Rows
from siftcast.core.features.shapes import respect_shapes
from siftcast.core.features.stats import scale_window
from siftcast.core.models import registry, smoothing
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.training import Training
from siftcast.core.parallel import Mapper, local_map
from siftcast.core.time.calendar import Calendar

TRAINING_CELLS = 1_000_000  # of the series that are sampled to train on
FEWEST_SAMPLED = 200
HISTORY_CELLS = 4_000_000  # a large fleet has examples enough in a short stretch
LONGEST_HISTORY = 40_000
BARE_SPREAD = 0.25  # of a series with one or two values and no peers, as a share of them


def history_needed(recipe: Recipe, calendar: Calendar, series_count: int) -> int:
    """Periods that a retraining reads: every variable's reach, before origins enough to learn from."""
    reach = max((variable.reach(calendar, recipe.steps) for variable in recipe.variables), default=0)
    scaling = scale_window(calendar, recipe.steps) + 2 * calendar.short_season
    least = max(reach + 4 * recipe.steps + 60, scaling, smoothing.window_length(calendar, recipe.steps))
    return int(max(least, min(HISTORY_CELLS / series_count, LONGEST_HISTORY)))


def sample_of(panel: Panel, cells: float, most: float = np.inf) -> Panel:
    """Series with values, of about so many cells in all; the same ones each time."""
    series = np.flatnonzero(~np.isnan(panel.y).all(axis=1))
    count = int(min(max(cells // panel.width, FEWEST_SAMPLED), most))
    chosen = np.sort(np.random.default_rng(0).permutation(series)[:count])
    return panel if len(chosen) == panel.size else panel.take(chosen)


def recent(panel: Panel, periods: int) -> Panel:
    """The newest ``periods``, unless a series has all its values before them."""
    first = int(panel.origins.min()) + 1 - periods
    if first <= 0 or (np.isnan(panel.y[:, first:]).all(axis=1) & ~np.isnan(panel.y).all(axis=1)).any():
        return panel
    return panel.between(first, panel.width)


@dataclass(frozen=True)
class Prediction:
    distribution: Distribution
    borrowed: Mask  # [series]; its past comes from its peers
    alone: Mask  # too short for the recipe and without peers, so smoothed on its own
    shocks: tuple[Ints, Ints]  # the series and the period of each value that was not learnt from


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    periods: int  # of history that it reads
    training: Prepared
    members: list[Forecaster]
    peers: Panel

    def predict(self, panel: Panel) -> Distribution:
        return self.predict_in_detail(panel).distribution

    def predict_in_detail(self, panel: Panel) -> Prediction:
        panel = recent(panel, self.periods)
        prepared, rows, unsure = self._prepare(panel)
        forecasts = [registry.predict(member, rows) for member in self.members]
        blend = Blend.of(forecasts, [member.weight for member in self.recipe.members])
        found = distribution(prepared, rows, blend, self.recipe.calibration)

        counts = count_known(prepared.stats.panel.y)
        alone = (counts < max(panel.calendar.short_season + 1, 6)) | ~np.isfinite(found.knots).all(axis=(1, 2))
        if alone.any():
            smoother = registry.fit(Training(prepared.stats, ()), registry.SMOOTHING)
            smoothed = Blend(smoother.predict(rows.take(alone)), None)
            simple = distribution(prepared, rows.take(alone), smoothed, UNCALIBRATED)
            found.knots[alone], found.mean[alone] = np.nan_to_num(simple.knots), np.nan_to_num(simple.mean)
        # One or two values say nothing of the spread, and an interval of no width would claim certainty.
        found = widen(found, np.where(alone & (counts < 3), BARE_SPREAD, unsure))
        found = respect_shapes(panel, _allow_for_shocks(found, prepared), prepared.closed[rows.series, rows.targets])
        series, columns = np.nonzero(prepared.shocks * ~np.isnan(panel.y))
        return Prediction(found, (unsure > 0) & ~alone, alone, (series, panel.start + columns))

    def effects(self, panel: Panel) -> dict[str, Floats]:
        """What each kept calendar rule, and the column of holidays, adds to the mean [series, steps]."""
        prepared, rows, _ = self._prepare(recent(panel, self.periods))
        parts = prepared.coefficients[:, None, :] * prepared.counts[rows.targets]
        total, mean = parts.sum(axis=-1), self.predict(panel).mean
        undone = np.expm1(-prepared.effect(rows))
        added = np.where(mean == 0, 0, -(mean + prepared.shift) * undone)
        share = added / np.where(total == 0, np.inf, total)
        found = {rule.name: share * parts[..., i] for i, rule in enumerate(prepared.effects.rules)}
        if any(isinstance(variable, OfColumn) and variable.column == HOLIDAYS for variable in self.recipe.variables):
            plain = replace(self, training=replace(self.training, encoder=prepared.encoder.without_holidays()))
            found["public_holiday"] = mean - plain.predict(replace(panel)).mean  # a copy is encoded afresh
        return found

    def _prepare(self, panel: Panel) -> tuple[Prepared, Rows, Floats]:
        lent, unsure = backcast(panel, self.peers)
        prepared = self.training if lent is self.training.raw else self.training.like(lent, unsure > 0)
        return prepared, Rows.ahead(prepared.stats, np.arange(panel.size), panel.origins), unsure


def build_features(panel: Panel, recipe: Recipe, series_count: int | None = None) -> Prepared:
    """The training sample, adjusted, with the tables of the recipe's variables computed."""
    panel = recent(panel, history_needed(recipe, panel.calendar, series_count or panel.size))
    sample = sample_of(panel, TRAINING_CELLS * recipe.effort)
    prepared = Prepared.fit(sample, recipe.variables, recipe.holidays, sample.width)
    rows = Rows.ahead(prepared.stats, np.arange(sample.size), sample.origins)
    rows.matrix(Forecaster.reads(recipe.variables))
    return prepared


def fit(
    panel: Panel,
    recipe: Recipe,
    *,
    mapper: Mapper = local_map,
    features: Prepared | None = None,
    series_count: int | None = None,
) -> Fitted:
    """``features`` are those of ``build_features``, if at hand. ``panel`` may be a sample of ``series_count``."""
    features = features or build_features(panel, recipe, series_count)
    training = Training(features.stats, recipe.variables, recipe.effort, recipe.since, series_count or panel.size)
    members = mapper(partial(registry.fit, training), [member.model for member in recipe.members])
    periods = history_needed(recipe, panel.calendar, series_count or panel.size)
    return Fitted(recipe, periods, features, members, established(features.raw))


def _allow_for_shocks(forecast: Distribution, prepared: Prepared) -> Distribution:
    """A tail reaches at least as far as shocks did in that share of the series' history."""
    series = np.flatnonzero(prepared.shocks.any(axis=1))
    if not len(series):
        return forecast
    shocks = np.where(np.isnan(prepared.raw.y[series]), np.nan, prepared.shocks[series])
    sizes = np.nanquantile(shocks, KNOTS, axis=1, method="nearest").T[:, None]
    knots, middle = forecast.knots.copy(), forecast.take(series).quantiles([0.5])
    reach = middle + (middle + prepared.shift[series, None]) * np.expm1(sizes)
    widened = np.where((reach - knots[series]) * sizes > 0, reach, knots[series])
    knots[series] = np.sort(widened, axis=-1)
    return forecast.with_knots(knots.clip(forecast.bounds[:, None, :1], forecast.bounds[:, None, 1:]))
