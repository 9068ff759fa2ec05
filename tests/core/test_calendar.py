import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftcast.core.data.intake.findings import Context
from siftcast.core.data.intake.timeline import settle_grid, settle_opening
from siftcast.core.data.table import times_after
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar

ALIASES = ["min", "5min", "90min", "h", "6h", "D", "2D", "B", "bh", "W-WED", "2W", "28D", "MS", "ME", "2MS"]
ALIASES += ["QS", "QE", "QS-FEB", "6ME", "YS", "YE-JUN", "2YS"]


def inferred(*series):
    frames = [pd.DataFrame({"series": str(i), "time": times, "value": 1.0}) for i, times in enumerate(series)]
    rows, task = pd.concat(frames).astype({"series": "category"}), Task(horizon=1)
    return settle_opening(settle_grid(rows, task, Context(), None), rows, task, Context())


def following(calendar, last, count):
    return list(times_after(calendar, calendar.periods(pd.DatetimeIndex([last]))[0], count)[0])


@pytest.mark.parametrize("alias", ALIASES)
@settings(max_examples=8)
@given(st.dates(pd.Timestamp("1600").date(), pd.Timestamp("2100").date()), st.integers(0, 2**32))
def test_the_calendar_goes_on_as_pandas_would_despite_gaps(alias, start, seed):
    times = pd.date_range(start, periods=260, freq=alias)
    kept = times[:240][np.r_[np.random.default_rng(seed).random(239) > 0.05, True]]
    calendar = Calendar.model_validate_json(inferred(kept).model_dump_json())
    assert following(calendar, kept[-1], 20) == list(times[240:])
    assert (np.diff(calendar.periods(times)) == 1).all()


@settings(max_examples=8)
@given(
    st.sampled_from(["Europe/Berlin", "America/Sao_Paulo", "Australia/Sydney", "Asia/Kathmandu"]), st.integers(0, 99)
)
def test_forecast_times_are_consecutive_real_instants(zone, hours):
    times = pd.date_range("2017-01-01", periods=hours * 2 + 10_001, freq="30min", tz=zone)[hours * 2 :]
    calendar = Calendar(unit="minute", every=30, zone=zone)
    assert following(calendar, times[0], 10_000) == list(times[1:])


@pytest.mark.parametrize(
    ("alias", "seasons", "per_year"),
    [("h", (24, 168, 8736), 8766), ("bh", (8, 40, 2080), 2087), ("B", (5, 260), 261), ("W", (52,), 52), ("YS", (), 1)],
)
def test_seasons_count_open_periods(alias, seasons, per_year):
    calendar = inferred(pd.date_range("2001-01-01", periods=200, freq=alias))
    assert (calendar.seasons, round(calendar.per_year)) == (seasons, per_year)


def test_the_last_business_day_of_a_month_is_monthly():
    calendar = inferred(pd.date_range("2020-01-01", "2024-03-31", freq="BME"))
    assert following(calendar, "2024-03-29", 2) == [pd.Timestamp("2024-04-30"), pd.Timestamp("2024-05-31")]


def test_the_thirtieth_survives_february():
    times = pd.DatetimeIndex([pd.Timestamp("2023-03-30") + pd.DateOffset(months=n) for n in range(12)])
    assert following(inferred(times), "2024-02-29", 1) == [pd.Timestamp("2024-03-30")]


def test_series_on_different_weekdays_are_still_weekly():
    weeks = [pd.date_range("2024-01-01", periods=30, freq=alias) for alias in ("W-SAT", "W-SAT", "W-SUN")]
    assert following(inferred(*weeks), "2024-01-07", 1) == [pd.Timestamp("2024-01-13")]


@pytest.mark.parametrize("share", [0.4, 0.7, 0.9])
def test_days_that_are_missing_by_chance_close_nothing(share):
    days = pd.date_range("2024-01-01", periods=200)
    for seed in range(30):
        assert inferred(days[np.random.default_rng(seed).random(200) < share]) == Calendar(unit="day")


def test_an_outage_closes_nothing():
    hours = pd.date_range("2024-01-01", periods=24 * 16, freq="h")
    assert inferred(hours.delete(range(24 * 3, 24 * 6))) == Calendar(unit="minute", every=60)


@pytest.mark.parametrize("text", ["fortnightly", "15m", "daily from monday", "weekly from april", "0 days", ""])
def test_an_unknown_frequency_lists_the_choices(text):
    with pytest.raises(ValueError, match="use hourly, daily"):
        Task(horizon=1, frequency=text)


@pytest.mark.parametrize(
    ("alias", "season"), [("h", 24), ("D", 7), ("B", 5), ("W", 1), ("MS", 12), ("QS", 4), ("YS", 1)]
)
def test_the_short_season_is_never_a_year_of_weeks(alias, season):
    assert inferred(pd.date_range("2001-01-01", periods=200, freq=alias)).short_season == season
