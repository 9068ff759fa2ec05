from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import HuberRegressor

from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.features.catalogue import catalogue
from siftcast.core.features.rows import design
from siftcast.core.selection.study.recursion import Recursion
from siftcast.core.selection.study.result import StudyResult
from siftcast.core.selection.study.run import run_study
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

HORIZON = 6


def echoes(series=1, width=400, seed=0):
    """Each value depends on the values 1 and 7 periods before it."""
    y = np.random.default_rng(seed).normal(size=(series, width))
    for t in range(7, width):
        y[:, t] += 0.4 * y[:, t - 1] + 0.5 * y[:, t - 7]
    return y


def fleet_of(y, **fields):
    ids = tuple(f"s{i}" for i in range(len(y)))
    return Panel(ids, Calendar(unit="day"), 19_000, y, np.full(len(y), y.shape[1] - 1), HORIZON, **fields)


def study(panel, features=None, estimators=(), **settings):
    extra = {key: settings.pop(key) for key in ("holidays", "models") if key in settings}
    features = {"lags": ["1..10"]} if features is None else features
    task = Task(horizon=HORIZON, features=features, study={"estimators": "linear"} | settings, **extra)
    return StudyResult(run_study(panel, task, estimators=estimators), panel)


def regressors(width, series=1):
    random = np.random.default_rng(1)
    known = {
        "price": random.normal(size=(series, width + HORIZON)),
        "event": random.integers(3, size=(series, width + HORIZON)) * 1.0,
    }
    return {"known": known, "past": {"visits": random.normal(size=(series, width))}}


@pytest.mark.parametrize("dynamic", [True, False])
def test_it_finds_the_lags_that_matter(dynamic):
    result = study(fleet_of(echoes(width=1500)), dynamic=dynamic)
    assert result.variables == ["lag_1", "lag_7"]
    assert set(result.dropped["variable"][-2:]) == {"lag_1", "lag_7"}
    assert result.curves.groupby("method")["size"].first().to_dict() == {"l1": 10, "linear": 10}
    assert (result.summary["dynamic_mae"] > result.summary["one_step_mae"]).all()


def test_a_fleet_is_pooled_whatever_the_size_and_age_of_its_series():
    y = echoes(series=40, width=200)
    y[0, :195], y[1, :30], y[2, 40:45], y[3] = np.nan, np.nan, np.nan, 7
    sizes = np.geomspace(1e-3, 1e9, 40)[:, None]
    plain, mixed = study(fleet_of(y)), study(fleet_of((y + 5) * sizes))
    assert {"lag_1", "lag_7"} <= set(plain.variables)
    assert len(plain.variables) < 6
    assert mixed.subsets == plain.subsets
    assert list(mixed.summary["dynamic_mase"]) == pytest.approx(list(plain.summary["dynamic_mase"]), rel=1e-4)


def test_the_test_window_decides_nothing_and_a_dynamic_forecast_never_sees_it():
    y, extra = echoes(width=800), regressors(800)
    panel = replace(fleet_of(y, **extra, levels={"event": ("a", "b", "c")}), start=19_724 - 797)  # over New Year
    tail = np.arange(800) >= 800 - HORIZON
    changed = replace(panel, y=y + 50 * tail, past={"visits": extra["past"]["visits"] + 50 * tail})
    first, second = (study(f, features={}, test=HORIZON, holidays="US") for f in (panel, changed))
    assert (first.subsets, first.chosen) == (second.subsets, second.chosen)
    pd.testing.assert_frame_equal(first.curves, second.curves)
    before, after = (result.forecasts.query("testing == 'dynamic' or time == time.min()") for result in (first, second))
    assert list(before["forecast"]) == pytest.approx(list(after["forecast"]), abs=1e-9)


def test_a_recursion_fed_the_actuals_has_the_one_step_inputs():
    y = echoes(series=2, width=1300) + 10
    y[1, :900] = np.nan
    panel = fleet_of(y, known=regressors(1300, 2)["known"])
    variables = catalogue(panel, Task(horizon=HORIZON, features={"defaults": True, "trend": True}), rules=False)
    series, origins = np.array([0, 1, 1]), np.array([1250, 905, 1290])
    recursion = Recursion(panel, variables, series, origins, HORIZON, models=2)
    slow = np.array([variable.name.startswith("rolling_mean") and variable.size > 256 for variable in variables])
    for step in range(HORIZON):
        inputs, expected = recursion.inputs(), np.tile(design(panel, variables, series, origins + step), (2, 1, 1))
        np.testing.assert_allclose(inputs[..., ~slow], expected[..., ~slow], rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(inputs[:, [0, 2]][..., slow], expected[:, [0, 2]][..., slow], rtol=0.01)
        recursion.advance(np.tile(y[series, origins + step + 1], (2, 1)))


def test_a_dynamic_forecast_feeds_on_itself():
    y = 100 * 0.98 ** np.arange(120.0)
    y[-HORIZON:] = 99
    exact = {"name": "linear", "settings": {"alpha": 0}}
    forecasts = study(fleet_of(y[None]), {"lags": [1]}, test=HORIZON, models=[exact]).forecasts.query("subset == 'all'")
    by_testing = forecasts.groupby("testing")["forecast"].agg(list)
    assert by_testing["dynamic"] == pytest.approx(100 * 0.98 ** np.arange(114, 120), rel=1e-5)
    assert by_testing["one_step"][1:] == pytest.approx([0.98 * 99] * 5, rel=1e-5)


def test_forced_variables_are_in_every_subset():
    result = study(fleet_of(echoes()), {"lags": ["1..10"], "keep": ["lag_4"]}, estimators=[HuberRegressor()])
    assert list(result.subsets) == ["all", "l1", "HuberRegressor"]
    assert all("lag_4" in subset for subset in result.subsets.values())
    assert not result.curves["dropped"].map(lambda names: "lag_4" in names).any()


def test_the_data_set_has_the_subsets_variables_and_no_look_ahead():
    y = echoes(series=2)
    result = study(fleet_of(y, known={"value": np.ones((2, 406))}), {"lags": [1, 7], "rolling": [3]})
    assert list(result.data().columns) == ["series", "time", "value", *result.variables]
    data, before = result.data("all").query("series == 's1'"), pd.Series(y[1]).shift(1)
    assert list(data["value"]) == list(y[1, 7:])
    assert set(data["value_"]) == {1}
    assert list(data["lag_7"]) == list(y[1, :-7])
    assert list(data["rolling_std_3"]) == pytest.approx(list(before.rolling(3).std()[7:]))
    with pytest.raises(UsageError, match="Use one of all, l1, linear"):
        result.data("knn")


@pytest.mark.parametrize("y", [np.full(60, 7.0), np.zeros(60), np.arange(16.0), np.arange(200) % 9 // 8 * 5.0])
def test_plain_and_short_series_get_finite_errors(y):
    panel = fleet_of(y[None], bounds=(0, np.inf))
    task = Task(horizon=HORIZON, study={"step": 0.5})
    result = StudyResult(run_study(panel, task), panel)
    assert np.isfinite(result.summary[["validation_rmse", "one_step_mae", "dynamic_rmse"]]).all(axis=None)
    assert (result.forecasts["forecast"] >= 0).all()


def test_too_little_history_is_refused():
    with pytest.raises(UsageError, match="add history"):
        study(fleet_of(echoes(width=10)))
    with pytest.raises(UsageError, match=r"shorten study\.validation or study\.test"):
        study(fleet_of(echoes()), test=395)


def test_a_large_fleet_is_tested_on_a_sample_of_whole_series():
    forecasts = study(fleet_of(echoes(series=1200, width=100)), methods="l1", test=25).forecasts
    sizes = forecasts.groupby(["series", "testing", "subset"]).size()
    assert (set(sizes), forecasts["series"].nunique()) == ({25}, 400)
