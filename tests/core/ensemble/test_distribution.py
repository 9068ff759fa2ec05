from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from siftcast.core.data.distribution import KNOTS, Distribution, knot_masses
from siftcast.core.ensemble import fitted
from siftcast.core.features.catalogue import catalogue
from siftcast.core.features.rows import Rows
from siftcast.core.features.stats import Stats
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.spec.job import Task
from tests.core.fleets import MONTHLY, fleet_of, run, weekly_pattern


@pytest.mark.parametrize("known", [stats.norm(5, 2), stats.lognorm(0.6), stats.gamma(3)])
def test_knots_give_the_mean_and_any_quantile_of_a_known_distribution(known):
    knots = known.ppf(KNOTS)[None, None]
    found = Distribution(KNOTS, knots, knots @ knot_masses(), np.array([[-np.inf, np.inf]]))
    assert found.mean.item() == pytest.approx(known.mean(), rel=0.01)
    np.testing.assert_allclose(found.quantiles([0.03, 0.4, 0.97]).ravel(), known.ppf([0.03, 0.4, 0.97]), rtol=0.02)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_the_mean_lies_within_what_the_quantiles_allow(seed):
    """Series that collapse, explode and rest on zero, side by side."""
    rng = np.random.default_rng(seed)
    y = rng.poisson(np.exp(rng.normal(1, 0.9, (12, 1)) + rng.normal(0, 0.5, (12, 90)).cumsum(axis=1)).clip(0, 1e9))
    found = run(fleet_of(*y, steps=12, calendar=MONTHLY), effort="low")[1].distribution
    shares = np.diff([0, *KNOTS, 1])
    assert (found.mean >= found.knots @ shares[1:] - 1e-9).all()
    assert (found.mean <= found.knots @ shares[:-1] + shares[-1] * found.knots[..., -1] + 0.5).all()
    top = np.maximum(found.quantiles([0.95])[..., 0], y.max(axis=1, keepdims=True))
    assert (found.mean <= top).all()


def test_a_huge_level_is_forecast_as_a_small_one_is():
    y = weekly_pattern(300) - 50
    small, huge = (run(fleet_of(y + level), effort="low")[1].distribution.columns() - level for level in (100, 1e12))
    np.testing.assert_allclose(huge, small, atol=0.5)


def test_a_text_column_of_noise_with_many_levels_is_dropped():
    rng = np.random.default_rng(0)
    text = {
        "known": {"note": rng.integers(5000, size=(20, 407)) * 1.0},
        "levels": {"note": tuple(map(str, range(5000)))},
    }
    found = run(fleet_of(*(weekly_pattern(400, seed, 5) for seed in range(20)), **text), effort="low")[0]
    assert not [variable for variable in found.recipe.variables if variable.name.startswith("note")]


def test_a_part_of_the_history_gives_every_variable_the_values_of_the_whole(monkeypatch):
    monkeypatch.setattr(fitted, "HISTORY_CELLS", 1)
    rng = np.random.default_rng(0)
    columns = {"known": {"price": rng.random((2, 3007))}, "past": {"visits": rng.random((2, 3000))}}
    panel = fleet_of(weekly_pattern(3000), weekly_pattern(3000, 1).cumsum(), **columns)
    recipe = run(panel.between(0, 100), models=["smoothing"])[0].recipe
    candidate = recipe.candidates[0]
    for variable in catalogue(panel, Task(horizon=7, features={"defaults": True, "trend": True}), rules=False):
        alone = recipe.model_copy(
            update={"candidates": (candidate.model_copy(update={"variable": variable, "kept": True}),)}
        )
        part = fitted.recent(panel, fitted.history_needed(alone, panel.calendar, 100_000))
        assert part.width < 1500
        whole, loaded = (
            Rows.ahead(Stats(each), np.arange(2), each.origins).matrix(Forecaster.reads([variable]))
            for each in (panel, part)
        )
        np.testing.assert_allclose(loaded, whole, rtol=1e-4, atol=1e-5, err_msg=variable.name)


def test_a_series_gets_the_same_forecast_in_any_part_of_the_fleet():
    panel = fleet_of(*(weekly_pattern(200, seed) for seed in range(6)), [50, 60, 55])
    model = fitted.fit(panel, run(panel, effort="low")[0].recipe)
    np.testing.assert_allclose(
        model.predict(panel.take(np.array([1, 6]))).knots, model.predict(panel).knots[[1, 6]], rtol=1e-4
    )


def test_a_backtest_uses_a_regressor_as_it_was_known():
    rng = np.random.default_rng(0)
    weather = rng.normal(size=(1, 507))
    panel = fleet_of(weekly_pattern(500) + 6 * weather[0, :500], known={"weather": weather})
    guessed = replace(panel, issued={"weather": (weather + rng.normal(size=(1, 507)))[..., None]}, leads=(7,))
    observed, as_known = (run(each, effort="low")[0].recipe.expected.mase for each in (panel, guessed))
    assert as_known > 2.5 * observed
