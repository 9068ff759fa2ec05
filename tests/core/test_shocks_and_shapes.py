"""One-offs, closures, bounds and new series, where a person knows the answer."""

import numpy as np
import pytest

from siftcast.core.features.shocks import find_shocks
from siftcast.core.time.calendar import Calendar
from tests.core.fleets import DAILY, MONTHLY, fleet_of, run, weekly_pattern

CALENDARS = {
    "five minutes": Calendar(unit="minute", every=5),
    "hour": Calendar(unit="minute", every=60),
    "day": DAILY,
    "week": Calendar(unit="day", every=7),
    "month": MONTHLY,
}
LENGTHS = {"five minutes": 4000, "hour": 2000, "day": 1200, "week": 260, "month": 120}


def steady(period):
    return np.random.default_rng(0).normal(100, 3, LENGTHS[period])


def shocks_in(y, period):
    panel = fleet_of(y, calendar=CALENDARS[period], start=1000)
    return set(np.flatnonzero(find_shocks(panel, panel.y)[0]) - len(y))


@pytest.mark.parametrize("period", CALENDARS)
@pytest.mark.parametrize("places", [[-1], [-40], [-32, -31, -30]])
def test_a_one_off_is_found_at_any_frequency(period, places):
    y = steady(period)
    y[places] *= 4
    assert set(places) <= shocks_in(y, period) <= {places[0] - 1, *places, places[-1] + 1}


@pytest.mark.parametrize("period", CALENDARS)
@pytest.mark.parametrize("age", [6, 12, 60])
def test_a_new_level_is_no_shock(period, age):
    y = steady(period)
    y[-age:] *= 2
    assert not shocks_in(y, period)


@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_a_yearly_peak_is_no_shock(period):
    y = steady(period)
    y[-5 :: -round(CALENDARS[period].per_year)] *= 3
    assert not shocks_in(y, period)


def test_last_years_lockdown_is_not_repeated_but_is_listed_and_widens_the_tail():
    y = steady("week")
    y[-50:-40] *= 0.1
    result = run(fleet_of(y, steps=13, calendar=CALENDARS["week"], start=2600))[1]
    np.testing.assert_allclose(result.distribution.mean, 100, rtol=0.05)
    assert "'s0' from" in result.notes[-1]
    assert (result.distribution.quantiles([0.02]) < 20).all()


def test_zeros_that_a_flag_or_a_weekday_always_brings_are_exact():
    is_open = (np.random.default_rng(0).random(414) > 0.05) * 1.0
    is_open[388:400] = is_open[403] = 0
    trading = is_open * (np.arange(414) % 7 != 2)
    found = run(fleet_of((weekly_pattern(414) * trading)[:400], steps=14, known={"open": is_open[None]}))[1]
    values = found.distribution.columns()[0]
    assert (values[trading[400:] == 0] == 0).all()
    np.testing.assert_allclose(values[:, 0], (weekly_pattern(414, noise=0) * trading)[400:], rtol=0.06)


def test_each_series_keeps_its_own_shape():
    rng = np.random.default_rng(0)
    occupancy = np.minimum(np.linspace(80, 99, 300) + rng.normal(0, 4, 300), 100)
    total = rng.poisson(np.linspace(30, 1, 300)).cumsum()
    invoice = 500.0 * (np.arange(300) % 10 == 0)
    fading, refunds = np.linspace(100, 1, 300) + rng.random(300), -weekly_pattern(300)
    values = run(
        fleet_of(occupancy, total, invoice, fading, refunds, invoice + 0.1 * np.arange(300), steps=14), effort="low"
    )[1].distribution.columns()
    assert values[0].max() == 100
    assert values[1].min() >= total[-1] and (np.diff(values[1], axis=0) >= 0).all()
    assert (invoice[:14] == values[2].T).all()
    assert values[3].min() == 0
    assert values[4].max() < 0
    np.testing.assert_allclose(values[5, :, 0], invoice[:14] + 0.1 * np.arange(300, 314))


def test_new_series_and_launches_follow_the_series_that_share_their_keys():
    rng = np.random.default_rng(0)
    weekend = np.arange(214) % 7 >= 5
    shapes = {"mall": 100 * (1 + weekend), "office": 40 * (1 - 0.7 * weekend)}
    formats = ["mall", "office"] * 7
    y = np.array([shapes[name][:200] * (1 + 0.05 * rng.standard_normal(200)) for name in formats])
    y[-2, :-3], y[-1] = np.nan, np.nan
    y[-2] *= 3
    result = run(fleet_of(*y, steps=14, keys={"format": np.array(formats, object)}), effort="low")[1]
    np.testing.assert_allclose(result.distribution.mean[-2], 3 * shapes["mall"][200:], rtol=0.15)
    np.testing.assert_allclose(result.distribution.mean[-1], shapes["office"][200:], rtol=0.15)
    assert set(result.fallbacks) == {"s12", "s13"}
    low, high = result.distribution.quantiles([0.1, 0.9])[:, 0].T
    assert high[-1] / low[-1] > 1.5 * high[1] / low[1]


@pytest.mark.parametrize("factor", [0.5, 1.6])
def test_a_step_that_has_lasted_is_followed(factor):
    lift = np.where(np.arange(714) >= 690, factor, 1)
    found = run(fleet_of((weekly_pattern(714, noise=2) * lift)[:700], steps=14), effort="low")[1].distribution
    np.testing.assert_allclose(found.mean[0], (weekly_pattern(714, noise=0) * lift)[700:], rtol=0.06)
