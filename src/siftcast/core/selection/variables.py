"""The variable reduction of a search, on the history before its backtest.

The lasso and backward elimination run for a ridge regression at a few steps of the horizon, and then for boosted trees
on what the line has dropped. A variable stays if any of them keeps it. Validation rows are blocks of time from the
whole history, so that every season is among them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from siftcast.core.arrays import Floats, Ints
from siftcast.core.data.windows import known_mean, surprise
from siftcast.core.ensemble.recipe import Candidate
from siftcast.core.evaluate.backtest import SHORTEST_REGIME
from siftcast.core.features.clock import Step
from siftcast.core.features.regressors import Known, OfColumn
from siftcast.core.features.rows import Rows
from siftcast.core.features.target import Lag
from siftcast.core.features.variable import Variable
from siftcast.core.models.estimators import regressor
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.linear import Linear
from siftcast.core.models.registry import FEWEST_ORIGINS
from siftcast.core.models.ridge import robust_ridge, with_intercept
from siftcast.core.models.training import Training, error_weights
from siftcast.core.selection.elimination import reduce_columns
from siftcast.core.selection.scaling import Scaling
from siftcast.core.selection.significance import significant
from siftcast.core.selection.subsets import choose
from siftcast.core.spec.modelling import Model

ROWS = 6_000
TOLERANCE = 0.02  # of the squared error, which is a hundredth of the error
STEPS = 4  # of the horizon, spaced by equal ratios
FEWEST_CYCLES = 3
FEWEST_ROWS = 40
BLOCKS = 24  # of time; every fourth validates, and every fourth ranks
LIMIT = 5.0  # standard deviations at which inputs and targets are clipped
LINE = Model(name="linear", settings={"alpha": 10.0})
TREES = Model(name="boosted_trees", settings={"n_estimators": 25, "learning_rate": 0.25, "num_leaves": 12})


def select_variables(training: Training, keep: Sequence[str], *, reduce: bool = True) -> tuple[Candidate, ...]:
    """Every variable with its importance. Without ``reduce`` they are only scored."""
    variables, importance = training.variables, dict.fromkeys(training.variables, 0.0)
    clear = _clear_regressors(training)
    kept = {
        v
        for v in variables
        if v.name in keep or (isinstance(v, Known) and v.column in clear and not v.lag and not v.curved)
    }
    # Blocks of a few seasons cannot show what a season is worth, and the forecast will have one season more to go by.
    panel = training.stats.panel
    kept |= {v for v in variables if FEWEST_CYCLES * v.cycle(panel.calendar) > panel.width}
    judged = False
    if training.moving_origins >= FEWEST_ORIGINS:
        count = int(ROWS * training.effort)
        series, origins, weights = training.origins(count, np.random.default_rng(0))
        rows = Rows.ahead(training.stats, series, origins)
        weights = weights * error_weights(rows)
        steps = np.unique(np.geomspace(1, training.steps, STEPS).round().astype(int))
        for step in steps:
            found = _by_line(replace(rows, steps=np.array([[step]])), weights, variables)
            judged |= found is not None
            for variable in variables:
                if rises := [found[column] for column in variable.inputs if found and column in found]:
                    kept.add(variable)
                    importance[variable] += sum(rises) / len(steps)
        if judged:
            found = _by_trees(training, count, kept)
            kept |= set(found)
            importance |= found
    if not (judged and reduce):
        kept |= {v for v in variables if not (reduce and isinstance(v, OfColumn) and not v.at_origin)}
    elif _regime_start(training):  # most rows are of the old regime, whose regressors may have stopped mattering
        kept -= {
            v
            for v in kept
            if isinstance(v, OfColumn) and not v.at_origin and v.column not in clear and v.name not in keep
        }
    # A regressor's other forms say little without the column itself.
    kept |= {Known(v.column) for v in kept if isinstance(v, OfColumn) and not v.at_origin}
    return tuple(Candidate(variable=v, kept=v in kept, importance=importance[v]) for v in variables)


def _in_blocks(rows: Rows, usable: Floats) -> tuple[Ints, int] | None:
    """The usable rows in the order fit, rank, validate, and where the validation rows start."""
    targets, chosen = rows.targets[:, 0], np.flatnonzero(usable > 0)
    if len(chosen) < FEWEST_ROWS:
        return None
    newest = targets[chosen].max()
    block = max((newest - int(np.quantile(targets[chosen], 0.1))) // BLOCKS, 1)
    fold = np.array([3, 0, 2, 1])[(newest - targets[chosen]) // block % 4]
    cut = int((fold < 3).sum())
    return (chosen[np.argsort(fold, kind="stable")], cut) if FEWEST_ROWS / 4 <= cut < len(chosen) - 3 else None


def _standard(values: Floats) -> Floats:
    return Scaling.of(values).apply(values).clip(-LIMIT, LIMIT)


def _by_line(rows: Rows, weights: Floats, variables: Sequence[Variable]) -> dict[Variable, float] | None:
    """One step ahead, a lag counted from the target is the lag itself."""
    y, columns = rows.actual()[:, 0], [v for v in Linear.reads(variables) if rows.steps.item() > 1 or v in variables]
    split = _in_blocks(rows, weights * ~np.isnan(y))
    if split is None or not columns:
        return None
    order, cut = split
    x = rows.take(order).matrix(columns)
    relative = np.array([column.relative for column in columns])
    x = np.where(np.isnan(x) & relative, 0, x)
    # Rows far from the usual count for less, as they do in the models' own robust fits.
    size = np.abs(y[order]) + (np.abs(x[:, relative]).mean(axis=1) if relative.any() else 0)
    outlying = 2 * np.median(size) + 1e-9
    excess = np.maximum(size / outlying, 1)
    root = np.sqrt(weights[order] / excess**2)
    mean_square = np.mean(root**2)
    x = Scaling.of(x[::4], root[::4] ** 2).apply(x) * (root / np.sqrt(mean_square))[:, None]
    y = _standard(Scaling.of(y[order], root**2).apply(y[order]) * root)
    found = reduce_columns(regressor(LINE), x, y, cut, lasso=True, step=0.2)
    # Lags are many, and each slows every model, so they have to gain a little more.
    lags = np.array([isinstance(column, Lag) or column not in variables for column in columns])
    kept = found.kept & (~lags | found.subsets[choose(found.subsets, found.losses, TOLERANCE)])
    # A line can build the target from parts that a tree cannot put together, so the best single column stays too.
    best = np.abs(y @ x).argmax()
    return {columns[i]: float(found.importance[i]) for i in sorted({best, *np.flatnonzero(kept)})}


def _by_trees(training: Training, count: int, kept: set[Variable]) -> dict[Variable, float]:
    """The dropped variables that trees can use to correct the line through the kept ones."""
    dropped = [v for v in training.variables if v not in kept and not isinstance(v, Lag)]
    rows, y, weights = training.long(min(count, 4 * training.size))
    split = _in_blocks(rows, weights)
    if split is None or not dropped:
        return {}
    order, cut = split
    rows, y, weights = rows.take(order), y[order], weights[order]
    terms = with_intercept(
        _standard(rows.matrix([*Forecaster.reads([v for v in training.variables if v in kept]), Step()]))
    )
    base = terms @ robust_ridge(terms[:cut], y[:cut], weights[:cut], 10 * terms.shape[1])
    x = _standard(np.column_stack([rows.matrix([*dropped, Step()]), base]))
    forced = np.arange(x.shape[1]) >= len(dropped)
    found = reduce_columns(
        regressor(TREES).set_params(max_bin=31), x, _standard(y - base).clip(-3, 3), cut, forced=forced, step=0.5
    )
    return {dropped[i]: float(found.importance[i]) for i in np.flatnonzero(found.kept & ~forced)}


def _regime_start(training: Training) -> int:
    """The column from which history decides the regressors."""
    panel = training.stats.panel
    start = 0 if training.since is None else max(training.since - panel.start, 0)
    return start if panel.width - start >= SHORTEST_REGIME else 0


def _clear_regressors(training: Training) -> set[str]:
    """Known-ahead columns whose surprises go with the target's beyond chance, even if too rarely to be validated."""
    stats, start = training.stats, _regime_start(training)
    plain = [v for v in training.variables if isinstance(v, Known) and not v.lag]
    if not plain:
        return set()

    def standard(values: Floats) -> Floats:
        moves = surprise(values[:, start : stats.panel.width], stats.season)
        return (moves / (np.sqrt(known_mean(moves**2))[:, None] + 1e-30)).ravel()

    y = standard(stats.panel.y)
    known = np.abs(y) > 0
    plain = [v for v in plain if not v.curved]
    standardised = [standard(v.table(stats))[known] for v in plain]
    x = np.nan_to_num(np.column_stack(standardised))
    return {v.column for v, clear in zip(plain, significant(x, y[known]), strict=True) if clear}
