import numpy as np
import pytest

from siftcast.core.errors import UsageError
from siftcast.core.models.estimators import fit, regressor
from siftcast.core.spec.modelling import Model

X = np.random.default_rng(0).normal(size=(200, 3))
Y = 2 * X[:, 0] + 5


@pytest.mark.parametrize(
    "name", ["linear", "tree", "knn", "svr", "boosted_trees", "sklearn.ensemble.ExtraTreesRegressor"]
)
def test_each_model_learns_quietly_and_repeats_itself(name, capfd):
    first, second = (fit(regressor(Model(name=name)), X, Y, np.ones(200)).predict(X + 0.01) for _ in range(2))
    assert np.abs(first - Y).mean() < Y.std() / 4
    assert (first == second).all()
    assert capfd.readouterr() == ("", "")


def test_settings_override_the_defaults():
    tree = regressor(Model(name="tree", settings={"max_depth": 2, "random_state": 42}))
    assert (tree.max_depth, tree.random_state) == (2, 42)


def test_weights_reach_the_fit():
    y = np.where(np.arange(200) < 100, 0.0, 10.0)
    assert fit(regressor(Model(name="linear")), X, y, y).predict(X) == pytest.approx(10)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("tree", {"max_dept": 3}, "did you mean 'max_depth'"),
        ("knn", {"n_neighbors": 0}, "n_neighbors"),
        ("svr", {"C": "high"}, "'C' parameter"),
        ("sklearn.tree.DecisionTreeClassifier", {}, "not a scikit-learn regressor"),
        ("collections.OrderedDict", {}, "not a scikit-learn regressor"),
        ("math.sqrt", {}, "not a scikit-learn regressor"),
        ("json.__main__.Model", {}, "not a scikit-learn regressor"),
        (".Ridge", {}, "not a scikit-learn regressor"),
        ("not_installed.Model", {}, "cannot import 'not_installed'"),
        ("sklearn.ensemble.VotingRegressor", {}, "stands alone"),
    ],
)
def test_a_wrong_model_is_refused(name, settings, message):
    with pytest.raises(UsageError, match=message):
        regressor(Model(name=name, settings=settings))


@pytest.mark.parametrize(("name", "settings"), [("boosted_trees", {"num_leaves": 1}), ("knn", {"n_neighbors": 500})])
def test_a_setting_that_fails_only_on_data_is_a_usage_error(name, settings):
    with pytest.raises(UsageError, match="check its settings"):
        fit(regressor(Model(name=name, settings=settings)), X, Y)
