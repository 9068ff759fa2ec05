"""Notice a feed that has changed its unit, such as from euros to cents."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.gappy import count_known, last_known, log_size, median, rank_from_end, seasonal_median
from siftcast.core.data.intake.findings import UnitChange
from siftcast.core.data.intake.recent import ENOUGH, Recent
from siftcast.core.spec.checks import Checks

UNIT_FACTORS = np.array([1e-6, 1e-3, 1e-2, 1e2, 1e3, 1e6])


def unit_changes(recent: Recent, earlier: Mapping[str, UnitChange]) -> dict[str, UnitChange]:
    """The series whose new values are almost exactly a round factor off, with any ``earlier`` ones now out of sight."""
    sizes = np.abs(np.concatenate([recent.stored, recent.pulled], axis=1))
    sizes[sizes == 0] = np.nan
    wide = np.flatnonzero(np.fmax.reduce(sizes, axis=1) > 30 * np.fmin.reduce(sizes, axis=1))
    before, after = recent.before_and_after(wide)

    found = {}
    reporting = int((recent.changed & (recent.pulled != 0)).any(axis=1).sum())
    jumps = _jumps(before, after, recent.calendar.short_season, reporting)
    for row, column, factor, threshold in zip(*jumps, strict=True):
        restated = not (np.abs(before[row, :column]) > 0).any()
        change = UnitChange(since=recent.times[column], restated=restated, factor=factor, threshold=threshold)
        found[recent.ids[wide[row]]] = change
    settled = count_known(recent.stored) >= ENOUGH
    for name, row in zip(earlier, recent.ids.get_indexer(pd.Index(list(earlier), dtype="str")), strict=True):
        if row < 0 or not settled[row] or earlier[name].since <= recent.times[0]:
            found[name] = earlier[name]
    return found


def _jumps(before: Floats, after: Floats, season: int, reporting: int) -> tuple[Ints, Ints, Floats, Floats]:
    """The row, first column, factor and dividing threshold of each series that jumps by a unit's factor.

    ``reporting`` counts the series with a new value other than zero, among which these were picked.
    """
    old, new = log_size(before), log_size(after)
    leap = np.abs(new - last_known(old)[:, None])
    rows = np.flatnonzero((leap > np.log(10)).any(axis=1))
    before, after, old, new, leap = before[rows], after[rows], old[rows], new[rows], leap[rows]

    usual = seasonal_median(old, season)
    residuals = old - usual
    noise = median(np.abs(np.diff(residuals, axis=1)))
    rise = new - usual - median(np.where(rank_from_end(old) <= 3, residuals, np.nan))[:, None]
    jumped = (np.abs(rise) > np.log(10)) & (leap > np.log(5))
    first = jumped.argmax(axis=1)
    step = _step_into(first, old - usual, new - usual)
    restated = np.where(np.isnan(old), rise, new - old)
    rise = np.where(jumped, restated, np.nan)  # a restated value shows the exact factor
    rises = median(rise)
    factors = _nearest_factor(rises)
    misses = rise - np.log(factors)[:, None]

    # The world does not rise a hundredfold, so a rise needs less proof than a fall.
    up, count = factors > 1, jumped.sum(axis=1)
    slack = np.where(up, 0.35, 0.12)
    root_count = np.sqrt(np.maximum(count, 1))
    allowed = slack + 3 * noise / root_count
    widest = np.where(up, 0.9, 0.25)
    tolerance = np.minimum(allowed, widest)
    in_shape = (np.abs(misses) < (0.05 + slack + 4 * noise)[:, None]).sum(axis=1) >= 0.8 * count
    steady = (count_known(old) >= np.maximum(ENOUGH, 0.8 * count_known(before))) & (noise < np.where(up, 0.8, 0.3))
    # A unit changes in one step, where growth takes several. In a series that has spikes, one more proves nothing.
    abrupt = step / np.log(factors) > 2 / 3
    spiky = (np.fmax.reduce(np.abs(residuals), axis=1) > np.log(5)) & (count < 3) & (factors == 100)
    exact = steady & abrupt & ~spiky & in_shape
    exact &= (np.abs(median(misses)) < tolerance) & (up | ~_may_be_real(before, after))

    # Series too erratic to tell alone are told by most of the others rising with them.
    risen = up & (count > 0) & (step > np.log(10))
    if risen.sum() >= max(ENOUGH, reporting / 2):
        common = np.median(rises[risen], keepdims=True)
        if abs(common - np.log(_nearest_factor(common)))[0] < 0.4:
            exact, factors = exact | risen, np.where(risen, _nearest_factor(common), factors)

    midway = median(old) + np.log(factors) / 2
    high, low = np.fmax.reduce(old, axis=1) + np.log(3), np.fmin.reduce(old, axis=1) - np.log(3)
    after_rise, after_fall = np.minimum(midway, high), np.maximum(midway, low)
    log_thresholds = np.where(up, after_rise, after_fall)
    thresholds = np.exp(log_thresholds)
    return rows[exact], first[exact], factors[exact], thresholds[exact]


def _step_into(columns: Ints, old: Floats, new: Floats) -> Floats:
    """How far each row's new value in a column is from the value that it replaces, or else from the one before it."""
    rows, earlier = np.arange(len(old)), np.arange(old.shape[1]) < columns[:, None]
    merged = np.where(np.isnan(new), old, new)
    previous = last_known(np.where(earlier, merged, np.nan))
    replaced = np.where(np.isnan(old[rows, columns]), previous, old[rows, columns])
    return np.asarray(new[rows, columns] - replaced)


def _nearest_factor(rises: Floats) -> Floats:
    return as_array(UNIT_FACTORS[np.abs(np.nan_to_num(rises)[:, None] - np.log(UNIT_FACTORS)).argmin(axis=1)])


def _may_be_real(before: Floats, after: Floats) -> Mask:
    """A real collapse can land near a hundredth too, but it reaches zero, or leaves whole numbers whole."""
    whole = ~(before % 1 > 0).any(axis=1) & ~(after % 1 > 0).any(axis=1)
    return as_array(whole | ((after == 0).any(axis=1) & ~(before == 0).any(axis=1)))


def held_rows(
    rows: pd.DataFrame, changes: Mapping[str, UnitChange], settings: Checks, column: str = "value"
) -> tuple[Mask, dict[str, UnitChange]]:
    """The rows in a changed unit that the job has not accepted, and the changes that the next cycle must know of."""
    held, accepted = np.zeros(len(rows), bool), settings.accept_unit_change or date.min
    changes = {name: change for name, change in changes.items() if change.since.date() > accepted}
    if not changes or settings.unit_change == "ignore":
        return held, {}
    shifted = rows["series"].isin([name for name, change in changes.items() if change.offset])
    values = rows[column].where(shifted, rows[column].abs().replace(0, np.nan))  # a factor leaves a zero as it is
    places = np.flatnonzero(rows["series"].isin(changes) & values.notna())
    suspects = rows.iloc[places].astype({"series": "str"})
    table = pd.DataFrame.from_dict({name: dict(change) for name, change in changes.items()}, "index")
    facts = table.astype({"until": "datetime64[us]"}).loc[suspects["series"]].set_axis(suspects.index)
    within = (facts["restated"] | (suspects["time"] >= facts["since"])) & ~(suspects["time"] > facts["until"])
    rose = (facts["offset"] > 0) | ((facts["offset"] == 0) & (facts["factor"] > 1))
    held[places] = within & ((values.iloc[places] > facts["threshold"]) == rose)

    last_held = suspects[held[places]].groupby("series")["time"].max()
    last_seen = suspects.groupby("series")["time"].max()
    still = {name: change for name, change in changes.items() if name not in last_seen}
    for name, time in last_held.items():
        ended = time.to_pydatetime() if time < last_seen[str(name)] else None
        still[str(name)] = changes[str(name)].model_copy(update={"until": ended})
    return held, still
