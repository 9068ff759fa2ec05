"""Permutation importance of any model, through eli5."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

import numpy as np

from siftcast.core.arrays import Floats, Ints, as_array

Predict = Callable[[Floats], Floats]

REPEATS = 3


@cache
def eli5_permutation() -> ModuleType:
    """``eli5.permutation_importance``, without the rest of eli5, which does not import beside scikit-learn 1.10."""
    package = find_spec("eli5")
    spec = package and PathFinder.find_spec("eli5.permutation_importance", package.submodule_search_locations)
    assert spec and spec.loader, "eli5 is a declared dependency"
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def permutation_importance(
    predict: Predict,
    x: Floats,
    y: Floats,
    *,
    groups: Sequence[Sequence[int]] | None = None,
    weights: Floats | None = None,
    power: int = 2,
    repeats: int = REPEATS,
    seed: int = 0,
) -> Floats:
    """How much the mean of ``|error| ** power`` rises when a group of columns is shuffled; one figure a group.

    ``x`` is [rows, columns]. ``y`` and the predictions are [rows] or [rows, steps], and an unknown ``y`` is not
    scored. Without ``groups``, each column is a group.
    """
    columns = list(np.arange(x.shape[1])[:, None]) if groups is None else [np.array(g, dtype=int) for g in groups]
    known = np.isfinite(y)
    share = known.T * (1.0 if weights is None else weights)
    share = (share / share.sum()).T[known]
    # eli5 leaves a list of columns unshuffled, so it is given a column of row numbers for each group instead.
    unshuffled = np.tile(np.arange(len(x))[:, None], len(columns))

    def score(rows: Ints, target: Floats) -> float:
        shuffled = x.copy()
        for group in np.flatnonzero((rows != unshuffled).any(axis=0)):
            shuffled[:, columns[group]] = x[np.ix_(rows[:, group], columns[group])]
        return -float(share @ np.abs(predict(shuffled) - target)[known] ** power)

    _, rises = eli5_permutation().get_score_importances(score, unshuffled, y, n_iter=repeats, random_state=seed)
    return as_array(np.mean(rises, axis=0))
