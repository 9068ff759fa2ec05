"""eli5, called as its own documentation shows, is the reference for every way of scoring importance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from siftcast.core.models.estimators import regressor
from siftcast.core.selection.copies import Copies
from siftcast.core.selection.importance import eli5_permutation, permutation_importance
from siftcast.core.selection.trainers import General, Line, Neighbours, trainer
from siftcast.core.spec.modelling import Model


def rows(count, columns=6, seed=0):
    """Column 2 is a near copy of column 0, and those from 3 on are noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, columns))
    x[:, 2] = -x[:, 0] + 0.2 * x[:, 2]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    return x, 3 + 2 * x[:, 0] - x[:, 1] + 0.3 * random.normal(size=count)


def by_eli5(predict, x, y, repeats=3):
    _, rises = eli5_permutation().get_score_importances(
        lambda x, y: -np.mean((predict(x) - y) ** 2), x, y, n_iter=repeats, random_state=0
    )
    return np.mean(rises, axis=0)


def both_ways(estimator, x, y, repeats, grouped):
    """Importances of the last 100 rows by the short way, and by eli5 on the library's own fit."""
    copies = Copies.among(np.corrcoef(x.T) if grouped else np.eye(x.shape[1]), -np.arange(x.shape[1]))
    fitted = trainer(estimator, x[:-100], y[:-100])(np.ones(x.shape[1], bool))
    library = estimator.fit(x[:-100], y[:-100])
    x, y = x[-100:], y[-100:]
    assert fitted.predict(x) == pytest.approx(library.predict(x), abs=1e-6)
    reference = by_eli5(lambda parts: library.predict(copies.join(parts)), copies.split(x), y, repeats)
    return fitted, fitted.importance(x, y, copies), reference


with_and_without_copies = pytest.mark.parametrize("grouped", [True, False])


def test_single_columns_score_as_in_eli5():
    x, y = rows(100)
    predict = LinearRegression().fit(x, y).predict
    assert permutation_importance(predict, x, y) == pytest.approx(by_eli5(predict, x, y))


def test_a_group_is_shuffled_together():
    x = np.random.default_rng(0).normal(size=(500, 3))
    x[:, 2] = x[:, 0]
    rises = permutation_importance(lambda x: x[:, 0] - x[:, 2] + x[:, 1], x, x[:, 1], groups=[[0, 2], [0], [0, 1, 2]])
    assert rises == pytest.approx([0, 2, 2], abs=0.25)


def test_weights_and_unknown_targets_leave_rows_out():
    x = np.r_[np.zeros(50), np.full(50, 4.0)][:, None]
    y = np.c_[x, np.full(100, np.nan)]
    first_half = (np.arange(100) < 50) * 1.0
    rise = permutation_importance(lambda x: np.c_[x, x], x, y, weights=first_half, power=1, repeats=50)
    assert rise == pytest.approx([2], rel=0.05)


@with_and_without_copies
@pytest.mark.parametrize("estimator", [LinearRegression(), *(regressor(Model(name=n)) for n in ("linear", "svr"))])
def test_the_closed_form_is_the_mean_of_eli5s_shuffles(estimator, grouped):
    fitted, fast, reference = both_ways(estimator, *rows(300), 200, grouped)
    assert isinstance(fitted, Line)
    assert fast == pytest.approx(reference, rel=0.03, abs=5e-4)


@with_and_without_copies
def test_neighbours_among_few_columns_equal_eli5(grouped):
    fitted, fast, reference = both_ways(KNeighborsRegressor(5), *rows(400, columns=4), 3, grouped)
    assert isinstance(fitted, Neighbours)
    assert fast == pytest.approx(reference, abs=1e-6)


def test_neighbours_on_a_shortlist_stay_close_to_eli5():
    _, fast, reference = both_ways(KNeighborsRegressor(10), *rows(1500, columns=40), 3, False)
    assert list(np.argsort(-fast)[:3]) == list(np.argsort(-reference)[:3])
    assert fast == pytest.approx(reference, rel=0.2, abs=0.02)


@with_and_without_copies
def test_trees_skip_only_the_columns_that_they_do_not_use(grouped):
    trees = regressor(Model(name="boosted_trees", settings={"n_estimators": 15, "max_depth": 2}))
    fitted, fast, reference = both_ways(trees, *rows(400), 20, grouped)
    assert not fitted.used.all()
    assert list(fast == 0) == list(reference == 0)
    assert fast == pytest.approx(reference, rel=0.15, abs=0.05)


@pytest.mark.parametrize(
    "estimator", [KNeighborsRegressor(weights="distance"), KNeighborsRegressor(p=1), LinearRegression(positive=True)]
)
def test_settings_with_no_short_way_go_through_eli5(estimator):
    fitted, general, reference = both_ways(estimator, *rows(200), 3, True)
    assert isinstance(fitted, General)
    assert general == pytest.approx(reference)


def test_copies_follow_the_column_with_priority_and_do_not_chain():
    chain = np.array([[1, -0.96, 0.9], [-0.96, 1, -0.96], [0.9, -0.96, 1]])
    assert list(Copies.among(chain, np.array([3, 2, 1])).leader) == [0, 0, 2]
    assert list(Copies.among(chain, np.array([2, 3, 1])).leader) == [1, 1, 1]


@given(st.integers(0, 1000))
def test_parts_hold_all_that_the_columns_do(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(50, 3))[:, random.integers(3, size=8)] + 0.2 * random.normal(size=(50, 8))
    copies, weights = Copies.among(np.corrcoef(x.T), random.random(8)), random.normal(size=8)
    assert copies.join(copies.split(x)) == pytest.approx(x)
    assert copies.split(x) @ copies.on_parts(weights) == pytest.approx(x @ weights)
