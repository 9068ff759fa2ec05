"""Calendar rules, on made-up series whose expected value is known."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from siftcast.core.ensemble.fitted import fit
from siftcast.core.features.rules import calendar_rules, rule_matrix
from siftcast.core.selection.calendar import select_rules
from siftcast.core.time.calendar import Calendar
from siftcast.core.time.holidays import holiday_names
from tests.core.fleets import DAILY, MONTHLY, fleet_of, kept, run

START = 18_000
DAYS = DAILY.local(START + np.arange(1500))


def sales(lift=1.0, count=1, noise=0.05, seed=0, days=DAYS):
    rng = np.random.default_rng(seed)
    usual = 300 * (1 + 0.2 * (days.day_of_week == 5)) * (1 + 0.1 * np.sin(np.arange(len(days)) / 58))
    mean = np.asarray(usual * lift)
    return mean, mean * (1 + noise * rng.standard_normal((count, len(days))))


def rules_of(panel, country=None):
    chosen = select_rules(panel, calendar_rules(panel, country, defaults=True), country, ())
    return {each.variable.name for each in chosen if each.kept}


@pytest.mark.parametrize(
    ("name", "offset"),
    [
        ("last_business_day", "BME"),
        ("last_day", "ME"),
        ("business_day_1", "BMS"),
        ("last_business_day_of_quarter", "BQE"),
        ("third_friday", "WOM-3FRI"),
        ("easter", pd.offsets.Easter()),
    ],
)
def test_a_rule_names_the_days_that_pandas_does_and_is_found(name, offset):
    marked = DAYS.isin(pd.date_range(DAYS[0], DAYS[-1], freq=offset))
    panel = fleet_of(*sales(1 + marked)[1])
    rule = [rule for rule in calendar_rules(panel, None, defaults=True) if rule.name == name]
    assert (rule_matrix(panel, rule, None, np.arange(len(DAYS)))[:, 0] == marked).all()
    assert rules_of(panel) == {name}


def test_a_payday_that_moves_off_weekends_is_forecast_and_explained():
    due = [pd.offsets.BDay().rollback(day) for day in DAYS[DAYS.day == 25]]
    mean, y = sales(1 + 0.8 * DAYS.isin(due))
    panel = fleet_of(y[0, :-35], steps=35)
    found, result = run(panel, effort="low")
    assert "day_25_or_business_day_before" in kept(found)
    np.testing.assert_allclose(result.distribution.mean[0], mean[-35:], rtol=0.08)
    effect = fit(panel, found.recipe).effects(panel)["day_25_or_business_day_before"][0]
    np.testing.assert_allclose(effect, (mean - sales()[0])[-35:], rtol=0.15)


def test_a_fortnightly_cycle_is_found():
    paid = (DAYS.day_of_week == 4) & (np.arange(len(DAYS)) % 14 < 7)
    assert any(name.endswith("_of_2_weeks") for name in rules_of(fleet_of(*sales(1 + 0.5 * paid)[1])))


def test_a_fleet_shows_an_effect_that_no_series_shows_alone():
    y = sales(1 + 0.08 * (DAYS.day == 10), count=60, noise=0.3)[1].clip(0)
    assert not rules_of(fleet_of(y[0]))
    assert rules_of(fleet_of(*y)) == {"day_10"}


@pytest.mark.parametrize("seed", range(8))
def test_noise_and_one_offs_earn_no_rule(seed):
    y = sales(seed=seed, count=1 + seed % 2 * 20)[1]
    y[:, np.random.default_rng(seed).integers(len(DAYS), size=4)] *= 6
    assert not rules_of(fleet_of(*y))


def test_months_follow_their_number_of_working_days():
    months = pd.period_range("2000-01", periods=108, freq="M")
    working = np.array([len(pd.bdate_range(month.start_time, month.end_time)) for month in months])
    y = 50.0 * working * (1 + 0.01 * np.random.default_rng(0).standard_normal(108))
    found, result = run(fleet_of(y[:96], steps=12, calendar=MONTHLY))
    assert "business_days" in kept(found)
    np.testing.assert_allclose(result.distribution.mean[0], 50 * working[96:], rtol=0.02)


def test_an_hourly_series_gets_the_effect_of_its_day():
    hourly = Calendar(unit="minute", every=60)
    times = hourly.local(START * 24 + np.arange(400 * 24))
    y = (100 + 30 * np.sin(times.hour / 3.82)) * (1 + (times.day == 1)) + np.random.default_rng(0).normal(
        0, 5, len(times)
    )
    assert rules_of(fleet_of(np.asarray(y), calendar=hourly, start=START * 24)) == {"day_1"}


def test_an_event_is_learnt_from_one_past_occurrence():
    spans = ((date(2022, 3, 1), date(2022, 3, 25)), (DAYS[-10].date(), DAYS[-4].date()))
    on = np.any([(pd.Timestamp(first) <= DAYS) & (pd.Timestamp(last) >= DAYS) for first, last in spans], axis=0)
    mean, y = sales(1 + 0.6 * on)
    found, result = run(fleet_of(y[0, :-14], steps=14, events={"fair": spans}), effort="low")
    assert "fair" in kept(found)
    np.testing.assert_allclose(result.distribution.mean[0], mean[-14:], rtol=0.1)


@pytest.mark.parametrize("offset", ["MS", "BME"])
def test_a_series_of_monthly_payments_is_nothing_on_other_days(offset):
    due = DAYS.isin(pd.date_range(DAYS[0], DAYS[-1], freq=offset))
    y = due * np.random.default_rng(0).normal(9000, 300, len(DAYS))
    mean = run(fleet_of(y[:-40], sales()[1][0, :-40], steps=40), effort="low")[1].distribution.mean[0]
    np.testing.assert_allclose(mean, 9000 * due[-40:], rtol=0.1, atol=100)


def test_each_holiday_keeps_its_own_effect():
    names = holiday_names("US", 2019, 2023).reindex(DAYS).fillna("")
    lift = np.select([names == "Memorial Day", names == "Labor Day", names != ""], [0.35, 0.9, 0.6], 1)
    mean, y = sales(lift, noise=0.07)
    stop = np.flatnonzero(names == "Labor Day")[-1] - 3
    forecast = run(fleet_of(y[0, :stop]), holidays="US", effort="low")[1].distribution.mean[0]
    np.testing.assert_allclose(forecast, mean[stop : stop + 7], rtol=0.15)
