"""Sums of forecasts over series and times, with quantiles that allow for errors which move together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.dataset import gaps_are_zero
from siftcast.core.data.distribution import Distribution, normal_scores
from siftcast.core.data.history import History
from siftcast.core.data.panel import Panel
from siftcast.core.data.table import times_after
from siftcast.core.planning.dependence import mean_correlations
from siftcast.core.planning.quantiles import quantile_columns
from siftcast.core.planning.spans import JOB, SERIES, Span, group_columns, is_open, single_steps, spans_of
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
    spans: list[Span]
    horizon: int

    def add(self, cells: Floats) -> Floats:
        """From [active series, steps] to [members, spans]."""
        return np.asarray(self._membership @ cells @ self._steps)

    @cached_property
    def _membership(self) -> csr_array:
        count = len(self.active)
        return csr_array((np.ones(count), (self.codes[self.active], np.arange(count))), (len(self.members), count))

    @cached_property
    def _steps(self) -> csr_array:
        steps, spans = np.array([(step, place) for place, span in enumerate(self.spans) for step in span.steps]).T
        return csr_array((np.ones(len(steps)), (steps, spans)), (self.horizon, len(self.spans)))


def total_table(
    panel: Panel, distribution: Distribution, history: History, task: Task, actuals: Floats | None = None
) -> tuple[pd.DataFrame, int]:
    """A row for each level, member and span; and how many elapsed values were missing, and so estimated.

    ``history`` has every series, also those no longer forecast, back to the start of any calendar span under way.
    A backtest gives the [series, steps] ``actuals``, and gets their totals too.
    """
    times, ahead = times_after(panel.calendar, panel.now, task.horizon)
    levels = _levels(panel, history, task, times)
    past = _Past(panel, history, levels[0].active, distribution.mean, gaps_are_zero(task))

    # A series that is ahead of the others has actuals for the first of these times.
    steps = ahead - (panel.origins - panel.origins.min())[:, None]

    def cells(values: Floats) -> Floats:
        return np.where(steps >= 0, np.take_along_axis(values, steps.clip(0), axis=1), 0.0)

    def deviation(score: float) -> Floats:
        return cells(distribution.at_scores(np.full((1, 1, 1), score))[..., 0] - distribution.mean)

    observed, estimated = past.read(panel.now + 1 + ahead, steps < 0)
    mean = cells(distribution.mean) + estimated
    centre = sum(weight * deviation(score) for score, weight in zip(_SCORES, _WEIGHTS, strict=True))
    spread = np.sqrt(sum(w * (deviation(score) - centre) ** 2 for score, w in zip(_SCORES, _WEIGHTS, strict=True)))
    correlations = mean_correlations(panel, ahead, spread, [level.add for level in levels])
    columns = quantile_columns(task.quantiles)
    scores = normal_scores(list(columns.values()))
    in_step: list[list[Floats]] = [[] for _ in levels]
    for each in map(deviation, scores):
        for sums, level in zip(in_step, levels, strict=True):
            sums.append(level.add(each))
    room = [cells(bound[:, None] - distribution.mean) for bound in distribution.bounds.T]

    elapsed = {span.elapsed: past.sums(span.elapsed) for span in levels[0].spans}
    tables = []
    for level, correlation, sums in zip(levels, correlations, in_step, strict=True):
        so_far, gaps = (
            np.column_stack(
                [np.bincount(level.codes, elapsed[span.elapsed][part], len(level.members)) for span in level.spans]
            )
            for part in (0, 1)
        )
        so_far += level.add(observed)
        forecast = so_far + gaps + level.add(mean)
        offsets = _offsets(np.array(sums), scores, level.add(spread), level.add(spread**2), correlation)
        quantiles = forecast + offsets.clip(level.add(room[0]), level.add(room[1]))
        values = {"forecast": forecast, **dict(zip(columns, quantiles, strict=True)), "so_far": so_far}
        if actuals is not None:
            values["actual"] = so_far + gaps + level.add(cells(actuals) + estimated)
        tables.append(_rows(level, values))
    table = pd.concat(tables, ignore_index=True)
    return table, max(each[2] for each in elapsed.values())


def _offsets(in_step: Floats, scores: Floats, spreads: Floats, variances: Floats, correlation: Floats) -> Floats:
    """How far each quantile of a total lies from its mean. ``in_step`` is that for errors which all move as one.

    Errors that partly cancel narrow the total by some ratio. Its skew falls by the same ratio, both for independent
    errors and for those with a common factor, so the shape moves that far towards the normal.
    """
    variance = variances + correlation * (spreads**2 - variances)
    ratio = (np.sqrt(variance) / np.where(spreads > 0, spreads, np.inf)).clip(0, 1)
    return ratio * (ratio * in_step + (1 - ratio) * spreads * scores[:, None, None])


def _levels(panel: Panel, history: History, task: Task, times: pd.DatetimeIndex) -> list[Level]:
    totals, calendar, ids = task.totals or Totals(), panel.calendar, np.array(history.ids, object)
    is_window = history.older is not None and history.older.any()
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


@dataclass(frozen=True)
class _Past:
    """What has happened already in the spans. The panel will not do: it lacks values that are not learnt from."""

    panel: Panel
    history: History
    active: Ints
    forecasts: Floats  # [active series, steps]
    zeros: bool  # a gap means zero

    def sums(self, periods: range) -> tuple[Floats, Floats, int]:
        """Each series' actuals in these periods, the estimates for its gaps there, and how many gaps there are."""
        calendar, gaps = self.panel.calendar, np.zeros(len(self.history.ids))
        if not periods:
            return gaps, gaps, 0
        held = calendar.periods(self.history.instants(calendar))
        actuals = np.nansum(self.history.values["value"][:, (held >= periods.start) & (held < periods.stop)], axis=1)
        _, estimates = self.read(np.array(periods), np.ones((self.panel.size, len(periods)), bool))
        gaps[self.active] = estimates.sum(axis=1)
        return actuals, gaps, int(np.count_nonzero(estimates))

    def read(self, periods: Ints, wanted: np.ndarray) -> tuple[Floats, Floats]:
        """[active series, periods] actuals, and estimates where there are none. Both are zero where not ``wanted``.

        A gap would understate a total, so the forecast for the same place in the season stands in for it.
        """
        if not wanted.any():
            return np.zeros(wanted.shape), np.zeros(wanted.shape)
        panel, start = self.panel, int(periods.min())
        values = self.history.on_grid("value", panel.calendar, self.active, start, int(periods.max()) + 1)
        values = values[:, periods - start]
        first, last = self._lives
        missing = wanted & np.isnan(values) & is_open(panel.calendar, periods) & (periods > first[:, None])
        if self.zeros:  # only a late series lacks values
            missing &= np.isnan(panel.y[np.arange(panel.size), panel.origins])[:, None] & (periods > last[:, None])
        season = panel.calendar.short_season
        steps = (periods - (panel.start + panel.origins + 1)[:, None]) % season
        estimates = np.take_along_axis(self.forecasts, np.where(steps < panel.steps, steps, 0), axis=1)
        return np.where(wanted, np.nan_to_num(values), 0), np.where(missing, estimates, 0)

    @cached_property
    def _lives(self) -> tuple[Ints, Ints]:
        """The first and last periods in which each active series has a value."""
        history, calendar = self.history, self.panel.calendar
        periods, present = calendar.periods(history.instants(calendar)), ~np.isnan(history.values["value"])[self.active]
        older = np.zeros(len(present), bool) if history.older is None else history.older[self.active]
        first = np.where(older, periods[0] - 1, periods[present.argmax(axis=1)])
        return first, periods[::-1][present[:, ::-1].argmax(axis=1)]
