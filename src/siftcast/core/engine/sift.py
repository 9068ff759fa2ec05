"""The variable reduction of every search, on history before the windows that compare models.

A variable goes when both the lasso and permutation importance find nothing in it, and the rest then do as well
without it. Validation rows are blocks of time from the whole history, so that every season has its say.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.engine.backtest import SHORTEST_REGIME
from siftcast.core.engine.features import STEP, Rows
from siftcast.core.engine.members import FEWEST_ORIGINS
from siftcast.core.engine.models import trees
from siftcast.core.engine.models.ridge import LIMIT, Inputs, solve, with_intercept
from siftcast.core.engine.recipe import Candidate, Variable
from siftcast.core.engine.regressors import BEND
from siftcast.core.engine.significance import significant
from siftcast.core.engine.training import Training, error_weights
from siftcast.core.engine.windows import known_mean, surprise

ROWS = 12_000
SCORED_ROWS = 2_000
SLIGHT = 0.002  # a rise in the error, as a share of it, that is too small to be worth a variable


@dataclass(frozen=True)
class Verdicts:
    importance: dict[Variable, float]  # the rise in the error, as a share of it, when the variable is shuffled
    dropped: set[Variable]


def sift(training: Training, forced: Sequence[str], *, reduce: bool = True) -> list[Candidate]:
    """Every variable with its importance. Without ``reduce`` they are only scored."""
    parts = [_sift_table(training), _sift_lags(training)] if training.moving_origins >= FEWEST_ORIGINS else []
    importance = {variable: value for part in parts for variable, value in part.importance.items()}
    dropped = {variable for part in parts for variable in part.dropped} if reduce else set()
    sources = {v.source for v in training.variables if v not in dropped}
    dropped = {v for v in dropped if BEND + v.source not in sources}  # a bend alone cannot tell one side from the other
    if len(dropped) == len(training.variables):
        dropped.remove(max(training.variables, key=lambda v: importance.get(v, 0)))
    return [
        Candidate(variable=v, kept=v not in dropped or v.name in forced, importance=importance.get(v, 0))
        for v in training.variables
    ]


def _regime_start(training: Training) -> int:
    """The column from which history decides the variables."""
    panel = training.stats.panel
    start = 0 if training.since is None else max(training.since - panel.start, 0)
    return start if panel.width - start >= SHORTEST_REGIME else 0


def _split(training: Training, columns: Ints) -> tuple[Mask, Ints] | None:
    """Rows to fit and rows to score, by blocks of these columns. None if either would be too few to go by."""
    start, width = _regime_start(training), training.stats.panel.width
    block = max((width - max(start, int(np.quantile(columns, 0.1)))) // 24, 1)
    held = ((width - 1 - columns) // block % 4 == 0) & (columns >= start)
    if min(held.sum(), (~held).sum()) < 8:
        return None
    return ~held, np.random.default_rng(0).permutation(np.flatnonzero(held))[:SCORED_ROWS]


def _family(variable: Variable) -> Hashable:
    """Variables that stand in for each other are shuffled, kept and dropped together."""
    if variable.kind.startswith(("known", "past")):
        return variable.source
    if variable.kind == "lag":
        return ("lag", int(np.log2(variable.size) * 1.5))
    return (variable.kind, variable.size, variable.source) if variable.kind == "wave" else variable


def _families(variables: Sequence[Variable]) -> list[list[int]]:
    groups = defaultdict(list)
    for i, variable in enumerate(variables):
        groups[_family(variable)].append(i)
    return list(groups.values())


def _by_variable(
    variables: Sequence[Variable], groups: Sequence[Sequence[int]], rises: Floats
) -> dict[Variable, float]:
    """Each variable reports its family's figure. A block of lags shares it out, as blocks differ so in size."""
    return {
        variables[i]: float(rise) / (len(group) if variables[i].kind == "lag" else 1)
        for group, rise in zip(groups, rises, strict=True)
        for i in group
    }


def _sift_table(training: Training) -> Verdicts:
    """Judge what the trees read with a quick fit of them, and with the lasso."""
    from siftcast.core.reduction.importance import permutation_importance
    from siftcast.core.reduction.l1 import select_l1

    variables = [*trees.reads(training.variables), STEP]
    rows, y, weights = training.long(int(training.effort * min(ROWS, 4 * training.size + 500)))
    split = _split(training, rows.targets[:, 0])
    clear = _clear_regressors(training)
    if split is None:
        unclear = {v.source for v in variables if v.kind == "known"} - clear
        return Verdicts({}, {v for v in variables if v.kind.startswith("known") and v.source in unclear})
    fit, held = split
    x, y, groups = rows.matrix(variables), y.clip(-LIMIT, LIMIT), _families(variables[:-1])

    def probe(columns: list[int]) -> tuple[Callable[[Floats], Floats], float]:
        origins = min(int(fit.sum()), training.size)
        model = trees.boost(x[fit][:, columns], y[fit], weights[fit], [variables[i] for i in columns], origins, 2)
        return model, float(np.average(np.abs(model(x[held][:, columns]) - y[held]), weights=weights[held])) + 1e-12

    model, error = probe(list(range(len(variables))))
    rises = permutation_importance(model, x[held], y[held], groups=groups, weights=weights[held], power=1, repeats=2)
    rises = rises / error
    lasso = select_l1(x[fit], y[fit], x[held], y[held], weights=weights[fit], valid_weights=weights[held]).kept

    luck = 2 / np.sqrt(len(np.unique(rows.series[held] * rows.stats.panel.width + rows.targets[held])))
    idle: list[int] = []
    weak: list[int] = []
    for group, rise in zip(groups, rises, strict=True):
        leader = variables[group[0]]
        if leader.kind == "known":  # outside data is the likeliest to be noise, so it has to show its worth
            idle += group if leader.source not in clear and rise < luck else []
        elif leader.kind != "lag" and rise < SLIGHT and not lasso[group].any():
            weak += group
    if weak and probe([i for i in range(len(variables)) if i not in idle + weak])[1] > error * (1 + 5 * SLIGHT):
        weak = []  # the full set wins
    return Verdicts(_by_variable(variables, groups, rises), {variables[i] for i in idle + weak})


def _clear_regressors(training: Training) -> set[str]:
    """Known-ahead columns whose surprises go with the target's beyond chance. A rare holiday can pass this test."""
    stats, start = training.stats, _regime_start(training)
    names = [v.source for v in training.variables if v.kind == "known" and v.size == 0]
    if not names:
        return set()
    width = stats.panel.width

    def standard(values: Floats) -> Floats:
        moves = surprise(values[:, start:width], stats.season)
        return (moves / (np.sqrt(known_mean(moves**2))[:, None] + 1e-30)).ravel()

    y = standard(stats.panel.y)
    known = np.abs(y) > 0
    x = np.nan_to_num(np.column_stack([standard(stats.regressor(name))[known] for name in names]))
    return {name for name, clear in zip(names, significant(x, y[known]), strict=True) if clear}


def _sift_lags(training: Training) -> Verdicts:
    """Judge blocks of lags with a ridge regression for each step, and cut the window after the last that helps."""
    from siftcast.core.reduction.importance import permutation_importance

    lags = sorted((v for v in training.variables if v.kind == "lag"), key=lambda v: v.size)
    series, origins, weights = training.origins(int(6000 * training.effort), np.random.default_rng(0))
    steps = np.unique(np.linspace(1, training.steps, 12).astype(int))
    rows = Rows(training.stats, series[:, None], origins[:, None], steps[None, :])
    y, weights = rows.actual().clip(-LIMIT, LIMIT), weights * error_weights(rows)
    usable = np.flatnonzero((weights > 0) & ~np.isnan(y).all(axis=1))
    split = _split(training, origins[usable]) if lags and len(usable) else None
    if split is None:
        return Verdicts({}, set())
    fit, held = usable[split[0]], usable[split[1]]
    window = rows.at_origin(lags)
    x = with_intercept(Inputs.of(window, lags)(window))
    weighted = x[fit] * (weights[fit] / weights[fit].mean() / np.maximum(np.abs(x[fit]).mean(axis=1), 1))[:, None]
    coefficients = solve(weighted.T @ x[fit], weighted.T @ np.nan_to_num(y[fit]), x.shape[1])

    def predict(x: Floats) -> Floats:
        forecast: Floats = coefficients[0] + x @ coefficients[1:]
        return forecast

    groups = _families(lags)
    x, y, weights = x[held, 1:], y[held], weights[held]
    error = float(known_mean(np.abs(predict(x) - y), axis=(0, 1), weights=weights[:, None])) + 1e-12
    rises = permutation_importance(predict, x, y, groups=groups, weights=weights, power=1, repeats=2) / error
    helpful = [group[-1] for group, rise in zip(groups, rises, strict=True) if rise >= 2 * SLIGHT]
    return Verdicts(
        _by_variable(lags, groups, rises), set(lags[max([*helpful, trees.NEAR_LAGS - 1, 2 * rows.stats.season]) + 1 :])
    )
