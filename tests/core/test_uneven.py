"""Periods of unequal length, against pandas' own offsets, and spacings that are no calendar."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.offsets import FY5253, BDay, SemiMonthBegin, SemiMonthEnd

from siftcast.core.errors import DataRejected
from siftcast.core.spec.frequency import read_frequency
from siftcast.core.time.calendar import DAY, Calendar, micros
from siftcast.core.time.frequency import Spacing, stated_grid, still_fits
from tests.core.test_calendar import following, inferred

ONE_DAY = pd.Timedelta(days=1)
MONTHS = pd.date_range("2019", periods=50, freq="MS")


def spacing(times):
    return Spacing.of(np.zeros(len(times), int), micros(times))


def fiscal_ends(weeks, first_year, years, **rule):
    """The last day of each period, with the 53rd week in a year's last."""
    ends = pd.date_range(str(first_year), periods=years + 1, freq=FY5253(**rule))
    inner = [end + 7 * ONE_DAY * int(week) for end in ends[:-1] for week in np.cumsum(weeks[:-1])]
    return ends[1:].union(inner)


@pytest.mark.parametrize(
    "times",
    [
        *(pd.date_range("2019", periods=100, freq=kind) for kind in (SemiMonthBegin(), SemiMonthEnd())),
        pd.date_range("2019-01-01 09:00", periods=100, freq=SemiMonthBegin(day_of_month=16)),
        (MONTHS + 4 * ONE_DAY).union(MONTHS + 19 * ONE_DAY),
        (MONTHS + 9 * ONE_DAY).union(MONTHS + 24 * ONE_DAY),
    ],
)
@pytest.mark.parametrize("count", [6, 71])
def test_twice_a_month_goes_on_from_either_day(times, count):
    calendar = inferred(times[:count].delete([9, 30] if count > 6 else []))
    assert following(calendar, times[count - 1], 25) == list(times[count : count + 25])
    assert (calendar.seasons, calendar.name) == ((24,), "half month")


def test_paydays_moved_off_weekends_are_half_months():
    paydays = pd.date_range("2021", "2024-07-01", freq=SemiMonthEnd()).map(BDay().rollback)
    assert following(inferred(paydays), "2024-06-28", 2) == list(pd.to_datetime(["2024-07-15", "2024-07-31"]))


def test_transactions_gather_into_halves_from_the_1st_and_the_16th():
    days = pd.date_range("2024-01-01", periods=90)
    calendar = stated_grid(spacing(days), read_frequency("twice monthly"), aggregated=True)
    assert set(pd.to_datetime(calendar.span(micros(days))[0], unit="us").day) == {1, 16}


@pytest.mark.parametrize("weeks", [(4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (4,) * 13, (13,) * 4])
@pytest.mark.parametrize(
    "rule",
    [
        {"weekday": 5, "startingMonth": 1, "variation": "nearest"},
        {"weekday": 5, "startingMonth": 9, "variation": "last"},
        {"weekday": 6, "startingMonth": 2, "variation": "last"},
    ],
)
@pytest.mark.parametrize("by_end", [True, False])
def test_fiscal_periods_foresee_their_next_53rd_week(weeks, rule, by_end):
    times = fiscal_ends(weeks, 2010, 19, **rule) + int(not by_end) * ONE_DAY
    count = 12 * len(weeks) + 2
    calendar = Calendar.model_validate_json(inferred(times[:count].delete(20)).model_dump_json())
    assert following(calendar, times[count - 1], len(times) - count) == list(times[count:])
    assert calendar.seasons == (len(weeks),)
    first, stop = calendar.days_covered(calendar.periods(times))
    assert list(stop - 1 if by_end else first) == list(micros(times) // DAY)


@pytest.mark.parametrize("weeks", [(4, 4, 5) * 4, (4,) * 13])
def test_a_running_job_learns_of_the_53rd_week_when_it_comes(weeks):
    times = fiscal_ends(weeks, 2019, 7, weekday=5, startingMonth=1, variation="nearest")
    before, after = times[times < "2024-02-03"], times[times <= "2024-02-03"]
    calendar = inferred(before)
    assert following(calendar, before[-6], 5) == list(before[-5:])
    assert still_fits(calendar, spacing(before), stated=False)
    assert not still_fits(calendar, spacing(after), stated=False)
    assert following(inferred(after), after[-1], 20) == list(times[len(after) :][:20])


def test_a_job_that_took_half_months_for_days_changes_its_calendar():
    assert not still_fits(Calendar(unit="day"), spacing(pd.date_range("2020", periods=40, freq="SMS")), stated=False)


@pytest.mark.parametrize("gaps", [(10, 10, 11), (3, 19, 8, 12), (2, 3), (20, 45, 31), (7, 21, 35, 28), (27, 28, 29)])
@pytest.mark.parametrize("series", [1, 30])
def test_other_spacings_are_refused_with_their_cause(gaps, series):
    rng = np.random.default_rng(0)
    each = [pd.Timestamp("2015") + pd.to_timedelta(rng.choice(gaps, 60).cumsum(), "D") for _ in range(series)]
    if gaps == (7, 21, 35, 28) and series > 1:  # between them they fill a calendar of weeks
        assert inferred(*each).name == "week"
        return
    with pytest.raises(DataRejected, match=f"{min(gaps)} to {max(gaps)} days apart.*frequency"):
        inferred(*each)


def test_rare_sales_of_many_series_are_still_daily():
    days, rng = pd.date_range("2024", periods=300), np.random.default_rng(0)
    assert inferred(*(days[rng.random(300) < 0.05] for _ in range(40))) == Calendar(unit="day")


def test_months_that_have_become_days_are_days():
    times = pd.date_range(end="2024", periods=200, freq="MS").union(pd.date_range("2024", periods=40))
    assert inferred(times).name == "day"
