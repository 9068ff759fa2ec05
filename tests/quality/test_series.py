import numpy as np
import pandas as pd
import pytest

from siftcast.core.errors import DataRejected
from tests.quality.helpers import days, panel, prepared, rows, through_forecast


def staggered(**lengths):
    return pd.concat([days(count, series=name, seed=count) for name, count in lengths.items()])


def test_a_late_series_covers_the_same_dates_and_a_silent_one_is_left_out(publish):
    found = publish(staggered(a=150, b=148, c=60), 3)
    assert found.times("a") == found.times("b") == list(pd.date_range("2024-05-30", periods=3))
    assert not found.times("c")


def test_an_inactive_series_returns(service):
    job = service()
    job.run(staggered(a=150, b=148, c=60))
    assert job.states == {"a": "ok", "b": "late", "c": "inactive"}
    job.run(staggered(a=151, b=151, c=60))
    assert job.states == {"a": "ok", "b": "ok", "c": "inactive"}
    job.run(pd.concat([staggered(a=152, b=152, c=60), days(152, series="c").tail(1)]))
    assert job.states["c"] in ("ok", "fallback")
    assert job.latest.groupby("series")["time"].min().tolist() == [pd.Timestamp("2024-06-01")] * 3


def test_a_series_that_is_ahead_gets_its_full_horizon(publish):
    found = publish(staggered(a=62, b=60, c=60), 3)
    assert found.times("a") == list(pd.date_range("2024-03-03", periods=3))
    assert found.times("b") == list(pd.date_range("2024-03-01", periods=3))


def test_one_mistyped_year_does_not_retire_the_other_series(publish):
    found = publish(pd.concat([panel(3, 60), rows(["2025-02-01"], "s00")]), 1)
    assert found.times("s01") == found.times("s02") == [pd.Timestamp("2024-03-01")]


def test_a_series_with_no_usable_row_has_a_state_and_a_reason(service):
    job = service()
    job.run(pd.concat([days(60), days(2, series="b").assign(y="oops"), days(1, series="x" * 600)]))
    assert job.states == {"a": "ok", "b": "failed"}
    assert job.sql("select detail from siftcast_series where series = 'b'")["detail"][0] == "no usable value yet"


def test_a_series_that_sells_nothing_is_not_late(service):
    job = service(gaps="zero")
    for count in (1500, 1501):  # the second cycle loads only recent history, in which b has no row
        assert job.run(pd.concat([days(count, "2020-01-01"), days(50, "2020-01-01", series="b")])) == "published"
        assert job.states == {"a": "ok", "b": "ok"}
        assert job.latest.query("series == 'b'")["q50"].tolist() == pytest.approx([0, 0, 0], abs=1)


def test_a_first_negative_value_lifts_the_floor_for_good(service):
    job, frame = service(), days(200).assign(y=lambda f: (f["y"] * 1000) % 5)
    job.run(frame.head(60))
    assert job.latest["q05"].min() == 0
    frame.loc[60, "y"] = -0.5
    job.run(frame.head(61))
    job.run(frame.tail(20))
    assert job.latest["q05"].min() < 0


def test_a_text_level_first_seen_in_the_future_gives_a_forecast(publish):
    frame = days(63).assign(sky=["sun", "rain"] * 30 + ["snow"] * 3, y=lambda f: f["y"][:60])
    assert publish(frame, 3, known="sky", models=["linear"]).forecasts["forecast"].between(70, 130).all()


def test_a_span_past_the_limit_is_refused_before_it_is_allocated():
    times = [pd.date_range(f"{year}-01-01", periods=200, freq="min") for year in (1990, 2005, 2020)]
    with pytest.raises(DataRejected, match="limit of 6,000,000"):
        through_forecast(rows(times[0].append(times[1:])), 1)


@pytest.mark.parametrize("behind", [1, 2, 7, 20])
@pytest.mark.parametrize("settings", [{"aggregate": "sum"}, {"aggregate": "count"}, {"gaps": "zero"}])
def test_a_series_that_is_never_empty_is_late_and_not_at_zero(settings, behind):
    sparse = days(150, series="sparse").iloc[::9]
    dataset = prepared(pd.concat([staggered(a=150, b=150, c=150 - behind), sparse]), **settings).dataset
    assert dataset.states["state"].tolist() == ["ok", "ok", "late", "ok"]
    late, rare = (dataset.panel.y[dataset.panel.ids.index(name)] for name in ("c", "sparse"))
    assert np.isnan(late[-behind:]).all() and rare[-5:].tolist() == [0] * 5


def test_one_early_series_does_not_give_the_others_a_day_of_zeros():
    frame = pd.concat([staggered(a=151, b=150, c=150, d=150), days(150, series="sparse").iloc[::9]])
    dataset = prepared(frame, aggregate="sum").dataset
    assert dataset.panel.origins.tolist() == [150, 149, 149, 149, 149] and set(dataset.states["state"]) == {"ok"}


def test_a_series_that_is_often_empty_is_late_only_after_an_unusual_silence():
    weekdays = days(154, series="b").loc[lambda frame: frame["time"].dt.day_of_week < 5]
    for count, state in ((154, "ok"), (159, "late")):
        found = prepared(pd.concat([days(count), days(count, series="c"), weekdays]), aggregate="sum")
        assert found.dataset.states.set_index("series")["state"]["b"] == state


def test_each_series_is_known_to_have_been_negative_or_not():
    frame = panel(2, 60)
    frame.loc[3, "y"] = -1
    assert prepared(frame).dataset.panel.negative.tolist() == [True, False]


@pytest.mark.parametrize("settings", [{"gaps": "zero"}, {"aggregate": "sum"}])
def test_a_row_that_is_set_aside_is_no_zero(settings):
    frame = panel(2, 60).assign(sky="sun").astype({"y": object}).drop(index=20)
    frame.loc[10, "y"] = "oops"
    y = prepared(frame, past="sky", **settings).dataset.panel.y
    assert np.isnan(y[0, 10]) and y[0, 20] == 0 and np.isnan(y).sum() == 1


def test_a_negative_neighbour_lifts_no_floor(publish):
    falling = days(60).assign(y=np.linspace(300, 10, 60))
    found = publish(pd.concat([falling, days(60, series="refunds", level=-50)]), 10, models=["smoothing"]).forecasts
    lowest = found.groupby("series")["q05"].min()
    assert lowest["a"] == 0 and lowest["refunds"] < -40


@pytest.mark.parametrize("as_of", [None, "2024-02-29"])
@pytest.mark.parametrize("settings", [{}, {"known": "price"}, {"gaps": "zero"}])
def test_a_series_with_only_future_rows_is_forecast_like_the_others(service, settings, as_of):
    frame = pd.concat([panel(3, 63), days(3, "2024-03-01", series="new"), days(3, "2024-03-20", series="later")])
    frame = frame.assign(y=frame["y"].where(frame["time"] < "2024-03-01"), price=2.0)
    job = service(**settings)
    assert job.run(frame, as_of) == "published"
    assert (job.states["new"], job.states["later"]) == ("fallback", "inactive")
    new = job.latest.query("series == 'new'")
    assert (
        new["time"].tolist() == list(pd.date_range("2024-03-01", periods=3)) and new["forecast"].between(70, 130).all()
    )
    frame.loc[frame["time"] == "2024-03-01", "y"] = 100
    assert job.run(frame) == "published" and len(job.sql("select * from siftcast_accuracy")) == 4


def test_a_launch_may_be_in_the_plan_alone(service, tmp_path):
    plan = pd.concat([days(3, "2024-03-01", series=name) for name in ("s00", "s01", "new")])
    plan.rename(columns={"y": "price"}).to_csv(tmp_path / "plan.csv", index=False)
    job = service(known="price", future=str(tmp_path / "plan.csv"))
    job.run(panel(2, 60).assign(price=100.0))
    assert job.latest.groupby("series").size().to_dict() == {"new": 3, "s00": 3, "s01": 3}


def test_a_series_whose_targets_are_all_hidden_is_no_launch():
    found = prepared(pd.concat([days(70), days(5, "2024-03-01", series="new")]), pd.Timestamp("2024-02-29"))
    assert found.dataset.states["series"].tolist() == ["a"]
