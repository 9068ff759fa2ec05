"""A planner's corrections to the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.distribution import Distribution
from siftcast.core.data.panel import Panel

SERIES = "series"  # in place of the id columns, a row may give a series' whole name
_LISTED = 5


@dataclass(frozen=True)
class Override:
    """A value for each period from ``first`` to ``last``, or a factor, for every series that has these keys."""

    row: int  # counted from 1, below the header
    keys: tuple[tuple[str, str], ...]  # a column's name, and its value
    first: datetime
    last: datetime
    value: float | None
    factor: float | None
    why: str


@dataclass(frozen=True)
class Overridden:
    distribution: Distribution
    reasons: pd.Categorical  # for each series and step in turn; missing where no override applies
    notes: tuple[str, ...]


def apply_overrides(panel: Panel, model: Distribution, overrides: Sequence[Override]) -> Overridden:
    """Where several rows cover one forecast, the last of them counts."""
    chosen, unknown, untimely = _match(panel, overrides)
    reason_codes, reasons = pd.factorize(pd.Index([override.why for override in overrides], dtype="str"))
    why = pd.Categorical.from_codes(np.append(reason_codes, -1)[chosen].ravel(), reasons)
    notes = [
        *_note(unknown, "no series that is forecast"),
        *_note(untimely, "no time that is forecast"),
    ]
    series, steps = np.nonzero(chosen >= 0)
    if not len(series):
        return Overridden(model, why, tuple(notes))

    rows = chosen[series, steps]
    value, factor = (np.array([getattr(each, name) for each in overrides], float)[rows] for name in ("value", "factor"))
    mean, knots, bounds = model.mean.astype(float), model.knots.astype(float), model.bounds[series]
    scaled = mean[series, steps] * factor
    wanted = np.where(np.isnan(value), scaled, value)
    allowed = wanted.clip(bounds[:, 0], bounds[:, 1])
    if limited := [overrides[row] for row in np.unique(rows[allowed != wanted])]:
        notes.append(f"A series' bounds limit the overrides in {_rows(limited)}. Set min or max to widen them.")
    moved = _moved(knots[series, steps], mean[series, steps], allowed, factor)
    mean[series, steps], knots[series, steps] = allowed, moved.clip(bounds[:, :1], bounds[:, 1:])
    return Overridden(replace(model, mean=mean, knots=knots), why, tuple(notes))


def _moved(knots: Floats, mean: Floats, target: Floats, factor: Floats) -> Floats:
    """[cells, knots], scaled with the mean. They are shifted where a ratio says nothing: near zero, or below it."""
    middle = knots[:, knots.shape[1] // 2]
    scalable = (mean > 0) & (knots[:, 0] >= 0) & (target >= 0) & ((middle > mean / 2) | (target <= mean))
    divisor = np.where(scalable, mean, 1)
    ratio = np.where(scalable, target / divisor, np.nan_to_num(factor, nan=1))
    moved: Floats = knots * ratio[:, None] + np.where(scalable, 0, target - mean * ratio)[:, None]
    return moved


def _match(panel: Panel, overrides: Sequence[Override]) -> tuple[Ints, list[Override], list[Override]]:
    """[series, steps] places among the overrides, or -1; those that match no series; and those that match no time."""
    chosen = np.full((panel.size, panel.steps), -1, np.int32)
    if not overrides:
        return chosen, [], []
    calendar, offsets = panel.calendar, panel.origins - panel.origins.min()
    times = calendar.local(panel.now + 1 + np.arange(panel.steps + offsets.max()))
    ends = [(_wall(each.first, calendar.zone), _wall(each.last, calendar.zone)) for each in overrides]
    firsts, stops = times.searchsorted([end[0] for end in ends]), times.searchsorted([end[1] for end in ends], "right")
    keys = pd.DataFrame({SERIES: np.array(panel.ids, object)} | panel.keys)
    groups: dict[tuple[str, ...], dict[object, Ints]] = {}
    unknown: list[Override] = []
    untimely: list[Override] = []
    for place, override in enumerate(overrides):
        series: Ints = np.arange(panel.size)
        if override.keys:
            names, values = zip(*override.keys, strict=True)
            if names not in groups:
                groups[names] = keys.reindex(columns=names).groupby(list(names)).indices  # type: ignore[assignment]
            series = groups[names].get(values if len(values) > 1 else values[0], series[:0])
        periods = offsets[series, None] + np.arange(panel.steps)
        covered = (periods >= firsts[place]) & (periods < stops[place])
        chosen[series] = np.where(covered, place, chosen[series])
        if not covered.any():
            (untimely if len(series) else unknown).append(override)
    return chosen, unknown, untimely


def _wall(time: datetime, zone: str | None) -> pd.Timestamp:
    stamp = pd.Timestamp(time)
    return (stamp.tz_convert(zone) if stamp.tz and zone else stamp).tz_localize(None)


def _note(overrides: list[Override], what: str) -> list[str]:
    if not overrides:
        return []
    subject = "The override" if len(overrides) == 1 else f"{len(overrides):,} overrides"
    return [f"{subject} in {_rows(overrides)} {'matches' if len(overrides) == 1 else 'match'} {what}."]


def _rows(overrides: list[Override]) -> str:
    def describe(each: Override) -> str:
        series = "/".join(value for _, value in each.keys) or "all series"
        return f"{each.row} ({series[:80]}, from {each.first:%Y-%m-%d} to {each.last:%Y-%m-%d})"

    more = f" and {len(overrides) - _LISTED:,} more" if len(overrides) > _LISTED else ""
    return f"row{'s' * (len(overrides) > 1)} {', '.join(map(describe, overrides[:_LISTED]))}{more}"
