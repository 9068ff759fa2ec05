"""Backward elimination by permutation importance: fit, score, drop, repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from siftcast.core.arrays import Floats, Mask
from siftcast.core.models.estimators import Regressor
from siftcast.core.selection.copies import Copies
from siftcast.core.selection.importance import Predict
from siftcast.core.selection.lasso import lasso_subsets
from siftcast.core.selection.subsets import choose, sample
from siftcast.core.selection.trainers import Trained, trainer

HELD_OUT = 0.25  # of the training rows, on which importance is scored
MOST_SHUFFLED_ROWS = 500
SCREENING_PENALTIES = 8  # the lasso only gives the elimination its start


def held_out(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The rows to fit, and a sample of the last ones to tune and to score importance on."""
    cut = int(len(y) * (1 - HELD_OUT))
    held = cut + sample(len(y) - cut, MOST_SHUFFLED_ROWS)
    return x[:cut], y[:cut], x[held], y[held]


def eliminate(
    estimator: Regressor, x: Floats, y: Floats, *, floor: int, step: float, forced: Mask, start: Mask | None = None
) -> tuple[Mask, Floats]:
    """Drop the weakest columns, ``step`` at a time (a count, or below 1 a share), until ``floor`` are left.

    Returns the subsets [tried, columns], and each column's importance in each, as a share of the squared error.
    ``x`` holds standard scores. The caller must choose a subset on other rows: those that ranked the columns would
    favour the noise that suits them.
    """
    x_fit, y_fit, x_held, y_held = held_out(x, y)
    train = trainer(estimator, x_fit, y_fit)

    # Of a group of copies, the one that least squares leans on is the likeliest original.
    correlation = x.T @ x / len(y)
    regularised = correlation + 1e-6 * np.eye(len(correlation))
    moment = (y - y.mean()) @ x
    leaning = np.abs(np.linalg.solve(regularised, moment))
    priority = np.where(forced, np.inf, leaning)

    subsets, rises = [np.ones_like(forced) if start is None else start], []
    while True:
        live = subsets[-1]
        copies, model = Copies.among(correlation[live][:, live], priority[live]), train(live)
        importance = model.importance(x_held[:, live], y_held, copies)
        rises.append(np.zeros(len(live)))
        misses = model.predict(x_held[:, live]) - y_held
        rises[-1][live] = importance / (np.mean(misses**2) + 1e-12)
        if (spare := int(live.sum()) - max(floor, int(forced.sum()))) <= 0:
            return np.array(subsets), np.array(rises)
        # A leader outlasts its followers, so one step cannot take a whole group.
        held_back = forced[live].copy()
        held_back[copies.leader[copies.slope != 0]] = True
        weakest = np.flatnonzero(~held_back)[np.argsort(importance[~held_back], kind="stable")]
        count = min(int(step) if step >= 1 else ceil(step * live.sum()), spare)
        subsets.append(live.copy())
        subsets[-1][np.flatnonzero(live)[weakest[:count]]] = False


def predictors(estimator: Regressor, subsets: Mask, x: Floats, y: Floats) -> list[Predict]:
    """The estimator refitted on each subset, as functions of rows that have every column."""
    return _on_subsets(trainer(estimator, x, y), subsets)


def _on_subsets(train: Callable[[Mask], Trained], subsets: Mask) -> list[Predict]:
    def on(subset: Mask) -> Predict:
        model = train(subset)
        return lambda rows: model.predict(rows[:, subset])

    return [on(subset) for subset in subsets]


@dataclass(frozen=True)
class Reduction:
    subsets: Mask  # [tried, columns], the full set first
    losses: Floats  # [tried, validation rows]; squared errors
    kept: Mask
    importance: Floats  # [columns], among those kept


def reduce_columns(
    estimator: Regressor,
    x: Floats,
    y: Floats,
    cut: int,
    *,
    lasso: bool = False,
    floor: int = 1,
    step: float = 0.1,
    forced: Mask | None = None,
) -> Reduction:
    """The lasso if asked, then elimination, on the rows before ``cut``. Later rows choose, the full set included."""
    forced = np.zeros(x.shape[1], bool) if forced is None else forced
    train, everything = trainer(estimator, x[:cut], y[:cut]), np.ones((1, x.shape[1]), bool)

    def losses(subsets: Mask) -> Floats:
        return np.array([(predict(x[cut:]) - y[cut:]) ** 2 for predict in _on_subsets(train, subsets)])

    start = everything[0]
    if lasso and len(path := lasso_subsets(x[:cut], y[:cut], forced, SCREENING_PENALTIES)[0][1:]):
        start = path[losses(path).mean(axis=1).argmin()]
    subsets, rises = eliminate(estimator, x[:cut], y[:cut], floor=floor, step=step, forced=forced, start=start)
    if not start.all():
        subsets, rises = np.vstack([everything, subsets]), np.vstack([rises[:1], rises])
    scored = losses(subsets)
    chosen = choose(subsets, scored)
    return Reduction(subsets, scored, subsets[chosen], rises[chosen])
