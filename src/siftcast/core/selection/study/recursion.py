"""The inputs of a recursive forecast, in which each step reads the forecasts before it as if they had happened."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.features.regressors import Past
from siftcast.core.features.rows import Rows, design
from siftcast.core.features.stats import Stats
from siftcast.core.features.target import Lag, OverWindow
from siftcast.core.features.variable import Variable

_LONG_WINDOW = 512


class Recursion:
    """Several models' paths from the same origins. Ask for ``inputs``, then ``advance``, once for each step."""

    def __init__(
        self, panel: Panel, variables: Sequence[Variable], series: Ints, origins: Ints, steps: int, models: int
    ) -> None:
        stats = Stats(panel)
        self.given = np.zeros((steps, len(series), len(variables)))
        self.lags: dict[int, int] = {}
        self.groups: dict[tuple[int, int], list[int]] = {}
        held: dict[bool, list[int]] = {True: [], False: []}
        for i, variable in enumerate(variables):
            reach, window = variable.reach(panel.calendar, 1), isinstance(variable, OverWindow)
            if isinstance(variable, Lag):
                self.lags[i] = variable.size
            elif not variable.reads_target or (window and reach > max(_LONG_WINDOW, 10 * steps)):
                # A past-only regressor has no later value, and the forecasts would hardly move a very long window.
                held[variable.reads_target or isinstance(variable, Past)].append(i)
            else:
                # Reaches are rounded up so that variables can share them. A running statistic costs as much as its
                # window, so a long one is computed afresh only as it moves by a few percent.
                shared = 1 << max(reach, stats.season, 8).bit_length()
                self.groups.setdefault((shared, shared // 64 if window and shared >= _LONG_WINDOW else 1), []).append(i)
        for frozen, columns in held.items():
            times = np.minimum(origins + (not frozen) * np.arange(steps)[:, None], panel.width - 1).ravel()
            values = design(panel, [variables[i] for i in columns], np.tile(series, steps), times)
            self.given[:, :, columns] = values.reshape(steps, len(series), len(columns))
        self.latest: dict[tuple[int, int], Floats] = {}
        self.now = max([1, *self.lags.values(), *(reach for reach, _ in self.groups)])
        past = Rows(stats, series[:, None], origins[:, None], np.ones((1, 1), dtype=int))
        history = past.read(stats.filled, past.origins + np.arange(1 - self.now, 1))
        self.paths = np.tile(np.pad(history, ((0, 0), (0, steps))), (models, 1))
        self.panel, self.variables, self.step = panel, variables, 0

    def inputs(self) -> Floats:
        """[models, origins, variables] for the next step."""
        given, count = self.given[self.step], len(self.paths)
        x = np.tile(given, (count // len(given), 1))
        x[:, list(self.lags)] = self.paths[:, [self.now - size for size in self.lags.values()]]
        ones = np.ones((count, 1), dtype=int)
        for (reach, every), columns in self.groups.items():
            if self.step % every == 0:
                stats = Stats(replace(self.panel, y=self.paths[:, self.now - reach : self.now]))
                rows = Rows(stats, np.arange(count)[:, None], (reach - 1) * ones, ones, scaled=False)
                self.latest[reach, every] = rows.at_origin([self.variables[i] for i in columns])
            x[:, columns] = self.latest[reach, every]
        return x.reshape(-1, *given.shape)

    def advance(self, forecasts: Floats) -> None:
        """Take in the step's forecasts, [models, origins]."""
        self.paths[:, self.now] = forecasts.ravel()
        self.now += 1
        self.step += 1
