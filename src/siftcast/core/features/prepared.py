"""A panel as models see it, and the way back to the data's units.

Calendar effects are divided out. Closures and one-off shocks become gaps. The rest is given a power transform, and
text regressors become numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Mask, as_array
from siftcast.core.data.panel import Panel
from siftcast.core.features.effects import Effects
from siftcast.core.features.encoding import Encoder, with_holidays
from siftcast.core.features.regressors import HOLIDAYS
from siftcast.core.features.residuals import log_shift
from siftcast.core.features.rows import Rows
from siftcast.core.features.rules import CalendarRule, rule_matrix
from siftcast.core.features.shapes import bounds_of, closed_by_flag, closed_by_season
from siftcast.core.features.shocks import find_shocks, find_steps
from siftcast.core.features.stats import Stats
from siftcast.core.features.transform import Power
from siftcast.core.features.variable import Variable

LARGEST_EFFECT = 5.0  # in logarithms: 150 times the usual, or that share of it


@dataclass(frozen=True)
class Prepared:
    """What is learnt, is learnt before ``cutoff``. Tables are [series, width + steps], except ``shocks``."""

    raw: Panel
    cutoff: int
    stats: Stats
    power: Power
    shift: Floats  # [series, 1]
    counts: Floats  # [width + steps, rules]
    coefficients: Floats  # [series, rules]
    closed: Mask
    shocks: Floats  # [series, width]
    effects: Effects  # these two are pooled over a sample of the fleet, and serve any other of its series
    encoder: Encoder

    @classmethod
    def fit(cls, panel: Panel, variables: Sequence[Variable], country: str | None, cutoff: int) -> Self:
        rules = [variable for variable in variables if isinstance(variable, CalendarRule)]
        return cls._of(panel, cutoff, rules, country, None, np.ones(panel.size, bool))

    def like(self, panel: Panel, borrowed: Mask) -> Self:
        """Other series, or other times, prepared with what was pooled here.

        A ``borrowed`` past is too smooth to tell shocks by.
        """
        return self._of(panel, panel.width, self.effects.rules, self.effects.country, self, ~borrowed)

    @classmethod
    def _of(
        cls, raw: Panel, cutoff: int, rules: Sequence[CalendarRule], country: str | None, pooled: Self | None, own: Mask
    ) -> Self:
        negative = (raw.y[:, :cutoff] < 0).any(axis=1) if raw.negative is None else raw.negative
        panel = with_holidays(replace(raw, negative=negative), country)
        days = rule_matrix(panel, rules, country, np.arange(panel.width + panel.steps)) if rules else None
        closed = closed_by_flag(panel, cutoff, days)
        panel = replace(panel, y=np.where(closed[:, : panel.width], np.nan, panel.y))

        effects = pooled.effects if pooled else Effects.fit(panel, rules, country, cutoff)
        counts, coefficients = effects.estimate(panel, cutoff)
        y, shift = panel.y, log_shift(panel.y[:, :cutoff])
        if rules:
            y = _without(y, coefficients @ counts[: panel.width].T, shift, negative)
        shocks = find_shocks(panel, y) * own[:, None]
        if cutoff < panel.width:  # training must not know what only later values reveal
            shocks[:, :cutoff] = find_shocks(panel, y[:, :cutoff])
        elif (steps := find_steps(panel, y) * own[:, None]).any():  # a backtest's origins could not have known
            y = _without(y, -steps, shift, negative)
        y = np.where(shocks == 0, y, np.nan)
        seasonal = closed_by_season(panel, np.where(np.isnan(y), np.nan, panel.y)[:, :cutoff])
        seasonal[:, : panel.width] &= ~(np.abs(panel.y) > 0)  # over a long backtest, sunrise moves
        closed |= seasonal

        power = Power.of(y[:, :cutoff], panel.calendar.short_season)
        panel = replace(panel, y=power.apply(y))
        if country and rules and panel.calendar.unit != "minute":  # a day that a rule has adjusted needs no more
            panel.known[HOLIDAYS] = np.where(counts.any(axis=1), np.nan, panel.known[HOLIDAYS])
        encoder = pooled.encoder if pooled else Encoder.fit(panel, cutoff)
        stats = Stats(encoder.apply(panel))
        return cls(raw, cutoff, stats, power, shift, counts, coefficients, closed, shocks, effects, encoder)

    @cached_property
    def bounds(self) -> Floats:
        return bounds_of(self.raw.between(0, self.cutoff), self.stats.non_negative)

    @cached_property
    def span(self) -> Floats:
        """[series]: the range of the history."""
        history = self.raw.y[:, : self.cutoff]
        ranges = np.fmax.reduce(history, axis=1) - np.fmin.reduce(history, axis=1)
        return np.asarray(np.nan_to_num(ranges))

    def effect(self, rows: Rows) -> Floats:
        """[rows, steps]: the logarithm of the calendar's factor."""
        total: Floats = np.einsum("rk,rsk->rs", self.coefficients[rows.series[:, 0]], self.counts[rows.targets])
        return total.clip(-LARGEST_EFFECT, LARGEST_EFFECT)

    def actual(self, rows: Rows) -> Floats:
        """[rows, steps]: what happened, shocks included, in the units that models predict; NaN at closed times."""
        series = rows.series[:, 0]
        y = np.where(self.closed[rows.series, rows.targets], np.nan, rows.read(self.raw.y, rows.targets))
        y = _without(y, self.effect(rows), self.shift[series], ~self.stats.non_negative[series])
        return rows.relative(self.power.take(series).apply(y))

    def in_data_units(self, rows: Rows, z: Floats) -> Floats:
        """``z`` is [rows, steps, levels], on the transformed scale."""
        series = rows.series[:, 0]
        values, effect = self.power.take(series).undo(z), self.effect(rows)[..., None]
        return as_array(values + (values + self.shift[series, None]) * np.expm1(effect)) if effect.any() else values


def _without(y: Floats, effect: Floats, shift: Floats, negative: Mask) -> Floats:
    adjusted = y + (y + shift) * np.expm1(-effect.clip(-LARGEST_EFFECT, LARGEST_EFFECT))
    signed, floored = negative[:, None] | (y < 0), np.maximum(adjusted, 0)
    return as_array(np.where(signed, adjusted, floored))
