"""Forecasts from past origins, scored beside seasonal naive and the user's own, on the same points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import JsonValue

from siftcast.core.arrays import Ints
from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError

OURS, NAIVE, THEIRS = "siftcast", "seasonal_naive", "yours"
DEFAULT_WINDOWS = 3
LEVEL_WITH = 0.02  # errors that differ by less than this share are called level
_IN_WORDS = {NAIVE: "seasonal naive", THEIRS: "your forecasts"}


def past_origins(panel: Panel, horizon: int, windows: int | None, stride: int | None, end: int | None = None) -> Ints:
    """Periods ``stride`` apart, oldest first. The newest leaves a whole horizon up to ``end``, or to the data's end."""
    if (windows is not None and windows < 1) or (stride is not None and stride < 1):
        raise UsageError("windows and stride are counts; give 1 or more")
    # A forecast needs at least as much history as it looks ahead.
    possible = np.arange(
        (panel.now if end is None else end) - horizon, panel.start + max(horizon, 2) - 2, -(stride or horizon)
    )
    if not len(possible):
        raise UsageError(
            f"{panel.now - panel.start + 1:,} periods are too few to backtest a horizon of {horizon}; "
            "shorten it to half of the history or less"
        )
    if windows and windows > len(possible):
        raise UsageError(
            f"the history has room for {len(possible)} windows, not {windows}; ask for fewer, or shorten the stride"
        )
    return possible[: windows or DEFAULT_WINDOWS][::-1]


@dataclass(frozen=True, repr=False)
class BacktestResult:
    """Errors in the data's own units. Absolute errors are those of the median, and bias is that of the mean."""

    forecasts: pd.DataFrame  # the forecast columns, origin, actual, seasonal_naive, scale, and perhaps yours
    totals: pd.DataFrame | None = None  # the totals' columns, origin and actual

    @cached_property
    def points(self) -> pd.DataFrame:
        """The forecasts that are scored: those with an actual, and with one of the user's if any are given."""
        return self.forecasts.dropna(subset=["actual", *self._names[1:]])

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each: ``name, mae, wape, bias, mase, coverage, points``."""
        return self._scores([])

    @property
    def by_step(self) -> pd.DataFrame:
        return self._scores(["step"])

    @property
    def by_series(self) -> pd.DataFrame:
        return self._scores(["series"])

    @property
    def by_origin(self) -> pd.DataFrame:
        return self._scores(["origin"])

    @property
    def by_total(self) -> pd.DataFrame | None:
        """For each level and span of the totals: ``wape, bias, coverage, points``."""
        if self.totals is None:
            return None
        rows = self.totals.dropna(subset="actual").assign(scale=np.nan)
        scores = _measure(rows, rows["q50"], rows["forecast"], [rows["level"], rows["span"]], has_interval=True)
        return scores[["wape", "bias", "coverage", "points"]].reset_index()

    @property
    def verdict(self) -> str:
        """What the numbers come to, in a few sentences."""
        scores, origins = self.models.set_index("name").to_dict("index"), self.points["origin"].nunique()
        ours, sentences = scores[OURS], []
        errors = self.by_origin.pivot(index="origin", columns="name", values="mae")
        for name in self._names[:0:-1]:
            wins = f" (ahead at {(errors[OURS] < errors[name]).sum()} of {origins} origins)" * (origins > 1)
            sentences.append(f"{_compared(ours['mae'], scores[name]['mae'], _IN_WORDS[name])}{wins}.")
        if np.isfinite(ours["wape"]):
            side = "high" if ours["bias"] > 0 else "low"
            sentences.append(
                f"It misses by {ours['wape']:.1%} of the actuals, and in sum runs {abs(ours['bias']):.1%} {side}."
            )
        sentences.append(f"Its 80% interval held {ours['coverage']:.0%} of {ours['points']:,} actuals.")
        return " ".join(sentences)

    def as_json(self) -> dict[str, JsonValue]:
        tables = {
            "models": self.models,
            "by_step": self.by_step,
            "by_series": self.by_series,
            "by_origin": self.by_origin,
        }
        tables |= {} if self.by_total is None else {"by_total": self.by_total}
        return {name: records(table) for name, table in tables.items()} | {"verdict": self.verdict}

    def __repr__(self) -> str:
        return f"{self.models.to_string(index=False)}\n\n{self.verdict}"

    @property
    def _names(self) -> list[str]:
        return [OURS, NAIVE, *[THEIRS] * (THEIRS in self.forecasts)]

    def _scores(self, by: list[str]) -> pd.DataFrame:
        rows, tables = self.points, []
        for name in self._names:
            median, mean = (rows["q50"], rows["forecast"]) if name == OURS else (rows[name], rows[name])
            groups = [*(rows[column] for column in by), pd.Series(name, rows.index, name="name")]
            tables.append(_measure(rows, median, mean, groups, has_interval=name == OURS).reset_index())
        return pd.concat(tables).sort_values(by, kind="stable").reset_index(drop=True)


def records(table: pd.DataFrame) -> list[Any]:
    """Rows as JSON can hold them: times in ISO 8601, and null for a number that is not defined."""
    times = {str(name): table[name].map(pd.Timestamp.isoformat) for name in table if table[name].dtype.kind == "M"}
    return list(table.assign(**times).astype(object).where(table.notna(), None).to_dict("records"))


def _measure(
    rows: pd.DataFrame, median: pd.Series[float], mean: pd.Series[float], groups: list[pd.Series], has_interval: bool
) -> pd.DataFrame:
    actual, error = rows["actual"], (median - rows["actual"]).abs()
    terms = {
        "mae": error,
        "size": actual.abs(),
        "excess": mean - actual,
        "mase": error / rows["scale"],
        "coverage": actual.between(rows["q10"], rows["q90"]).astype(float) if has_interval else np.nan,
    }
    grouped = pd.DataFrame(terms).groupby(groups, observed=True, sort=False)
    means = grouped.mean()
    size = means["size"].where(means["size"] > 0)
    scores = means.assign(wape=means["mae"] / size, bias=means["excess"] / size, points=grouped.size())
    return scores[["mae", "wape", "bias", "mase", "coverage", "points"]]


def _compared(ours: float, theirs: float, name: str) -> str:
    if abs(ours - theirs) <= LEVEL_WITH * max(ours, theirs):
        return f"siftcast is level with {name}"
    if ours < theirs:
        return f"siftcast beats {name}, with {1 - ours / theirs:.0%} less error"
    return f"siftcast loses to {name}, whose error is {1 - theirs / ours:.0%} lower"
