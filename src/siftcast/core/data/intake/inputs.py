"""Signs that a regressor's feed is broken: a new unit, in past or future values, or a frozen value."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Mask, as_array
from siftcast.core.data.gappy import count_known, last_known, log_size, median, rank_from_end
from siftcast.core.data.intake.feeds import frozen_series
from siftcast.core.data.intake.findings import Context, UnitChange
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.intake.recent import ENOUGH, Recent
from siftcast.core.data.intake.units import UNIT_FACTORS, held_rows
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar

# A change of temperature scale: its factor, its offset, and the range of the weather on the old scale.
_SCALES = {
    "Celsius to Fahrenheit": (1.8, 32.0, -60, 60),
    "Fahrenheit to Celsius": (1 / 1.8, -32 / 1.8, -75, 140),
    "Celsius to Kelvin": (1.0, 273.15, -60, 60),
    "Kelvin to Celsius": (1.0, -273.15, 213, 333),
}
_LEAST_DEGREES = 20  # a smaller jump can be the weather
_STEADY = 0.3  # the deviation of the logarithm, below which one value is proof of a new unit


@dataclass(frozen=True)
class Input:
    """What was found in one regressor."""

    changes: dict[str, UnitChange]
    held: Mask  # the rows whose value is in a changed unit
    is_news: bool  # the last cycle did not know of every change
    frozen: pd.Index


def examine_inputs(rows: pd.DataFrame, task: Task, calendar: Calendar, context: Context) -> dict[str, Input]:
    """Measure each regressor that holds numbers against its recent history."""
    inputs, settings = {}, task.checks
    for name in (*task.columns.known, *task.columns.past):
        column = REGRESSOR + name
        is_text = rows[column].dtype != float or (context.recent and column in context.recent.levels)
        if is_text or name == task.columns.available:
            continue
        recent = Recent.of(rows, calendar, context, column, ahead=task.horizon if name in task.columns.known else 0)
        earlier = context.memory.held_inputs.get(name, {}) if context.memory else {}
        found = {} if settings.unit_change == "ignore" else dict(_unit_changes(recent))
        for series in _with_precedent(rows, column, found, recent.times[0]).difference(list(earlier)):
            del found[series]
        held, changes = held_rows(rows, earlier | found, settings, column)
        inputs[name] = Input(changes, held, bool(changes.keys() - earlier.keys()), _frozen(recent))
    return inputs


def _frozen(recent: Recent) -> pd.Index:
    """A plan may be flat, and a price may stand for weeks. Only the past of a measurement that never repeats counts."""
    values = recent.merged[:, : recent.observed]
    moves = np.diff(np.where(values == last_known(values)[:, None], np.nan, values), axis=1)
    rows = np.flatnonzero((count_known(moves) >= 2 * ENOUGH) & ((moves == 0).sum(axis=1) <= count_known(moves) / 20))
    return frozen_series(Recent(recent.ids[rows], recent.calendar, recent.start, values[rows], values[rows]), {}).index


def _unit_changes(recent: Recent) -> Iterator[tuple[str, UnitChange]]:
    """The series whose new values leave their range in one step, and are ordinary once converted back."""
    before, after = recent.before_and_after()
    level_span = max(recent.calendar.short_season, 7)

    def found(rows: Mask, moved: Mask, thresholds: Floats, **change: object) -> Iterator[tuple[str, UnitChange]]:
        some = moved.any(axis=1)
        places, columns = np.flatnonzero(rows)[some], moved[some].argmax(axis=1)
        for row, column, threshold in zip(places, columns, thresholds[some], strict=True):
            restated = not (np.abs(before[row, :column]) > 0).any()
            facts = {"since": recent.times[column], "restated": restated, "threshold": threshold}
            yield recent.ids[row], UnitChange.model_validate(facts | change)

    old, new = log_size(before), log_size(after)
    if (rows := _outside(old, new, np.log(5))).any():
        sizes = _Values.of(old[rows], new[rows], level_span)
        erratic = (before[rows] == 0).any(axis=1) | (sizes.deviation > _STEADY)
        factor: float
        for factor in UNIT_FACTORS:
            moved = sizes.converted(1, np.log(factor), np.clip(3 * sizes.deviation, 0.5, 1))
            moved &= (~erratic | (sizes.lasts(moved) & (moved.sum(axis=1) >= 3)))[:, None]
            yield from found(rows, moved, np.exp(sizes.level) * factor**0.5, factor=factor)

    moves = np.abs(np.diff(before, axis=1))
    if (rows := _outside(before, after, 0) & ((moves > 0).sum(axis=1) > count_known(moves) / 2)).any():
        degrees = _Values.of(before[rows], after[rows], level_span)
        for scales, (factor, offset, coldest, hottest) in _SCALES.items():
            shift = degrees.level * (factor - 1) + offset
            possible = (degrees.level > coldest) & (degrees.level < hottest) & (np.abs(shift) > _LEAST_DEGREES)
            moved = degrees.converted(factor, offset, 3 * degrees.deviation)
            moved &= (possible & degrees.lasts(moved))[:, None]
            yield from found(rows, moved, degrees.level + shift / 2, factor=factor, offset=offset, scales=scales)


def _outside(old: Floats, new: Floats, margin: float) -> Mask:
    """The rows with enough old values, and a new one beyond their range by more than a margin."""
    low, high = np.fmin.reduce(old, axis=1, keepdims=True), np.fmax.reduce(old, axis=1, keepdims=True)
    return as_array(((new < low - margin) | (new > high + margin)).any(axis=1) & (count_known(old) >= ENOUGH))


@dataclass(frozen=True)
class _Values:
    """Old and new values, [series, periods], on a scale on which a change of unit is linear."""

    old: Floats
    new: Floats
    level: Floats  # of the last old values
    deviation: Floats

    @classmethod
    def of(cls, old: Floats, new: Floats, level_span: int) -> _Values:
        level = median(np.where(rank_from_end(old) <= level_span, old, np.nan))
        return cls(old, new, level, 1.5 * median(np.abs(old - median(old)[:, None])))

    def converted(self, factor: float, offset: float, tolerance: Floats) -> Mask:
        """The new values that are old ones converted, in the rows where they are so within the ``tolerance``."""
        expected = np.where(np.isnan(self.old), self.level[:, None], self.old)
        moved = np.abs(self.new - (factor * expected + offset)) < np.abs(self.new - expected)
        if not moved.any():
            return as_array(moved)
        values, first = np.where(moved, self.new, np.nan), moved.argmax(axis=1)
        close = np.abs(median((values - offset) / factor - expected)) < tolerance

        earlier = np.arange(moved.shape[1]) < first[:, None]
        merged = np.where(np.isnan(self.new), self.old, self.new)
        earlier = np.where(earlier, merged, np.nan)
        previous = median(np.where(rank_from_end(earlier) <= 3, earlier, np.nan))
        previous = np.where(np.isnan(previous), self.level, previous)
        step = median(np.where(moved.cumsum(axis=1) <= 3, values, np.nan)) - previous
        abrupt = np.abs(step - (previous * (factor - 1) + offset)) < np.abs(step)
        return as_array(moved & (close & abrupt & _outside(self.old, median(values)[:, None], 0))[:, None])

    def lasts(self, moved: Mask) -> Mask:
        """Whether nearly all new values have moved, from the first that did."""
        since = ~np.isnan(self.new) & np.logical_or.accumulate(moved, axis=1)
        return as_array(moved.sum(axis=1) >= 0.8 * since.sum(axis=1))


def _with_precedent(rows: pd.DataFrame, column: str, changes: dict[str, UnitChange], start: pd.Timestamp) -> pd.Index:
    """The series that had values of the new size long ago too, as in last year's campaign."""
    sized = {name: change for name, change in changes.items() if not (change.restated or change.scales)}
    if not sized:
        return pd.Index([])
    rows = rows[rows["series"].isin(sized) & (rows["time"] < start) & (rows[column].abs() > 0)]
    names = rows["series"].astype("str")
    thresholds = names.map({name: change.threshold for name, change in sized.items()})
    rose = names.map({name: change.factor > 1 for name, change in sized.items()})
    converted: pd.Index = pd.Index(names[(rows[column].abs() > thresholds) == rose].unique())
    return converted
