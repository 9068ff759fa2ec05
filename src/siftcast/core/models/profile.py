"""The usual value for the target's time of the season, plus as much of the latest departure from it as tends to last."""

from collections.abc import Sequence

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.data.windows import known_mean
from siftcast.core.features.profile import SeasonalMedian
from siftcast.core.features.rows import Rows
from siftcast.core.features.target import Lag
from siftcast.core.features.variable import Variable
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.ridge import robust_ridge
from siftcast.core.models.training import Training

ROWS = 4_000


class Profile(Forecaster):
    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        return []

    def fit(self, training: Training) -> None:
        calendar, season = training.stats.panel.calendar, training.stats.season
        if calendar.unit == "minute" and season > 1:
            choices = [SeasonalMedian(season, count, weekly) for count in (28, 10) for weekly in (True, False)]
        else:
            choices = [SeasonalMedian(season, count) for count in (5, 14)]
        rows, y, weights = training.long(ROWS)
        best = np.inf
        for usual in choices:
            base, x = self._terms(usual, rows)
            slopes = robust_ridge(x, y - base, weights, 10 * x.shape[1])
            error = float(np.abs(y - base - x @ slopes) @ weights)
            if error < 0.98 * best:
                best, self.usual, self.slopes = error, usual, slopes

    def predict(self, rows: Rows) -> Floats:
        base, x = self._terms(self.usual, rows)
        return np.asarray(base + x @ self.slopes).reshape(rows.shape)

    @staticmethod
    def _terms(usual: SeasonalMedian, rows: Rows) -> tuple[Floats, Floats]:
        base = usual.values(rows)
        base = np.where(np.isnan(base), Lag(1).values(rows), base)
        columns = rows.origins - np.unique(np.linspace(0, max(usual.season, 4) - 1, 8).astype(int))
        departures = rows.relative(rows.read(rows.stats.filled, columns)) - usual.at(rows, columns, usual.season)
        latest, lately = np.nan_to_num(departures[:, :1]), np.nan_to_num(known_mean(departures))[:, None]
        fades = [np.exp(-(rows.steps - 1) / length) for length in (2, 8, 32, 128)]
        terms = [np.broadcast_to(each * fade, rows.shape).ravel() for each in (latest, lately) for fade in fades]
        return np.nan_to_num(base).ravel(), np.column_stack(terms).astype(np.float32)
