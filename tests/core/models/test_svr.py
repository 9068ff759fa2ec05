import numpy as np
import pytest
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

from siftcast.core.models.svr import LinearSupportVectors


@pytest.mark.parametrize(("C", "epsilon", "size"), [(1, 0.1, 1), (0.01, 0.5, 1), (10, 0, 1), (30, 10, 100)])
def test_it_finds_libsvms_solution(C, epsilon, size):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 6)).cumsum(axis=1)
    y = size * (7 + x[:, 0] - x[:, 3] + random.standard_t(2, size=300))
    ours, theirs = (
        m.fit(x, y) for m in (LinearSupportVectors(C=C, epsilon=epsilon), SVR(kernel="linear", C=C, epsilon=epsilon))
    )

    def cost(model):
        return (model.coef_**2).sum() / 2 + C * np.maximum(np.abs(y - model.predict(x)) - epsilon, 0).sum()

    assert cost(ours) == pytest.approx(cost(theirs), rel=1e-3)
    assert ours.predict(x) == pytest.approx(theirs.predict(x), abs=0.05 * y.std())


def test_it_is_a_scikit_learn_estimator():
    check_estimator(LinearSupportVectors(), on_skip=None)
