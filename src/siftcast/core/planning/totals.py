"""Sums of forecasts over series and times, with quantiles that allow for errors which move together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from siftcast.core.arrays import Floats, Ints, as_array
from siftcast.core.data.dataset import gaps_are_zero
from siftcast.core.data.distribution import Distribution, normal_scores
from siftcast.core.data.history import History
from siftcast.core.data.panel import Panel
from siftcast.core.data.table import times_after
from siftcast.core.planning.dependence import mean_correlations
from siftcast.core.planning.elapsed import Elapsed
from siftcast.core.planning.quantiles import quantile_columns
from siftcast.core.planning.spans import JOB, SERIES, TotalSpan, group_columns, single_steps, spans_of
from siftcast.core.spec.job import Task
from siftcast.core.spec.planning import Totals

WHOLE, BLANK = "all", "(blank)"  # the job's one member, and that of series with no value in a column
_SCORES = np.arange(-3, 3.1, 0.5)  # where a distribution is read to find its standard deviation
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


@dataclass(frozen=True)
class Level:
    """One way to group the series, with the spans that its members are totalled over."""

    name: str
    members: pd.Index
    codes: Ints  # the member that each series of the history belongs to
    active: Ints  # the series of the history that are forecast
    spans: list[TotalSpan]
    horizon: int

    def add(self, cells: Floats) -> Floats:
        """From [active series, steps] to [members, spans]."""
        return np.asarray(self._membership @ cells @ self._steps)

    def add_series(self, sums: list[Floats]) -> Floats:
        """From a value for each span and each series of the history to [members, spans]."""
        return np.column_stack([np.bincount(self.codes, each, len(self.members)) for each in sums])

    @cached_property
    def _membership(self) -> csr_array:
        count = len(self.active)
        return csr_array((np.ones(count), (self.codes[self.active], np.arange(count))), (len(self.members), count))

    @cached_property
    def _steps(self) -> csr_array:
        steps, spans = np.array([(step, place) for place, span in enumerate(self.spans) for step in span.steps]).T
        return csr_array((np.ones(len(steps)), (steps, spans)), (self.horizon, len(self.spans)))


@dataclass(frozen=True)
class _Cells:
    """A distribution's values as [series, times], for the totals' times; zero where a series has an actual."""

    distribution: Distribution
    steps: Ints  # each time's place in each series' forecast; negative for an actual

    def of(self, values: Floats) -> Floats:
        return np.where(self.steps >= 0, np.take_along_axis(values, self.steps.clip(0), axis=1), 0.0).astype(float)

    def deviation(self, score: float) -> Floats:
        """From the mean to the quantile at a normal score."""
        return self.of(self.distribution.at_scores(np.full((1, 1, 1), score))[..., 0] - self.distribution.mean)

    @cached_property
    def spread(self) -> Floats:
        """The standard deviation."""
        first, second = np.zeros((2, *self.steps.shape))
        for weight, deviation in zip(_WEIGHTS, map(self.deviation, _SCORES), strict=True):
            first, second = first + weight * deviation, second + weight * deviation**2
        variance = np.maximum(second - first**2, 0)
        return as_array(np.sqrt(variance))

    @property
    def bounds(self) -> list[Floats]:
        return [np.where(self.steps >= 0, bound[:, None], 0.0) for bound in self.distribution.bounds.T]


def total_table(
    panel: Panel, distribution: Distribution, history: History, task: Task, actuals: Floats | None = None
) -> tuple[pd.DataFrame, int]:
    """A row for each level, member and span; and how many elapsed values were missing, and so estimated.

    ``history`` has every series with a value in a calendar span under way, also those no longer forecast.
    A backtest gives the [series, steps] ``actuals``, and gets their totals too.
    """
    times, ahead = times_after(panel.calendar, panel.now, task.horizon)
    levels, columns = _levels(panel, history, task, times), quantile_columns(task.quantiles)
    # A series that is ahead of the others has actuals for the first of these times.
    cells = _Cells(distribution, ahead - (panel.origins - panel.origins.min())[:, None])
    past = Elapsed(panel, history, levels[0].active, distribution.mean, gaps_are_zero(task))
    observed, estimated = past.read(panel.now + 1 + ahead, cells.steps < 0)
    elapsed = {span.elapsed: past.sums(span.elapsed) for span in levels[0].spans}
    correlations = mean_correlations(panel, ahead, cells.spread, [level.add for level in levels])
    scores = normal_scores(list(columns.values()))
    summed = zip(*([level.add(each) for level in levels] for each in map(cells.deviation, scores)), strict=True)

    tables = []
    for level, correlation, in_step in zip(levels, correlations, summed, strict=True):
        so_far = level.add_series([elapsed[span.elapsed][0] for span in level.spans]) + level.add(observed)
        settled = so_far + level.add_series([elapsed[span.elapsed][1] for span in level.spans]) + level.add(estimated)
        forecast = settled + level.add(cells.of(distribution.mean))
        offsets = _offsets(np.array(in_step), scores, level.add(cells.spread), level.add(cells.spread**2), correlation)
        quantiles = (forecast + offsets).clip(*(settled + level.add(bound) for bound in cells.bounds))
        values = {"forecast": forecast, **dict(zip(columns, quantiles, strict=True)), "so_far": so_far}
        if actuals is not None:
            values["actual"] = settled + level.add(cells.of(actuals))
        tables.append(_rows(level, values))
    return pd.concat(tables, ignore_index=True), max(each[2] for each in elapsed.values())


def _offsets(in_step: Floats, scores: Floats, spreads: Floats, variances: Floats, correlation: Floats) -> Floats:
    """How far each quantile of a total lies from its mean. ``in_step`` is that for errors which all move as one.

    Errors that partly cancel narrow the total by some ratio. Its skew falls by the same ratio, both for independent
    errors and for those with a common factor, so the shape moves that far towards the normal.
    """
    variance = variances + correlation * (spreads**2 - variances)
    ratio = np.divide(np.sqrt(variance), spreads, out=np.ones_like(spreads), where=spreads > 0).clip(0, 1)
    offsets: Floats = ratio * (ratio * in_step + (1 - ratio) * spreads * scores[:, None, None])
    return offsets


def _levels(panel: Panel, history: History, task: Task, times: pd.DatetimeIndex) -> list[Level]:
    totals, calendar, ids = task.totals or Totals(), panel.calendar, np.array(history.ids, object)
    is_window = history.older is not None
    oldest = np.iinfo(np.int64).min if is_window else int(calendar.periods(history.instants(calendar)[:1])[0])
    longer, each = spans_of(totals, calendar, panel.now, task.horizon, oldest), single_steps(times)
    groups = [(JOB, np.full(len(ids), WHOLE, object), each + longer)]
    for name in group_columns(totals, history.keys):
        if name != SERIES or not np.array_equal(history.keys[name], ids):
            label = f"by_{name}" if name in (JOB, SERIES) else name
            groups.append((label, np.where(history.keys[name] == "", BLANK, history.keys[name]), each + longer))
    # A series' single steps are its forecasts, and come again only where they are asked for.
    own = each * (1 in totals.over or SERIES in totals.by) + longer
    groups += [(SERIES, ids, own)] if own else []
    active = pd.Index(ids).get_indexer(pd.Index(panel.ids))
    return [
        Level(name, pd.Index(members), codes, active, spans, task.horizon)
        for name, values, spans in groups
        for codes, members in [pd.factorize(values, sort=True)]
    ]


def _rows(level: Level, values: dict[str, Floats]) -> pd.DataFrame:
    """Members with no series left to forecast appear only where they have actuals."""
    spans = pd.DataFrame(
        [(span.name, span.first_time, span.last_time, span.complete) for span in level.spans],
        columns=["span", "first_time", "last_time", "complete"],
    )
    forecast = np.bincount(level.codes[level.active], minlength=len(level.members)) > 0
    members, places = np.nonzero(forecast[:, None] | (values["so_far"] != 0))
    rows = spans.iloc[places].reset_index(drop=True)
    rows.insert(0, "level", level.name)
    rows.insert(1, "member", level.members[members].astype("str"))
    complete = rows.pop("complete")
    return rows.assign(**{name: cells[members, places] for name, cells in values.items()}, complete=complete)
