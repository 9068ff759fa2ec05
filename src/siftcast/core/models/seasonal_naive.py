"""Each period repeats the one a season before: the baseline that every other model has to beat."""

from collections.abc import Sequence

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.features.rows import Rows
from siftcast.core.features.target import Lag, SeasonalLag
from siftcast.core.features.variable import Variable
from siftcast.core.models.forecaster import Forecaster


class SeasonalNaive(Forecaster):
    pooled = False

    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        return []

    def predict(self, rows: Rows) -> Floats:
        repeated = SeasonalLag(rows.stats.panel.calendar.seasonality, 1).values(rows)
        return np.where(np.isnan(repeated), Lag(1).values(rows), repeated)
