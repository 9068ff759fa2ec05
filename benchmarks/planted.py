"""Made-up data whose true variables are known: 5 among 100, some with near copies."""

import numpy as np

from siftcast.core.arrays import Floats, Mask
from siftcast.core.models.estimators import regressor
from siftcast.core.selection.elimination import predictors
from siftcast.core.selection.lasso import lasso_subsets
from siftcast.core.selection.scaling import Scaling
from siftcast.core.selection.subsets import choose
from siftcast.core.spec.modelling import Model

TRUE_WITH_COPIES = ([0, 5, 6], [1, 7], [2, 8, 9], [3], [4])
FIRST_NOISE = 10


def planted(seed: int, rows: int = 600) -> tuple[Floats, Floats]:
    """The true columns explain three quarters of the target's variance. Two noise columns have copies too."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 100))
    y = x[:, :5] @ [1, -1, 0.8, 0.6, -0.5] + random.normal(size=rows)
    x[:, [5, 6, 7, 8, 9, 30, 31]] = x[:, [0, 0, 1, 2, 2, 20, 21]] + 0.1 * random.normal(size=(rows, 7))
    return x, y


def recovery(kept: Mask) -> tuple[float, float, float]:
    """From [seeds, columns], the shares of true variables kept, of noise dropped, and of copy groups kept whole."""
    found = np.mean([kept[:, group].any(axis=1) for group in TRUE_WITH_COPIES])
    whole = np.mean([kept[:, group].all(axis=1) for group in TRUE_WITH_COPIES if len(group) > 1])
    return float(found), float(1 - kept[:, FIRST_NOISE:].mean()), float(whole)


def by_lasso(x: np.ndarray, y: np.ndarray, forced: np.ndarray | None = None) -> np.ndarray:
    """The subset on the lasso's path that the last quarter of the rows chooses."""
    cut = len(y) * 3 // 4
    x = Scaling.of(x[:cut]).apply(x)
    subsets = lasso_subsets(x[:cut], y[:cut], np.zeros(x.shape[1], bool) if forced is None else forced)[0]
    fits = predictors(regressor(Model(name="linear")), subsets, x[:cut], y[:cut])
    return subsets[choose(subsets, np.array([(predict(x[cut:]) - y[cut:]) ** 2 for predict in fits]))]
