"""The hand-written numerics against independent references."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_pinball_loss
from statsmodels.tsa.holtwinters import Holt, SimpleExpSmoothing
from statsmodels.tsa.seasonal import seasonal_decompose

from siftcast.core.data.distribution import KNOTS
from siftcast.core.data.distribution import QUANTILE_LEVELS as LEVELS
from siftcast.core.evaluate.metrics import pinball
from siftcast.core.models import layers, smoothing
from siftcast.core.models.ridge import solve


@pytest.mark.parametrize("trend", smoothing.TRENDS)
@pytest.mark.parametrize("alpha", smoothing.ALPHAS)
def test_each_kind_of_smoothing_is_the_librarys(monkeypatch, alpha, trend):
    """The library has no drift, so it is given the series less that share of its slope. The start is long forgotten."""
    monkeypatch.setattr(smoothing, "ALPHAS", (alpha,))
    monkeypatch.setattr(smoothing, "TRENDS", (trend,))
    beta, damping, share = trend
    y, time = np.random.default_rng(0).normal(size=900).cumsum(), np.arange(903)
    line = share * np.polyfit(time[:900], y, 1)[0] * time
    start = {"initialization_method": "known", "initial_level": y[0]}
    if beta:
        library = Holt(y - line[:900], damped_trend=True, initial_trend=0, **start)
        fitted = library.fit(smoothing_level=alpha, smoothing_trend=beta, damping_trend=damping, optimized=False)
    else:
        fitted = SimpleExpSmoothing(y - line[:900], **start).fit(smoothing_level=alpha, optimized=False)
    ours = smoothing.smooth(y[None].astype("f"), np.ones((1, 900), "f"), 3)[0]
    np.testing.assert_allclose(ours, fitted.forecast(3) + line[900:], atol=1e-3)


def test_seasonal_indices_are_those_of_a_classical_decomposition():
    rng = np.random.default_rng(0)
    y = 0.1 * np.arange(100) + rng.normal(0, 3, 12)[np.arange(100) % 12] + rng.normal(0, 0.05, 100)
    expected = seasonal_decompose(y, period=12).seasonal[-12:]
    np.testing.assert_allclose(smoothing.seasonal_indices(y[None], 12)[0], expected, atol=0.05)


def test_noise_gets_almost_no_season():
    noise = np.random.default_rng(0).normal(size=(200, 60))
    assert smoothing.seasonal_indices(noise, 12).std() < 0.15


def test_ridge_is_the_librarys():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 5)), rng.normal(size=50)
    np.testing.assert_allclose(solve(x.T @ x, x.T @ y, 2), Ridge(2, fit_intercept=False).fit(x, y).coef_, atol=1e-5)


def test_pinball_is_the_librarys():
    rng = np.random.default_rng(0)
    actual, quantiles = rng.normal(size=30), rng.normal(size=(30, len(LEVELS)))
    expected = np.mean([mean_pinball_loss(actual, q, alpha=a) for q, a in zip(quantiles.T, LEVELS, strict=True)])
    assert pinball(actual, quantiles).mean() == pytest.approx(2 * expected)


def test_the_networks_gradient_is_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    batch = layers.Batch(rng.normal(size=(5, 3)), rng.normal(size=(15, 4)), np.array([2, 0, 2]))
    examples = layers.Examples(batch, rng.normal(size=(5, 3)), rng.random((5, 3)))
    w = {name: rng.normal(0, 0.2, shape) for name, shape in layers.layer_shapes(batch, 3).items()}

    def loss(w):
        error = examples.y[..., None] - layers.forward(w, batch)[0]
        each = (error * (np.array(KNOTS) - (error < 0))).sum(axis=-1)
        return (each * examples.weights).sum()

    gradient = {name: np.empty_like(values) for name, values in w.items()}
    layers.backward(w, examples, gradient)
    for name, values in w.items():
        nudge = rng.normal(0, 1e-7, values.shape)
        slope = (loss(w | {name: values + nudge}) - loss(w | {name: values - nudge})) / 2
        assert (gradient[name] * nudge).sum() == pytest.approx(slope, rel=1e-3), name
