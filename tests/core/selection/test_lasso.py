import numpy as np
import pytest
from sklearn.linear_model import Lasso

from benchmarks.planted import by_lasso as kept
from benchmarks.planted import planted, recovery
from siftcast.core.selection.lasso import lasso_subsets


def test_true_variables_stay_and_noise_goes():
    found, dropped, whole = recovery(np.array([kept(*planted(seed)) for seed in range(20)]))
    assert found >= 0.9
    assert dropped >= 0.9
    assert whole <= 0.1


def test_each_subset_is_the_lassos_at_its_penalty():
    x, y = planted(0)
    x, y = ((a - a.mean(axis=0)) / a.std(axis=0) for a in (x[:, [0, 1, 2, 3, 4, *range(40, 60)]], y))
    subsets, penalties = lasso_subsets(x, y, np.zeros(25, bool))
    assert subsets[0].all()
    assert len(subsets) > 8
    for subset, alpha in zip(subsets[1:], penalties[1:], strict=True):
        assert list(subset) == list(Lasso(alpha, tol=1e-8).fit(x, y).coef_ != 0)


def test_units_do_not_matter():
    x, y = planted(1)
    assert list(kept(x * np.geomspace(1e-6, 1e9, 100) + 5, 1e6 * y - 3)) == list(kept(x, y))


def test_a_forced_column_stays_and_stands_in_for_its_copies():
    found = kept(*planted(2), forced=np.isin(np.arange(100), [5, 70]))
    assert list(found[[0, 5, 6, 70]]) == [False, True, False, True]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_gaps_constants_and_more_columns_than_rows():
    x = np.random.default_rng(0).normal(size=(60, 200))
    y = 3 * x[:, 7]
    x[:, 0], x[:, 1], x[::3, 2] = 4, np.nan, np.nan
    assert list(np.flatnonzero(kept(x, y))) == [7]
    assert kept(x, np.ones(60)).any()
