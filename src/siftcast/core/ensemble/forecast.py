"""Retrain a recipe on the newest data, forecast every series, and say what a user should know of the result."""

from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Ints
from siftcast.core.data.distribution import Distribution
from siftcast.core.data.gappy import count_known
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.fitted import Prediction, fit, recent
from siftcast.core.ensemble.recipe import Recipe
from siftcast.core.features.peers import fewest_values
from siftcast.core.features.prepared import Prepared
from siftcast.core.features.regressors import OfColumn
from siftcast.core.parallel import Mapper, local_map

PARTITION_CELLS = 500_000
LISTED_SHOCKS = 5


@dataclass(frozen=True)
class Forecast:
    distribution: Distribution
    fallbacks: dict[str, str]  # why a series did not get the recipe in full
    notes: tuple[str, ...]


def forecast(panel: Panel, recipe: Recipe, *, mapper: Mapper = local_map, features: Prepared | None = None) -> Forecast:
    fitted = fit(panel, recipe, mapper=mapper, features=features)
    if fitted.training.raw.ids == panel.ids:
        panel, starts, parts = fitted.training.raw, range(1), [fitted.training.raw]
    else:
        panel = recent(panel, fitted.periods)
        starts = range(0, panel.size, max(PARTITION_CELLS // (panel.width + 8 * panel.steps), 1))
        parts = [panel.take(np.arange(i, min(i + starts.step, panel.size))) for i in starts]
    found: list[Prediction] = mapper(fitted.predict_in_detail, parts)

    whole = Distribution.joined([each.distribution for each in found])
    fallbacks = _missing_regressors(panel, recipe)
    for part, each in zip(parts, found, strict=True):
        fallbacks |= _short_series(part, each)
    series = np.concatenate([start + each.shocks[0] for start, each in zip(starts, found, strict=True)])
    periods = np.concatenate([each.shocks[1] for each in found])
    notes = [member.note for member in fitted.members if member.note]
    return Forecast(whole, fallbacks, (*notes, *_bound_notes(panel, whole), *_shock_notes(panel, series, periods)))


def _short_series(panel: Panel, found: Prediction) -> dict[str, str]:
    counts = count_known(panel.y)
    return {
        panel.ids[i]: (
            f"only {counts[i]} observation{'s' * int(counts[i] != 1)}" if counts[i] else "no observation yet"
        )
        + (", so it is smoothed on its own" if found.alone[i] else ", so it follows the series that are most like it")
        for i in np.flatnonzero(found.alone | (found.borrowed & (counts < fewest_values(panel))))
    }


def _missing_regressors(panel: Panel, recipe: Recipe) -> dict[str, str]:
    columns = panel.origins[:, None] + np.arange(1, panel.steps + 1)
    reasons = {}
    for name in sorted({v.column for v in recipe.variables if isinstance(v, OfColumn)} & set(panel.known)):
        missing = np.isnan(np.take_along_axis(panel.known[name], columns, axis=1))
        series = np.flatnonzero(missing.any(axis=1))
        times = panel.calendar.local(panel.start + columns[series, missing[series].argmax(axis=1)])
        for i, time in zip(series, times.strftime("%Y-%m-%d %H:%M").str.removesuffix(" 00:00"), strict=True):
            reasons[panel.ids[i]] = f"'{name}' has no value for {time}, so its recent usual value stands in"
    return reasons


def _bound_notes(panel: Panel, found: Distribution) -> list[str]:
    notes, outer = [], found.quantiles([0.05, 0.95])
    job = (0.0 if np.isinf(panel.bounds[0]) else panel.bounds[0], panel.bounds[1])
    for side, (word, bound) in enumerate(zip(("floor", "ceiling"), job, strict=True)):
        # A bound that a series often sits on, such as no sales, is no news.
        touched = np.flatnonzero((outer[..., side] == bound).any(axis=1) & (found.bounds[:, side] == bound))
        if count := int(((panel.y[touched] == bound).sum(axis=1) <= 1).sum()):
            notes.append(f"The {word} of {bound:g} limits the forecast or its interval for {count:,} series.")
    return notes


def _shock_notes(panel: Panel, series: Ints, periods: Ints) -> list[str]:
    """The newest one-offs by name, and a count of the rest."""
    if not len(series):
        return []
    starts = np.flatnonzero((np.diff(periods, prepend=0) != 1) | (np.diff(series, prepend=-1) != 0))
    ends = np.r_[starts[1:], len(series)] - 1
    listed = []
    for run in np.argsort(-periods[ends], kind="stable")[:LISTED_SHOCKS]:
        first, last = panel.calendar.text(periods[[starts[run], ends[run]]])
        when = f"on {first}" if first == last else f"from {first} to {last}"
        listed.append(f"'{panel.ids[series[starts[run]]]}' {when}")
    more = f", and {len(starts) - len(listed):,} earlier" if len(starts) > len(listed) else ""
    return [f"One-off shocks stay in the history, but are not learnt from: {'; '.join(listed)}{more}."]
