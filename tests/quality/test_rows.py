import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from siftcast.core.errors import DataRejected
from tests.quality.helpers import Service, days, panel, rows, through_forecast

WEEKLY = {"frequency": "weekly", "aggregate": "sum"}


def sales(first, last):
    """Three sales of 10 a day, two of them alike."""
    dates = pd.date_range(first, last)
    times = np.sort(np.concatenate([dates + pd.Timedelta(hours=hour) for hour in (9, 9, 17)]))
    return pd.DataFrame({"series": "a", "time": times, "y": 10.0})


def spoil(frame, places, text="oops"):
    frame = frame.astype({"y": object})
    frame.iloc[places, frame.columns.get_loc("y")] = text
    return frame


def test_lags_go_by_time_and_not_by_row(publish):
    frame = days(70).assign(y=lambda f: 10.0 * (1 + f["time"].dt.day_of_week))
    assert publish(frame.drop([64, 66]), 7).forecasts["q50"].tolist() == pytest.approx([10, 20, 30, 40, 50, 60, 70])


def test_a_gap_is_zero_only_if_the_job_says_so(publish):
    frame = days(70).assign(y=10.0).drop([64])
    assert publish(frame, 2).forecasts["q50"].tolist() == pytest.approx([10, 10])
    assert publish(frame, 2, gaps="zero").forecasts["q50"].tolist() == pytest.approx([10, 0], abs=0.5)


def test_a_row_delivered_twice_changes_nothing(publish):
    once, twice = publish(days(40), 3), publish(pd.concat([days(40), days(40).iloc[[5, 39]]]), 3)
    pd.testing.assert_frame_equal(once.forecasts, twice.forecasts)
    assert once.said == twice.said


def test_a_row_delivered_again_is_no_new_data(service):
    job = service()
    job.run(days(40))
    assert job.run(pd.concat([days(40), days(40).tail(1)])) == "no_new_data"


def test_two_values_for_one_time_are_set_aside_unless_the_job_combines_them(publish):
    frame = pd.concat([days(40).assign(y=5.0), days(40).assign(y=7.0).iloc[[33]]])
    said = publish(frame, 1).said
    assert "2 rows" in said and "'aggregate'" in said and "id column" in said
    assert publish(frame, 1, aggregate="sum").forecasts["q50"][0] == pytest.approx(12)


@pytest.mark.parametrize("as_of", [None, "2024-03-26 23:00"])
def test_an_unfinished_week_is_the_first_step(publish, as_of):
    frame = sales("2024-01-01", "2024-04-20" if as_of else "2024-03-26")
    found = publish(frame, 2, as_of=as_of, **WEEKLY)
    assert found.times()[0] == pd.Timestamp("2024-03-25")
    assert found.forecasts["q50"].tolist() == pytest.approx([210, 210])


def test_a_week_is_taken_once_the_clock_has_passed_its_end(service):
    job, frame = service(**WEEKLY), sales("2024-01-01", "2024-03-24")
    job.run(frame, as_of="2024-03-24 20:00")
    assert job.observations["time"].max().startswith("2024-03-11")
    assert job.run(as_of="2024-03-25 05:00") == "published"
    assert job.observations["value"].tolist() == [210] * 12


def test_weeks_may_start_on_another_day(publish):
    found = publish(sales("2024-01-07", "2024-03-26"), 1, frequency="weekly from sunday", aggregate="count")
    assert (found.times(), found.forecasts["q50"][0]) == ([pd.Timestamp("2024-03-24")], pytest.approx(21))


def test_a_rolling_export_does_not_cut_its_oldest_week_short(service):
    job = service(**WEEKLY)
    job.run(sales("2024-01-01", "2024-03-24"))
    job.run(sales("2024-02-01", "2024-03-31"))
    assert job.observations["value"].tolist() == [210] * 13


def test_a_period_read_again_from_a_database_is_replaced_whole(service, tmp_path):
    job = service(**WEEKLY)
    job.settings["source"] = {"database": f"sqlite:///{tmp_path / 'sales.db'}", "table": "sales"}
    late_sale = sales("2024-03-20", "2024-03-20").head(1)
    for frame in (sales("2024-01-01", "2024-03-26"), pd.concat([sales("2024-03-27", "2024-04-02"), late_sale])):
        with closing(sqlite3.connect(tmp_path / "sales.db")) as database:
            frame.to_sql("sales", database, if_exists="append", index=False)
        assert job.run() == "published"
    assert job.observations["value"].tolist() == [210] * 11 + [220, 210]


def test_late_and_corrected_rows_are_taken_and_published_forecasts_stay(service):
    job, frame = service(), days(11)
    job.run(frame.drop([5, 10]))
    before = job.sql("select * from siftcast_forecasts")
    corrected = frame.assign(y=frame["y"].mask(frame.index == 7, 123.0))
    assert job.run(corrected.iloc[[10, 5, 7]]) == "published"
    assert job.observations["value"].tolist() == corrected["y"].tolist()
    assert frame["y"][7] in job.sql("select * from siftcast_revisions").to_numpy()
    pd.testing.assert_frame_equal(job.sql("select * from siftcast_forecasts").head(len(before)), before)


def test_no_rows_reject_a_first_run_and_are_no_news_later(service):
    job = service()
    assert [job.run(frame) for frame in (days(0), days(30), days(0))] == ["rejected", "published", "no_new_data"]


def test_no_rows_are_refused_by_forecast():
    with pytest.raises(DataRejected, match="no row"):
        through_forecast(days(0), 3)


def test_a_few_bad_targets_are_set_aside_and_missing_markers_are_gaps(publish):
    frame = spoil(spoil(spoil(days(60), [3], "inf"), [20]), [30, 31, 32, 33], ["n/a", ".", ":", ""])
    found = publish(frame, 3)
    assert "2 rows" in found.said and len(found.times()) == 3


def test_the_right_rows_are_set_aside_from_a_table_checked_in_pieces(service, monkeypatch):
    monkeypatch.setattr("siftcast.quality.checks.PIECE", 25)
    job = service()
    job.run(spoil(days(60), [24, 25, 59]))
    assert sorted(job.sql("select time from siftcast_rejected")["time"]) == ["2024-01-25", "2024-01-26", "2024-02-29"]


def test_too_many_bad_targets_reject_a_first_pull(publish):
    frame = spoil(days(60), range(0, 60, 7))
    with pytest.raises(DataRejected, match=r"15% .* not a finite number"):
        publish(frame, 3)
    assert publish(frame, 3, checks={"max_bad_share": 0.2}).times()


def test_a_bad_night_is_measured_against_that_night_and_the_next_good_one_passes(service):
    job, frame = service(), panel(20, 62).sort_values("time", kind="stable")
    job.run(frame.head(20 * 60))
    job_state = job.latest
    spoiled = spoil(frame, range(20 * 60, 20 * 60 + 10))
    assert [job.run(spoiled.head(20 * 61)) for _ in range(2)] == ["rejected"] * 2
    pd.testing.assert_frame_equal(job.latest, job_state)
    assert job.run(spoiled) == "published"
    assert len(job.sql("select * from siftcast_rejected")) == 10


def test_new_rows_in_an_unreadable_date_format_reject_the_pull(service):
    job, frame = service(), panel(8, 60)
    job.run(frame)
    assert job.run(pd.concat([frame.astype({"time": str}), panel(8, 1).assign(time="Friday")])) == "rejected"


def test_old_rows_that_go_bad_together_reject_the_pull(service):
    job = service()
    job.run(days(100))
    assert [job.run(spoil(days(count), range(30))) for count in (101, 101, 102)] == ["rejected"] * 3


def test_an_old_bad_row_is_not_news_and_a_correction_clears_it(service):
    job = service()
    job.run(spoil(days(60), [10, 59]))
    assert job.sql("select value from siftcast_rejected")["value"].tolist() == ["oops", "oops"]
    assert job.run(spoil(days(60), [10, 59])[::-1]) == "no_new_data"
    assert job.run(spoil(days(61), [10, 59])) == "published"
    assert "value" not in job.failed
    job.run(days(61))
    assert job.sql("select * from siftcast_rejected").empty


@settings(max_examples=15, phases=[Phase.generate])
@given(st.data(), st.sampled_from(["D", "h", "W-SAT", "ME", "B"]))
def test_any_split_and_order_of_rows_leaves_the_same_observations(data, frequency):
    times = pd.date_range("2021-03-01", periods=data.draw(st.integers(4, 30)), freq=frequency)
    frame = pd.concat([rows(times, "a"), rows(times[1:], "b", seed=1)], ignore_index=True)
    order = data.draw(st.permutations(range(len(frame))))
    cuts = sorted(data.draw(st.sets(st.integers(3, len(frame) - 1), min_size=1, max_size=3)))
    with tempfile.TemporaryDirectory() as folder:
        job = Service(Path(folder), horizon=1, search="never")
        assert "rejected" not in [job.run(frame.iloc[part]) for part in np.split(order, cuts)]
        stored = job.observations
    assert list(zip(stored["series"], pd.to_datetime(stored["time"]), stored["value"], strict=True)) == list(
        frame.itertuples(index=False, name=None)
    )


@settings(max_examples=8, phases=[Phase.generate])
@given(st.integers(30, 55), st.sampled_from([np.nan, -1.0, 1e5, "oops"]))
def test_nothing_after_as_of_changes_the_result(day, replacement):
    frame = panel(3, 60).assign(price=lambda f: f["time"].dt.day, visits=lambda f: f["y"] * 2)
    as_of = frame["time"][day]
    later = frame["time"] > as_of
    changed = spoil(frame.assign(visits=frame["visits"].mask(later, 0)), np.flatnonzero(later), replacement)
    # With no target its rows would announce a launch, which is known ahead.
    newcomer = changed[later].assign(series="new", price=np.nan).drop_duplicates("time").fillna({"y": 5.0})
    job = {"as_of": as_of, "known": "price", "past": "visits", "models": ["linear"]}
    first, second = (through_forecast(each, 3, **job) for each in (frame, pd.concat([changed, newcomer])))
    pd.testing.assert_frame_equal(first.forecasts, second.forecasts)
    assert first.said == second.said
    assert "newest value" not in first.said
