"""The inputs of a recursive forecast, in which each step reads the forecasts before it as if they had happened."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.panel import Panel
from siftcast.core.engine.features import Rows, design
from siftcast.core.engine.recipe import Variable
from siftcast.core.engine.stats import Stats

_LONG_WINDOW = 512


def _is_given(variable: Variable, steps: int, season: int) -> bool:
    """Whether it never reads the target after the origin."""
    if variable.kind.startswith(("lag", "seasonal")):
        return variable.size >= steps + season * (variable.kind == "seasonal_change")
    return variable.kind.startswith(("calendar", "trend", "wave", "age", "known"))


def _is_frozen(variable: Variable, steps: int) -> bool:
    """A past-only regressor has no later value, and the forecasts would hardly move a very long window."""
    if variable.kind.startswith("rolling"):
        return variable.size > max(_LONG_WINDOW, 10 * steps)
    return variable.kind.startswith("past")


def _cost_class(variable: Variable, steps: int, season: int) -> tuple[int, int]:
    """The periods to read it from, rounded up so that variables can share them; and how often to compute it.

    A running statistic costs as much as its window, so a long one is computed afresh only as it moves by a few percent.
    """
    size, count = int(variable.size), variable.count
    if variable.kind == "lag":
        reach = steps
    else:
        reach = size * (count + 1) + season if variable.kind.startswith("seasonal") else size + count
    reach = 1 << max(reach, season, 8).bit_length()
    slow = variable.kind.startswith(("rolling", "noise")) and max(size, count) > _LONG_WINDOW // 2
    return reach, reach // 64 if slow else 1


class Recursion:
    """Several models' paths from the same origins. Ask for ``inputs``, then ``advance``, once for each step."""

    def __init__(
        self, panel: Panel, variables: Sequence[Variable], series: Ints, origins: Ints, steps: int, models: int
    ) -> None:
        stats = Stats(panel)
        given = [i for i, variable in enumerate(variables) if _is_given(variable, steps, stats.season)]
        frozen = [i for i, variable in enumerate(variables) if _is_frozen(variable, steps)]
        self.given = np.zeros((steps, len(series), len(variables)))
        for columns, moves in ((given, 1), (frozen, 0)):
            times = np.minimum(origins + moves * np.arange(steps)[:, None], panel.width - 1).ravel()
            values = design(panel, [variables[i] for i in columns], np.tile(series, steps), times, 1)
            self.given[:, :, columns] = values.reshape(steps, len(series), len(columns))

        self.groups: dict[tuple[int, int], list[int]] = {}
        for i in sorted(set(range(len(variables))) - {*given, *frozen}):
            self.groups.setdefault(_cost_class(variables[i], steps, stats.season), []).append(i)
        self.latest: dict[tuple[int, int], Floats] = {}
        self.now = max((reach for reach, _ in self.groups), default=1)
        past = Rows(stats, series[:, None], origins[:, None], np.ones((1, 1), dtype=int))
        history = past.read(stats.filled, past.origins + np.arange(1 - self.now, 1))
        self.paths = np.tile(np.pad(history, ((0, 0), (0, steps))), (models, 1))
        self.panel, self.variables, self.step = panel, variables, 0

    def inputs(self) -> Floats:
        """[models, origins, variables] for the next step."""
        given, count = self.given[self.step], len(self.paths)
        x = np.tile(given, (count // len(given), 1))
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
