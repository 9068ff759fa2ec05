"""The subsets that the lasso keeps as its penalty grows."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from siftcast.core.arrays import Floats, Mask
from siftcast.core.selection.copies import NEAR
from siftcast.core.selection.scaling import Scaling

_WEAKEST = 1e-3  # of the penalty that keeps nothing
_RIDGE = 1e-6  # lets exact copies be solved for
_CLEAR_T = 3.0


def lasso_subsets(x: Floats, y: Floats, forced: Mask, count: int = 30) -> tuple[Mask, list[float]]:
    """The full set and then the distinct subsets along the lasso's path, with their penalties.

    ``x`` holds standard scores. ``forced`` columns pay no penalty.
    """
    gram, moment = x.T @ x / len(y), Scaling.of(y).apply(y) @ x / len(y)
    subsets, penalties = [np.ones_like(forced)], [0.0]
    for penalty, lasso in reversed(list(zip(*_path(gram, moment, forced, count), strict=True))):
        subset = _without_spare_copies(gram, moment, (lasso != 0) | forced, forced, len(y))
        if subset.any() and (subset != subsets[-1]).any():
            subsets.append(subset)
            penalties.append(float(penalty))
    return np.array(subsets), penalties


def _path(gram: Floats, moment: Floats, forced: Mask, count: int) -> tuple[Floats, Floats]:
    """Penalties, strongest first, and the coefficients [penalties, columns] at each."""
    # What the forced columns explain is taken out of the others and of the target.
    forced_gram = gram[np.ix_(forced, forced)] + _RIDGE * np.eye(forced.sum())
    forced_rows = np.c_[gram, moment][forced]
    held = np.linalg.solve(forced_gram, forced_rows)
    rest = (np.c_[gram, moment] - gram[:, forced] @ held) * ~forced[:, None]
    rest_gram, rest_moment = np.ascontiguousarray(rest[:, :-1] * ~forced), rest[:, -1].copy()
    penalties = max(np.abs(rest_moment).max(), 1e-12) * np.geomspace(_WEAKEST, 1, count, endpoint=False)[::-1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a rough fit still names a subset, which is then scored
        # Given the products, scikit-learn needs only the target's norm and the number of rows: one of each will do.
        one_row = np.zeros((1, len(gram)), order="F")
        path = lasso_path(
            one_row, np.ones(1), alphas=penalties, precompute=rest_gram, Xy=rest_moment, max_iter=300, check_input=False
        )[1].T.copy()
    path[:, forced] = held[:, -1] - path @ held[:, :-1].T
    return penalties, path


def _without_spare_copies(gram: Floats, moment: Floats, subset: Mask, forced: Mask, rows: int) -> Mask:
    """The subset less each near copy that adds nothing clear to its twin."""
    columns = np.flatnonzero(subset)
    own = gram[np.ix_(columns, columns)]
    alike = (np.abs(own) >= NEAR) & ~np.eye(len(own), dtype=bool)
    inverse, live = np.linalg.inv(own + _RIDGE * np.eye(len(own))), np.ones(len(own), bool)
    while True:
        coefficients = inverse @ moment[columns]
        rise = coefficients**2 / np.where(live, inverse.diagonal(), 1)  # in the training error, without each column
        noise = max(1 - float(coefficients @ moment[columns]), _RIDGE) / max(rows - int(live.sum()), 1)
        spare = np.flatnonzero(
            live & ~forced[columns] & (rise < max(_CLEAR_T**2 * noise, 10 * _RIDGE)) & (alike @ live)
        )
        if not len(spare):
            return np.isin(np.arange(len(subset)), columns[live])
        gone = spare[rise[spare].argmin()]
        pivot = inverse[gone] / inverse[gone, gone]
        update = np.outer(inverse[gone], pivot)
        inverse, live[gone] = inverse - update, False
