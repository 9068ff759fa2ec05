"""A study's findings as tables."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean
from siftcast.core.errors import UsageError
from siftcast.core.evaluate.metrics import seasonal_scale
from siftcast.core.features.encoding import Encoder, with_holidays
from siftcast.core.features.rows import design
from siftcast.core.selection.study.run import Findings
from siftcast.core.selection.study.window import Forecasts, training_cells

MAX_EXPORTED_CELLS = 300_000_000


class StudyResult:
    """What ``siftcast.reduce`` returns.

    ``variables`` is the recommended subset and ``data()`` its data set. ``summary``, ``curves``, ``dropped`` and
    ``forecasts`` are frames; ``subsets`` and ``settings`` are by method.
    """

    def __init__(self, findings: Findings, panel: Panel) -> None:
        self._findings, self._panel = findings, panel
        self._names = np.array([variable.name for variable in findings.variables], dtype=object)
        self._tests = {"one_step": findings.one_step, "dynamic": findings.dynamic}
        self.subsets: dict[str, list[str]] = {
            name: self._named(subset) for name, subset in zip(findings.names, findings.comparison.subsets, strict=True)
        }
        self.settings = {name: selection.settings for name, selection in findings.methods.items()}
        self.model = findings.model
        self.chosen = findings.names[findings.comparison.chosen]
        self.variables = self.subsets[self.chosen]

    def __repr__(self) -> str:
        return f"Subsets retrained under {self.model}:\n{self.summary.to_string(index=False)}"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each subset, retrained under one model."""
        findings = self._findings
        table: dict[str, Any] = {
            "subset": findings.names,
            "size": findings.comparison.subsets.sum(axis=1),
            "chosen": [name == self.chosen for name in findings.names],
            "validation_rmse": findings.comparison.errors,
        }
        scale = seasonal_scale(findings.panel.y[:, : findings.split.test], findings.panel.calendar.seasonality)
        for name, test in self._tests.items():
            error = np.abs(test.values - test.actual)
            table[f"{name}_mae"] = known_mean(error, axis=(1, 2))
            table[f"{name}_rmse"] = np.sqrt(known_mean(error**2, axis=(1, 2)))
            table[f"{name}_mase"] = known_mean(error / scale[test.series, None], axis=(1, 2))
        return pd.DataFrame(table)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each method's validation error at each size, with the variables that it dropped to get there."""
        rows = [
            (name, int(subset.sum()), found.errors[i], i == found.chosen, self._named(before & ~subset))
            for name, found in self._findings.methods.items()
            for i, (before, subset) in enumerate(zip([found.subsets[0], *found.subsets], found.subsets, strict=False))
        ]
        return pd.DataFrame(rows, columns=["method", "size", "validation_rmse", "chosen", "dropped"])

    @cached_property
    def dropped(self) -> pd.DataFrame:
        """Every variable, with the methods that dropped it; the most often and soonest dropped first."""
        methods = self._findings.methods
        gone = ~np.array([selection.kept for selection in methods.values()])
        lasted = np.mean([selection.subsets.mean(axis=0) for selection in methods.values()], axis=0)
        by = [[name for name, dropped in zip(methods, column, strict=True) if dropped] for column in gone.T]
        table = pd.DataFrame({"variable": self._names, "times_dropped": gone.sum(axis=0), "methods": by})
        return table.iloc[np.lexsort((lasted, -gone.sum(axis=0)))].reset_index(drop=True)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """The test window's forecasts beside its actuals, for each subset and each way of testing."""
        tables = [self._long(name, test) for name, test in self._tests.items()]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def windows(self) -> dict[str, tuple[pd.Timestamp, pd.Timestamp]]:
        """The first and last wall-clock time of the validation window and of the test window."""
        split, panel = self._findings.split, self._panel
        edges = np.array([split.validation, split.test - 1, split.test, split.stop - 1])
        times = panel.calendar.local(panel.start + edges)
        return {"validation": (times[0], times[1]), "test": (times[2], times[3])}

    def data(self, subset: str | None = None) -> pd.DataFrame:
        """``series``, ``time``, the target as ``value``, and a subset's variables as known one period earlier."""
        if (subset := subset or self.chosen) not in self.subsets:
            raise UsageError(f"The study has no subset '{subset}'. Use one of {', '.join(self.subsets)}.")
        panel, names = self._panel, set(self.subsets[subset])
        variables = [variable for variable in self._findings.variables if variable.name in names]
        series, columns = training_cells(panel, variables)
        if len(series) * len(variables) > MAX_EXPORTED_CELLS:
            raise UsageError(
                f"The data set would have {len(series):,} rows of {len(variables):,} variables, and the limit is "
                f"{MAX_EXPORTED_CELLS:,} cells. Study fewer series, or a shorter history."
            )
        order = np.argsort(series, kind="stable")
        series, columns = series[order], columns[order]
        table = _keyed(panel, series, columns).assign(value=panel.y[series, columns])
        numeric = with_holidays(panel, self._findings.holidays)
        numeric = Encoder.fit(numeric, numeric.width).apply(numeric)
        headers = [variable.name + "_" * (variable.name in table) for variable in variables]
        inputs = pd.DataFrame(design(numeric, variables, series, columns - 1), columns=headers, copy=False)
        return pd.concat([table, inputs], axis=1)

    def _named(self, subset: Mask) -> list[str]:
        return list(self._names[subset])

    def _long(self, testing: str, test: Forecasts) -> pd.DataFrame:
        cases, steps = np.nonzero(~np.isnan(test.actual))
        keys = _keyed(self._findings.panel, test.series[cases], test.origins[cases] + steps + 1).assign(step=steps + 1)
        return pd.concat(
            keys.assign(testing=testing, subset=name, forecast=values[cases, steps], actual=test.actual[cases, steps])
            for name, values in zip(self._findings.names, test.values, strict=True)
        )


def _keyed(panel: Panel, series: Ints, columns: Ints) -> pd.DataFrame:
    times = panel.calendar.times(panel.start + np.arange(panel.width))
    return pd.DataFrame({"series": pd.Categorical.from_codes(series, pd.Index(panel.ids)), "time": times[columns]})
