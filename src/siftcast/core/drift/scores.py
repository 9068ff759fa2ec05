"""Errors of published forecasts, in units of the uncertainty that was published with them.

An error is divided by the width of the interval that was published with it. While intervals are calibrated, that score
is about standard normal, whatever the series, the step and the season.
"""

import io
import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats, Ints, Mask, as_array
from siftcast.core.data.panel import Panel

EDGE = 1.2816  # the score of an actual on the edge of the 80% interval
LARGEST = 7.9  # scores are kept in a byte, in sixteenths
_TICKS, _ABSENT = 16, -128
_STUCK_REPEATS = 3
_LEAP = 1.5  # times any other recent move
_RECENT = 200  # periods from which a series' graininess is judged


@dataclass(frozen=True)
class Published:
    """Forecasts for periods whose actuals are new or changed. Each array is [forecasts]."""

    series: Ints  # rows of the fleet
    period: Ints
    step: Ints
    q10: Floats
    q50: Floats
    q90: Floats

    def take(self, rows: Ints | Mask) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Scores:
    """The score of each series' recent periods. Recording one twice changes nothing."""

    ids: tuple[str, ...]
    first: int  # the period of the first column
    newest: int  # the period that the fleet had reached
    values: Floats  # [series, periods]; NaN where there is none
    growth: Floats  # [series]; the width of the scored intervals over that of one step ahead

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        with np.load(io.BytesIO(blob)) as saved:
            ticks = saved["ticks"]
            tick = np.float32(1 / _TICKS)
            values = np.where(ticks == _ABSENT, np.nan, ticks * tick)
            ids = tuple(json.loads(saved["ids"].tobytes()))
            return cls(ids, int(saved["first"]), int(saved["newest"]), values, saved["growth"])

    def to_bytes(self) -> bytes:
        ticks = np.where(np.isnan(self.values), _ABSENT, np.rint(self.values * _TICKS)).astype(np.int8)
        ids = np.frombuffer(json.dumps(self.ids).encode(), np.uint8)
        blob = io.BytesIO()
        np.savez(blob, ids=ids, first=self.first, newest=self.newest, ticks=ticks, growth=self.growth)
        return blob.getvalue()

    @property
    def periods(self) -> Ints:
        return self.first + np.arange(self.values.shape[1])


def record(earlier: Scores | None, panel: Panel, published: Published, *, lead: int, length: int) -> Scores:
    """The earlier scores and those of ``published``, as far back as ``length`` periods."""
    now = panel.now
    first = now - length + 1
    inside = (published.period >= max(first, panel.start)) & (published.period < panel.start + panel.width)
    chosen = _one_a_period(published.take(inside), lead)
    periods = chosen.period
    held = earlier.periods if earlier else periods[:0]
    first = max(first, int(min(periods.min(initial=now), held.min(initial=now))))
    last = int(max(periods.max(initial=now), held.max(initial=now)))
    values = np.full((panel.size, last - first + 1), np.nan, np.float32)
    growth = np.ones(panel.size, np.float32)
    if earlier:
        rows = pd.Index(earlier.ids).get_indexer(pd.Index(panel.ids))
        places, columns = np.flatnonzero(rows >= 0), held[held >= first] - first
        values[places[:, None], columns] = earlier.values[rows[places]][:, held >= first]
        growth[rows >= 0] = earlier.growth[rows[rows >= 0]]
    if len(periods):
        values[chosen.series, periods - first] = _score(panel, chosen, lead)
        one_step = _mean_width(published.take(published.step == 1), panel.size)
        np.divide(_mean_width(chosen, panel.size), one_step, out=growth, where=one_step > 0)
    return Scores(panel.ids, first, now, values, growth)


def _score(panel: Panel, published: Published, lead: int) -> Floats:
    series, periods = published.series, published.period
    # A frozen value goes on spoiling forecasts for as long as it is among their first lags.
    echo = lead + min(panel.calendar.seasons, default=0)
    begin = max(0, int(periods.min()) - panel.start - max(_RECENT, echo + _STUCK_REPEATS))
    y, columns = panel.y[:, begin:], periods - panel.start - begin
    moves = np.abs(np.diff(y, axis=1, prepend=y.dtype.type(np.nan)))

    median = published.q50
    error = y[series, columns] - median
    rounding = 1e-5 * np.abs(median) + 1e-30
    least = np.maximum(_grain(moves)[series], rounding)
    half_width = np.where(error > 0, published.q90 - median, median - published.q10)
    narrowest = EDGE * least
    side = np.maximum(half_width, narrowest)
    # Past the edge, the short side of a lopsided interval is too small a unit.
    outer = np.maximum(side, (published.q90 - published.q10) / 2)
    miss = np.abs(error)
    within, beyond = np.minimum(miss, side), np.maximum(miss - side, 0)
    size = within / side + beyond / outer
    scores = np.sign(error) * np.minimum(EDGE * size, LARGEST)

    suspects = np.flatnonzero((moves[:, max(0, int(columns.min()) - echo) :] == 0).any(axis=1))
    frozen = np.zeros(y.shape, bool)
    if len(suspects):
        frozen[suspects] = _frozen(y[suspects], moves[suspects], echo)
    return as_array(np.where(frozen[series, columns], np.nan, scores))


def _one_a_period(published: Published, lead: int) -> Published:
    """Each series and period's forecast with the longest step up to ``lead``, or else the shortest."""
    key = published.period.astype(np.int64) * (published.series.max(initial=0) + 1) + published.series
    steps = published.step.astype(np.int64)
    order = np.lexsort((np.where(steps <= lead, -steps, steps), key))
    return published.take(order[np.diff(key[order], prepend=key[order[:1]] - 1) > 0])


def _mean_width(published: Published, size: int) -> Floats:
    totals = np.bincount(published.series, published.q90 - published.q10, size)
    return totals / np.maximum(np.bincount(published.series, minlength=size), 1)


def _grain(moves: Floats) -> Floats:
    """The least spread to believe of each series: its usual move, times the share of periods without one.

    The 80% interval of a series that mostly stands still is empty, and an ordinary sale is no surprise for that.
    """
    moved, still = (moves > 0).sum(axis=1), (moves == 0).sum(axis=1)
    usual = np.sum(moves, axis=1, where=moves > 0) / np.maximum(moved, 1)
    periods = np.maximum(moved + still, 1)
    return as_array(usual * still / periods)


def _frozen(y: Floats, moves: Floats, echo: int) -> Mask:
    """Where a value repeats the last, or did several times running within ``echo`` periods.

    A feed that sticks keeps its last good value. Zeros, or a level reached by an unheard-of leap, may well be real.
    """
    sizes = np.nan_to_num(moves)
    second, largest = np.partition(sizes, -2, axis=1)[:, -2:].T
    landing = np.where(largest > _LEAP * second, y[np.arange(len(y)), sizes.argmax(axis=1)], np.nan)
    repeats = (moves == 0) & (y != 0) & (y != landing[:, None])
    stuck = _trailing_count(repeats, _STUCK_REPEATS) == _STUCK_REPEATS
    habitual = (stuck[:, 1:] & ~stuck[:, :-1]).sum(axis=1) > 2  # as a load that rests on its base every night
    return as_array(repeats | (_trailing_count(stuck & ~habitual[:, None], echo + 1) > 0))


def _trailing_count(marks: Mask, length: int) -> Ints:
    counts = np.cumsum(marks, axis=1, dtype=np.int32)
    counts[:, length:] -= counts[:, :-length].copy()
    return counts
