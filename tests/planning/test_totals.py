from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftcast.core.data.distribution import COLUMNS
from siftcast.core.errors import UsageError
from siftcast.core.planning.quantiles import quantile_columns
from siftcast.core.planning.spans import check_totals
from siftcast.core.planning.totals import total_table
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.sources.settings import split_settings
from tests.planning.helpers import normal, panel_of

Z90 = 1.2815515655


def totals(panel, distribution, history, horizon=None, gaps=None, **settings):
    task = Task(horizon=horizon or panel.steps, totals=settings, quantiles=[0.98], gaps=gaps)
    return total_table(panel, distribution, history, task)[0]


def one(table, level, span, member="all"):
    return table.query("level == @level and span == @span and member == @member").iloc[0]


@pytest.mark.parametrize("shared", [0, 0.3, 0.9])
def test_a_fleets_interval_follows_the_errors_that_its_series_share(shared):
    random, count = np.random.default_rng(1), 60
    y = 100 + np.sqrt(shared) * random.normal(size=400) + np.sqrt(1 - shared) * random.normal(size=(count, 400))
    panel, history = panel_of(y, 7)
    rows = totals(panel, normal(np.full((count, 7), 100.0), np.ones((count, 7))), history)
    truth = Z90 * np.sqrt(count + shared * count * (count - 1))
    assert (rows["q90"] - rows["forecast"]).mean() == pytest.approx(truth, rel=0.25)


@pytest.mark.parametrize("walks", [False, True])
def test_a_sum_over_steps_is_wide_for_a_random_walk_and_narrow_for_noise(walks):
    steps, noise = np.arange(1, 8), np.random.default_rng(2).normal(size=(40, 300))
    panel, history = panel_of(100 + (noise.cumsum(axis=1) if walks else noise), 7)
    deviation = np.tile(np.sqrt(steps) if walks else np.ones(7), (40, 1))
    rows = totals(panel, normal(np.full((40, 7), 100.0), deviation), history, over=[7]).query("level == 'series'")
    truth = np.sqrt((steps**2).sum() if walks else 7)
    assert (rows["q90"] - rows["forecast"]).mean() == pytest.approx(Z90 * truth, rel=0.15)
    assert (rows["q98"] - rows["forecast"]).mean() == pytest.approx(2.054 * truth, rel=0.15)


@given(st.integers(1, 5), st.integers(1, 60), st.integers(1, 40), st.integers(0, 99))
def test_means_add_up_and_quantiles_are_in_order_and_never_negative(count, width, horizon, seed):
    random = np.random.default_rng(seed)
    y = random.poisson(random.choice([0, 0.2, 50], (count, 1)), (count, width)).astype(float)
    panel, history = panel_of(y, horizon, keys={"kind": random.choice(["a", "b", ""], count)})
    mean = np.tile(y.mean(axis=1, keepdims=True), horizon)
    table = totals(panel, normal(mean, 2 * np.sqrt(mean), low=0), history, by=["kind"], over=[horizon, "month"])

    months = table.query("span == 'month'").groupby("level")["forecast"].sum()
    assert months.to_numpy() == pytest.approx(mean.sum() + y[:, -10:].sum(), rel=1e-12)
    assert table.query("span == '1' and level == 'kind'")["forecast"].sum() == pytest.approx(mean.sum(), rel=1e-12)
    quantiles = table[[*COLUMNS[1:], "q98"]].to_numpy()
    assert (np.diff(quantiles) >= -1e-9).all() and (quantiles[:, 0] >= table["so_far"] - 1e-9).all()


def test_a_total_of_one_forecast_is_that_forecast():
    panel, history = panel_of(np.arange(50.0)[None], 3)
    distribution = normal(np.ones((1, 3)), np.full((1, 3), 2.0), low=0)
    rows = totals(panel, distribution, history)
    assert rows[list(COLUMNS[1:])].to_numpy() == pytest.approx(distribution.quantiles()[0])


def test_a_month_under_way_holds_its_actuals_and_one_cut_short_says_so():
    panel, history = panel_of(np.full((2, 70), 10.0), 28)
    months = totals(panel, normal(np.full((2, 28), 11.0), np.ones((2, 28))), history, over=["month"])
    march, april = months.query("level == 'job' and span == 'month'").itertuples()
    assert (march.first_time, march.last_time) == (pd.Timestamp("2024-03-01"), pd.Timestamp("2024-03-31"))
    assert (march.so_far, march.forecast, march.complete) == (200, 200 + 2 * 21 * 11, True)
    assert (april.last_time, april.forecast, april.complete) == (pd.Timestamp("2024-04-07"), 2 * 7 * 11, False)


def test_a_year_that_began_before_the_history_is_not_complete():
    panel, history = panel_of(np.ones((1, 4)), 3, "2024-09-01", Calendar(unit="month"))
    year = one(totals(panel, normal(np.ones((1, 3)), np.ones((1, 3))), history, over=["year"]), "job", "year")
    assert (year["first_time"], year["forecast"], year["complete"]) == (pd.Timestamp("2024-06-01"), 7, False)


def test_series_that_have_ended_are_late_or_are_ahead_all_count_once():
    y = np.full((4, 71), 10.0)  # up to March 11, which only the last has reached
    y[0, -8:], y[1, -3:], y[2, -1:] = np.nan, np.nan, np.nan
    whole, history = panel_of(y, 21, "2024-03-11")
    panel = replace(whole.take(np.arange(1, 4)), origins=np.array([69, 69, 70]))
    table = totals(panel, normal(np.full((3, 21), 10.0), np.ones((3, 21))), history, over=["month"])
    months = table.query("span == 'month'").set_index("member")
    assert months["forecast"].to_dict() == {"all": 960, "s0": 30, "s1": 310, "s2": 310, "s3": 310}
    assert months["so_far"].to_dict() == {"all": 320, "s0": 30, "s1": 80, "s2": 100, "s3": 110}
    assert one(table, "job", "1")["forecast"] == 30


@pytest.mark.parametrize(("last", "hours"), [("2024-03-30 20:00", 23), ("2024-10-26 20:00", 25)])
def test_a_day_on_which_the_clocks_change_has_its_own_hours(last, hours):
    panel, history = panel_of(np.ones((1, 100)), 41, last, Calendar(unit="minute", every=60, zone="Europe/Berlin"))
    table = totals(panel, normal(np.ones((1, 41)), np.ones((1, 41))), history, 40, over=["day"])
    assert table.query("level == 'job' and span == 'day'")["forecast"].tolist()[:2] == [24, hours]


def test_quantiles_are_named_by_their_percent():
    assert list(quantile_columns([0.001, 0.02, 0.5, 0.98, 0.995]))[7:] == ["q00_1", "q02", "q98", "q99_5"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quantiles": [98]}, "such as 0.98"),
        ({"quantiles": [float("nan")]}, "such as 0.98"),
        ({"over": ["fortnight"]}, "'fortnight' is neither"),
        ({"over": [0]}, "'0' is neither"),
        ({"over": [8]}, "horizon of at least 8"),
        ({"over": ["week"]}, "a value each month"),
        ({"by": ["colour"]}, "cannot total by 'colour'; name one of kind"),
    ],
)
def test_a_mistake_is_named(settings, message):
    panel, _ = panel_of(np.ones((1, 9)), 7, "2024-03-01", Calendar(unit="month"), {"kind": ["a"]})
    with pytest.raises(UsageError, match=message):
        check_totals(split_settings(horizon=7, **settings)[0].totals, panel)
