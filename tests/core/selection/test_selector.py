import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.planted import planted, recovery
from siftcast.core.selection.selector import BackwardElimination
from siftcast.core.selection.subsets import choose


def test_it_is_a_scikit_learn_selector():
    check_estimator(BackwardElimination(), on_skip=None)


@pytest.mark.parametrize(
    ("estimator", "step", "seeds"),
    [("linear", 0.1, 20), ("linear", 1, 20), ("svr", 0.1, 20), ("knn", 0.1, 8), ("gbt", 0.1, 4)],
)
def test_true_variables_stay_and_noise_goes(estimator, step, seeds):
    selector = BackwardElimination(estimator, step=step)
    found, dropped, whole = recovery(np.array([selector.fit(*planted(seed)).support_ for seed in range(seeds)]))
    assert found >= 0.9
    assert dropped >= 0.9
    assert whole <= 0.1


@pytest.mark.parametrize("estimator", ["linear", "knn", "gbt", "svr", "tree"])
@pytest.mark.parametrize("blur", [0, 0.01])
def test_some_but_not_all_of_many_copies_stay(estimator, blur):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 12))
    x[:, :8] = x[:, :1] + blur * x[:, :8]
    y = x[:, 0] + x[:, 8] + 0.3 * random.normal(size=400)
    kept = BackwardElimination(estimator, step=0.5).fit(x, y).support_
    assert 1 <= kept[:8].sum() < 8
    assert kept[8]


def test_near_copies_both_stay_when_their_difference_is_the_signal():
    x = np.random.default_rng(0).normal(size=(400, 10))
    y = x[:, 1].copy()
    x[:, 1] = x[:, 0] + 0.1 * y
    assert list(BackwardElimination().fit(x, y).get_support(indices=True)) == [0, 1]


def test_any_regressor_finds_what_a_line_cannot():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 6)), columns=list("abcdef"))
    forest = ExtraTreesRegressor(10)
    first, second = (BackwardElimination(forest, keep=["f"]).fit(x, x.a**2 + x.c.abs()) for _ in range(2))
    assert list(x.columns[first.subsets_[-3]]) == ["a", "c", "f"]
    assert {"a", "c", "f"} <= set(first.get_feature_names_out())
    assert list(first.errors_) == list(second.errors_)
    assert forest.random_state is None


def test_the_full_set_wins_when_every_column_matters():
    x = np.random.default_rng(0).normal(size=(300, 8))
    assert BackwardElimination().fit(x, x.sum(axis=1)).support_.all()


@given(st.integers(1, 25), st.sampled_from([0.1, 0.9, 1, 4, 100]), st.sets(st.integers(0, 19), max_size=5))
def test_subsets_shrink_to_the_floor_and_hold_what_is_forced(floor, step, keep):
    x, y = planted(0, rows=80)
    subsets = BackwardElimination(keep_at_least=floor, step=step, keep=list(keep)).fit(x[:, :20], y).subsets_
    assert subsets[0].all()
    assert subsets[:, list(keep)].all()
    assert (subsets[1:] <= subsets[:-1]).all()
    assert subsets[-1].sum() == min(max(floor, len(keep)), 20)
    assert step != 1 or (np.diff(subsets.sum(axis=1)) == -1).all()


def test_sqrt_is_of_the_rows():
    assert BackwardElimination(keep_at_least="sqrt").fit(*planted(0)).subsets_[-1].sum() == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "forest"}, "no estimator 'forest'"),
        ({"estimator": {}}, "not a scikit-learn regressor"),
        ({"step": 1.5}, "whole number of variables"),
        ({"keep_at_least": 0}, "or sqrt"),
        ({"keep": ["price"]}, "neither a column's name"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        BackwardElimination(**options).fit(*planted(0))


def test_a_smaller_subset_wins_a_tie_but_not_by_being_erratic():
    subsets = np.tri(3, dtype=bool)[::-1]
    steady = np.ones(100)
    assert choose(subsets, np.array([steady, steady + np.tile([0.21, -0.19], 50), steady * 2])) == 1
    assert choose(subsets, np.array([steady, steady * 2, np.r_[np.full(99, 0.5), 500]])) == 0
