"""The usual value for a time of the season: a weighted median of the same time on earlier days like it."""

from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.features.clock import CalendarField
from siftcast.core.features.rows import Rows
from siftcast.core.features.target import OverSeasons

# What an earlier day counts for, against the same weekday: if both are working days or both are not, and otherwise.
SAME_KIND, OTHER_KIND = 0.35, 0.02
FADING = 2.5  # the oldest season counts e to this power times less than the newest


@dataclass(frozen=True)
class SeasonalMedian(OverSeasons):
    """A holiday or an outage just before the origin hardly moves it, and one weekend is enough to teach it."""

    weekly: bool = False  # the season is a day, and days of the target's kind count for more

    @property
    def label(self) -> str:
        return f"seasonal_median_{self.season}x{self.count}" + "_by_weekday" * self.weekly

    def values(self, rows: Rows) -> Floats:
        return self.at(rows, rows.targets, rows.cycles_back(self.season))

    def at(self, rows: Rows, columns: Ints, back: Ints | int) -> Floats:
        """For these columns, from the seasons that lie at least ``back`` periods before them."""
        cycles = np.arange(self.count)
        sources = (columns - back)[..., None] - self.season * cycles
        values = rows.read(rows.stats.panel.y, sources.reshape(len(sources), -1)).reshape(sources.shape)
        weights = np.exp(-FADING * cycles / self.count).astype(np.float32) * ~np.isnan(values)
        if self.weekly:
            field = CalendarField("weekday")
            weekday = rows.stats.table(field, lambda: field.over(rows.stats.panel)).astype(np.int8)
            weights *= _LIKENESS[weekday.take(columns, mode="clip")[..., None], weekday.take(sources, mode="clip")]
        order = np.argsort(values)
        values, weights = np.take_along_axis(values, order, -1), np.take_along_axis(weights, order, -1)
        # The mean of the middle two fifths by weight: nearly as robust as the median, and less noisy.
        total = weights.sum(axis=-1, keepdims=True)
        shares = np.diff((weights.cumsum(axis=-1) / np.where(total > 0, total, np.nan)).clip(0.3, 0.7), prepend=0.3)
        return rows.relative((shares * np.nan_to_num(values)).sum(axis=-1) / 0.4)


_WEEKEND = np.arange(7) >= 5
_LIKENESS = np.maximum(np.eye(7), np.where(_WEEKEND[:, None] == _WEEKEND, SAME_KIND, OTHER_KIND)).astype(np.float32)
