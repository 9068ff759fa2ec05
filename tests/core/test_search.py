from dataclasses import replace

import numpy as np
import pytest

from siftcast.core.data.distribution import COLUMNS
from siftcast.core.ensemble.forecast import forecast
from siftcast.core.ensemble.recipe import Member, Recipe
from siftcast.core.errors import UsageError
from siftcast.core.models.registry import SMOOTHING
from siftcast.core.selection.study.result import StudyResult
from siftcast.core.selection.study.run import run_study
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.core.time.holidays import holiday_names
from tests.core.fleets import DAILY, MONTHLY, fleet_of, kept, run, weekly_pattern

LOW, MEDIAN, HIGH = map(COLUMNS.index, ("q10", "q50", "q90"))


def driven(length, driver, steps=7):
    """A weekly series that follows column ``driver[t]`` of six, and its future."""
    x = np.random.default_rng(1).normal(size=(6, length + steps))
    y = weekly_pattern(length + steps) + 5 * x[driver, np.arange(length + steps)]
    return fleet_of(y[:length], steps=steps, known={f"x{i}": x[i : i + 1] for i in range(6)}), y[length:]


@pytest.fixture(scope="module")
def searched():
    panel, future = driven(500, 2)
    return panel, future, *run(panel)


def test_the_leaderboard_has_seasonal_naive_and_the_recipe_beats_it(searched):
    _, _, found, _ = searched
    scores = {score.model: score.mase for score in found.leaderboard}
    assert set(scores) == {"seasonal_naive", "smoothing", "linear", "boosted_trees", "network", "blend"}
    assert found.recipe.expected.mase < 0.3 * scores["seasonal_naive"]
    assert sum(member.weight for member in found.recipe.members) == pytest.approx(1)


def test_the_driver_is_kept_and_the_noise_goes(searched):
    panel, future, found, result = searched
    assert kept(found) & set(panel.known) == {"x2"}
    assert next(v.name for v in found.recipe.variables if v.name.startswith("x")).startswith("x2")
    assert np.abs(result.distribution.columns()[0, :, MEDIAN] - future).mean() < 1.5


def test_a_dropped_variable_has_no_effect_and_a_kept_one_has(searched):
    panel, _, found, result = searched

    def reversing(name):
        return forecast(
            replace(panel, known=panel.known | {name: panel.known[name][:, ::-1]}), found.recipe
        ).distribution.columns()

    np.testing.assert_array_equal(reversing("x0"), result.distribution.columns())
    assert np.abs(reversing("x2") - result.distribution.columns()).max() > 2


def test_a_stored_recipe_gives_the_same_forecast_on_any_mapper(searched):
    panel, _, found, result = searched
    stored = Recipe.model_validate_json(found.recipe.model_dump_json())
    again = forecast(panel, stored, mapper=lambda function, items: [function(item) for item in items])
    np.testing.assert_allclose(again.distribution.columns(), result.distribution.columns(), rtol=1e-5)


def test_a_forced_variable_stays_and_reduction_can_be_switched_off(searched):
    panel = searched[0]
    assert "x4" in kept(run(panel, models=["linear"], features={"keep": ["x4"]})[0])
    assert set(panel.known) <= kept(run(panel, models=["linear"], reduction=False)[0])


def test_after_a_break_the_new_regime_chooses_the_variables():
    panel, _ = driven(560, np.where(np.arange(567) < 500, 2, 4))
    old, new = run(panel.between(0, 500))[0], run(panel, since=panel.start + 500)[0]
    assert kept(new) & set(panel.known) == {"x4"}
    comparison = new.against(old.recipe)
    assert comparison.challenger.mase < 0.6 * comparison.incumbent.mase


@pytest.mark.parametrize(
    "model", ["tree", {"name": "sklearn.ensemble.ExtraTreesRegressor", "settings": {"n_estimators": 10}}]
)
def test_a_job_can_name_a_scikit_learn_regressor(searched, model):
    panel, future, _, _ = searched
    found, result = run(panel, models=[model])
    assert found.recipe.label == (model if isinstance(model, str) else model["name"])
    assert np.abs(result.distribution.columns()[0, :, MEDIAN] - future).mean() < 4


def test_public_holidays_are_learned():
    days = DAILY.local(18_000 + np.arange(1347))  # to 21 December 2022
    closed = days.isin(holiday_names("DE", 2019, 2023).index)
    panel = fleet_of(weekly_pattern(len(days)) - 30 * closed)
    ahead = DAILY.local(panel.start + panel.width + np.arange(7))
    christmas = (ahead.month == 12) & ahead.day.isin([25, 26])
    expected = weekly_pattern(len(days) + 7, noise=0)[-7:] - 30 * christmas
    assert christmas.sum() == 2
    assert np.abs(run(panel, holidays="DE")[1].distribution.columns()[0, :, MEDIAN] - expected).max() < 8


def test_the_mean_of_skewed_data_is_above_its_median_and_the_interval_covers():
    y = np.exp(np.random.default_rng(0).normal(0, 0.8, (100, 157)))
    values = run(fleet_of(*y[:, :150]), effort="low")[1].distribution.columns()
    assert values[..., 0].mean() == pytest.approx(np.exp(0.8**2 / 2), rel=0.06)
    assert values[..., MEDIAN].mean() == pytest.approx(1, rel=0.12)
    assert ((y[:, 150:] >= values[..., LOW]) & (y[:, 150:] <= values[..., HIGH])).mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("age", [3, 8, 14, 20])
def test_after_a_shift_in_level_smoothing_keeps_the_season_and_takes_the_new_level(age):
    rng = np.random.default_rng(0)
    months = np.arange(132)
    truth = 500 + rng.normal(0, 10, 12)[months % 12] - 60 * (months >= 120 - age)
    panel = fleet_of(truth[:120] + rng.normal(0, 1, 120), steps=12, calendar=MONTHLY)
    recipe = run(panel, models=["smoothing"])[0].recipe.model_copy(
        update={"members": (Member(model=SMOOTHING, weight=1),), "since": panel.start + 120 - age}
    )
    assert np.abs(forecast(panel, recipe).distribution.columns()[0, :, MEDIAN] - truth[120:]).mean() < 1.5


def test_a_u_shaped_effect_is_learned_from_a_short_history():
    rng = np.random.default_rng(0)
    temperature = rng.normal(20, 5, 157)
    truth = weekly_pattern(157, noise=0) + 3 * np.abs(temperature - 20)
    panel = fleet_of(truth[:150] + rng.normal(0, 1, 150), known={"temperature": temperature[None]})
    found, result = run(panel)
    assert {"temperature", "temperature_bend"} <= kept(found)
    assert np.abs(result.distribution.columns()[0, :, MEDIAN] - truth[150:]).mean() < 2.5


def test_smoothing_follows_the_week_of_half_hourly_data():
    periods = np.arange(6 * 336)
    truth = 100 + 10 * np.sin(2 * np.pi * periods / 48) - 20 * (periods % 336 >= 240)
    noise = np.random.default_rng(0).normal(0, 1, 5 * 336)
    panel = fleet_of(truth[:-336] + noise, steps=336, calendar=Calendar(unit="minute", every=30), start=0)
    found, result = run(panel, models=["smoothing"])
    assert found.recipe.label == "smoothing"
    assert np.abs(result.distribution.columns()[0, :, MEDIAN] - truth[-336:]).mean() < 1


@pytest.mark.parametrize("steps", [1, 7])
def test_of_120_lags_the_three_that_drive_the_series_are_among_the_few_kept(steps):
    y = np.random.default_rng(0).normal(size=2500)
    for t in range(120, len(y)):
        y[t] += 0.35 * y[t - 3] + 0.3 * y[t - 17] + 0.25 * y[t - 95]
    names = kept(run(fleet_of(100 + y[500:], steps=steps), features={"lags": ["1..120"]})[0])
    assert {"lag_3", "lag_17", "lag_95"} <= names
    assert len(names) <= 15


def test_a_job_can_adopt_a_subset_of_the_study(searched):
    panel, task = searched[0], {"features": {"lags": ["1..14"]}, "study": {"estimators": ["linear", "knn"]}}
    study = StudyResult(run_study(panel, Task(horizon=panel.steps, **task)), panel)
    for name, subset in (("knn", study.subsets["knn"]), ("chosen", study.variables)):
        assert kept(run(panel, models=["linear"], reduction=name, **task)[0]) == set(subset)
    with pytest.raises(UsageError, match="Use l1, linear, knn or chosen"):
        run(panel, reduction="svm", **task)


def test_settings_tune_a_built_in_model_and_do_not_replace_it(searched):
    panel = searched[0]
    plain, same, shrunk = (
        run(panel, models=[{"name": "linear", "settings": settings}])[1].distribution.mean
        for settings in ({}, {"alpha": 1.0}, {"alpha": 30})
    )
    assert (plain == same).all() and (plain != shrunk).any()
    with pytest.raises(UsageError, match=r"sklearn\.linear_model\.Ridge"):
        run(panel, models=[{"name": "linear", "settings": {"fit_intercept": False}}])


def test_recipes_are_compared_only_on_actuals_that_the_incumbent_has_not_seen(searched):
    panel, _, found, _ = searched
    assert found.against(found.recipe) is None
    assert found.against(run(panel.between(0, 450))[0].recipe).standard_error > 0
