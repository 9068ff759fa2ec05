"""Series that trip forecasters up, through the public call."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftcast import api
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import read_as_of, split_settings
from tests.core.fleets import fleet_of, kept, run, weekly_pattern

END = pd.Timestamp("2024-06-30")
QUANTILES = ["q05", "q10", "q25", "q50", "q75", "q90", "q95"]


def rows(name, values, ahead=0, **columns):
    """Daily rows that end on END, then ``ahead`` more with no target."""
    times = pd.date_range(end=END + pd.Timedelta(days=ahead), periods=len(values) + ahead)
    return pd.DataFrame({"series": name, "time": times, "y": np.r_[values, np.full(ahead, np.nan)], **columns})


def result_of(*frames, horizon=7, as_of=None, **options):
    task, reading = split_settings(horizon=horizon, id="series", time="time", target="y", **options)
    prepared = api.prepare(pull_frame(pd.concat(frames), task, reading), task, read_as_of(as_of))
    return api.search_and_forecast(prepared, task)


def of_series(result, name):
    return result.forecasts[result.forecasts["series"] == name]


def test_short_series_fall_back_and_the_backtest_still_runs():
    result = result_of(rows("long", weekly_pattern(200)), rows("five", [3, 4, 5, 4, 3]), rows("one", [9]))
    assert dict(result.states[["series", "state"]].to_numpy()) == {"long": "ok", "five": "fallback", "one": "fallback"}
    assert result.recipe.expected.mase < 1
    assert of_series(result, "five")["forecast"].between(2, 6).all()
    week = weekly_pattern(207, noise=0)
    assert of_series(result, "one")["q50"].tolist() == pytest.approx(9 * week[200:] / week[199], rel=0.05)
    assert (of_series(result, "one")["q90"] > 1.1 * of_series(result, "one")["q50"]).all()
    alone = result_of(rows("one", [9, 9]), frequency="daily").forecasts
    assert alone["q50"].tolist() == pytest.approx([9] * 7)
    assert (alone["q90"] > 10).all()


def test_constant_series_stay_where_they_are():
    result = result_of(rows("seven", [7] * 30), rows("zero", [0] * 30), rows("usual", weekly_pattern(30)))
    np.testing.assert_allclose(of_series(result, "seven")[["forecast", *QUANTILES]], 7)
    np.testing.assert_allclose(of_series(result, "zero")[["forecast", *QUANTILES]], 0)
    assert np.isfinite([(s.mase, s.rmsse, s.pinball) for s in result.leaderboard]).all()


def test_intermittent_demand_gets_a_small_positive_rate():
    rng = np.random.default_rng(0)
    sales = (rng.random(300) < 0.15) * rng.integers(1, 20, 300)
    forecasts = result_of(rows("a", sales)).forecasts
    assert forecasts["q50"].median() == 0
    assert (forecasts["forecast"] > 0).all()
    assert forecasts["forecast"].mean() == pytest.approx(1.5, rel=0.5)


def test_a_straight_line_goes_on():
    forecasts = result_of(rows("a", np.arange(1, 101)), horizon=10).forecasts
    np.testing.assert_allclose(forecasts["forecast"], np.arange(101, 111), atol=0.5)


def test_a_falling_line_stops_at_zero_unless_negatives_are_possible():
    falling = np.linspace(300, 10, 60)
    floored = result_of(rows("a", falling), horizon=10)
    assert floored.forecasts[["forecast", *QUANTILES]].min(axis=None) == 0
    assert "floor of 0" in floored.notes[0]
    assert result_of(rows("a", falling - 11), horizon=10).forecasts["forecast"].iloc[-1] < -40
    assert result_of(rows("a", falling), horizon=10, min=-20).forecasts[QUANTILES].iloc[-1].eq(-20).all()


def test_series_of_very_different_sizes_are_forecast_as_well_as_alone():
    truth = weekly_pattern(207, noise=0)[200:]
    sizes = {"huge": 1e8, "tiny": 2e-5}
    frames = {name: rows(name, size * weekly_pattern(200, seed)) for seed, (name, size) in enumerate(sizes.items())}
    together = result_of(*frames.values())
    for name, size in sizes.items():
        pooled, alone = (
            np.abs(of_series(result, name)["q50"] / size - truth).mean()
            for result in (together, result_of(frames[name]))
        )
        assert pooled < max(1.25 * alone, 0.5)


def test_a_past_only_copy_of_the_target_does_not_improve_the_backtest():
    y = weekly_pattern(400, noise=3)
    plain, leaky = result_of(rows("a", y)), result_of(rows("a", y, copy=y), past="copy")
    assert leaky.recipe.expected.mase > 0.95 * plain.recipe.expected.mase


@settings(max_examples=6)
@given(st.integers(0, 100), st.integers(1, 40), st.floats(-1e6, 1e6))
def test_targets_after_as_of_change_nothing(seed, hidden, shift):
    y = weekly_pattern(140, seed)
    later = np.arange(140) >= 140 - hidden
    as_of = str((END - pd.Timedelta(days=hidden)).date())
    one, other = (result_of(rows("a", v, copy=v), past="copy", as_of=as_of) for v in (y, y + shift * later))
    pd.testing.assert_frame_equal(one.forecasts, other.forecasts)
    assert one.recipe == other.recipe


def test_a_missing_future_price_is_named_and_the_others_are_untouched():
    price = np.random.default_rng(0).uniform(1, 2, (2, 207))
    sales = [weekly_pattern(200, i) - 20 * price[i, :200] + 20 for i in range(2)]
    whole = result_of(*(rows(name, sales[i], 7, price=price[i]) for i, name in enumerate("ab")), known="price")
    price[1, 202] = np.nan
    gappy = result_of(*(rows(name, sales[i], 7, price=price[i]) for i, name in enumerate("ab")), known="price")
    states = gappy.states.set_index("series")
    assert states["state"].to_dict() == {"a": "ok", "b": "fallback"}
    assert "price" in states.loc["b", "detail"] and "2024-07-03" in states.loc["b", "detail"]
    pd.testing.assert_frame_equal(of_series(gappy, "a"), of_series(whole, "a"))
    assert len(of_series(gappy, "b").dropna()) == 7


def test_a_text_regressor_is_used_and_a_new_level_has_no_effect():
    weather = np.r_[np.random.default_rng(0).choice(["sun", "rain"], 300), ["sun", "rain", "hail"]]
    y = 50 + np.where(weather[:300] == "sun", 10, -10) + np.random.default_rng(1).normal(size=300)
    result = result_of(rows("a", y, 3, weather=weather), known="weather", horizon=3)
    assert "weather" in kept(result)
    sun, rain, hail = result.forecasts["forecast"]
    assert (sun, rain) == pytest.approx((60, 40), abs=2)
    assert rain < hail < sun


values = st.one_of(st.just(np.nan), st.just(0.0), st.integers(-5, 50), st.floats(-1e12, 1e12))
series = st.lists(values, min_size=1, max_size=60).filter(lambda v: not np.isnan(v).all())


@settings(max_examples=80)
@given(st.lists(series, min_size=1, max_size=3), st.integers(1, 20))
def test_any_fleet_gets_finite_ordered_repeatable_quantiles(histories, steps):
    panel = fleet_of(*histories, steps=steps)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        first, second = (run(panel)[1].distribution.columns() for _ in range(2))
    assert np.isfinite(first).all()
    assert (np.diff(first[..., 1:]) >= 0).all()
    np.testing.assert_array_equal(first, second)
