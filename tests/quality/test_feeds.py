import numpy as np
import pandas as pd
import pytest

from siftcast.core.errors import DataRejected, UsageError
from tests.quality.helpers import days, panel, prepared, rows, through_forecast

BETWEEN = "expect_column_values_to_be_between"


def scaled(frame, factor, since="2024-03-01", series=None):
    chosen = (frame["time"] >= since) & (frame["series"] == series if series else True)
    return frame.assign(y=frame["y"].mask(chosen, frame["y"] * factor))


def expecting(action, name=BETWEEN, **settings):
    return {"checks": {"expectations": [{"expect": name, "settings": settings, "action": action}]}}


@pytest.mark.parametrize("factor", [100, 1000, 0.01, 0.001])
def test_a_change_of_unit_is_held_until_it_is_mended(service, factor):
    job = service()
    job.run(days(60))
    assert [job.run(scaled(days(count), factor)) for count in (61, 62)] == ["rejected"] * 2
    assert job.failed["unit_change"]["alert"]
    assert job.run(days(63)) == "published"
    assert job.observations["value"].tolist() == days(63)["y"].tolist()


def test_a_change_of_unit_can_be_accepted_as_its_message_says(service):
    job = service()
    job.run(days(60))
    job.run(scaled(days(61), 1000))
    assert "checks.accept_unit_change: 2024-03-01" in job.last.error
    job.settings["checks"] = {"accept_unit_change": "2024-03-01"}
    assert [job.run(scaled(days(count), 1000)) for count in (61, 62, 70)] == ["published"] * 3
    assert len(job.observations) == 70


def test_a_history_restated_in_another_unit_is_held(service):
    job = service()
    job.run(days(60))
    assert job.run(scaled(days(61), 100, since="2024-01-01")) == "rejected"


def test_one_restated_series_overwrites_none_of_its_history(service):
    job = service()
    job.run(panel(12, 90))
    assert job.run(scaled(panel(12, 91), 100, since="2024-01-01", series="s03")) == "published"
    assert job.observations["value"].max() < 200


def test_one_series_in_a_new_unit_stays_held_and_stops_no_other(service):
    job = service()
    job.run(panel(12, 60))
    for count in (61, 90, 120, 150):
        frame = panel(12, count)
        assert job.run(scaled(frame, 100, series="s03")) == "published"
        assert job.failed["unit_change"]["alert"]
    assert job.observations["value"].max() < 200
    assert job.states["s03"] == "failed"
    job.run(frame)
    assert (job.states["s03"], "unit_change" in job.failed) == ("ok", False)


def test_a_first_pull_that_ends_in_a_new_unit_is_not_forecast_from(publish):
    found = publish(scaled(days(63), 1000), 2)
    assert "change of unit" in found.said and found.forecasts["forecast"].max() < 200


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("climb", [[3, 11, 16, 35, 70, 120, 170, 230, 210, 180, 160], [8, 30, 160, 190, 170, 150]])
def test_a_climb_is_growth_however_high_it_gets(publish, climb, size):
    values = [1, 2, 2, 1, 2, 3, 2] * 8 + climb
    times = pd.date_range("2024-01-06", periods=len(values), freq="7D")
    found = publish(pd.concat([rows(times, f"s{i}").assign(y=values) for i in range(size)]), 1)
    assert "unit" not in found.said and found.times("s0") == [times[-1] + pd.Timedelta(days=7)]


def test_one_more_spike_of_a_spiky_series_passes():
    frame = days(60)
    frame.loc[[30, 41, 59], "y"] *= [12, 20, 95]
    assert "unit" not in through_forecast(frame, 1).said


@pytest.mark.parametrize("remains", [[0, 0, 0], [4.1, 3.7, 4.4], [1, 1, 2], [0.9, 0, 1.8]])
def test_a_real_collapse_warns_and_passes(service, remains):
    job, frame = service(), days(63).round({"y": 0})
    job.run(frame.head(60))
    assert job.run(frame.assign(y=[*frame["y"][:60], *remains])) == "published"
    assert "collapse" in job.failed and len(job.observations) == 63


def test_a_frozen_feed_is_an_alert_and_not_drift(service):
    job, frame = service(), days(160)
    frame.loc[90:149, "y"] = frame["y"][89]
    job.run(frame.head(90))
    for count in (92, 93, 94, 95, 96, 120, 150):
        assert job.run(frame.head(count)) == "published"
        assert job.failed["frozen"]["alert"] and not job.last.drift
    job.run(frame)
    assert "frozen" not in job.failed


@pytest.mark.parametrize(("repeats", "blank"), [(6, 6), (30, 0)])
def test_a_frozen_value_is_not_learnt_until_it_has_lasted_for_weeks(repeats, blank):
    frame = days(100)
    frame.loc[100 - repeats :, "y"] = frame["y"][99 - repeats]
    assert np.isnan(prepared(frame).dataset.panel.y).sum() == blank


@pytest.mark.parametrize("values", [[7] * 60, np.repeat([1.5, 1.75, 2, 2.25], 15), [3, 5] * 25 + [0] * 10])
def test_series_that_repeat_by_nature_are_not_frozen(values):
    assert "frozen" not in through_forecast(days(60).assign(y=values), 1).said


def test_half_of_the_series_is_a_volume_warning(service):
    job, frame = service(), panel(10, 41)
    job.run(panel(10, 40), as_of="2024-02-09")
    assert not job.failed
    assert job.run(frame[frame["series"] < "s05"], as_of="2024-02-10") == "published"
    assert set(job.failed) == {"volume", "coverage"}


def test_a_feed_that_stops_raises_an_alert(service):
    job = service()
    job.run(days(40), as_of="2024-02-10")
    assert job.run(as_of="2024-02-20") == "no_new_data"
    assert job.failed["freshness"]["alert"]


def test_any_check_can_reject(publish):
    with pytest.raises(DataRejected, match="newest value is from 2024-02-09"):
        publish(days(40), 1, checks={"freshness": "reject"})


def test_values_beyond_the_jobs_bounds_are_set_aside(publish):
    frame = days(40)
    frame.loc[33, "y"] = 400
    found = publish(frame, 7, max=150)
    assert "outside" in found.said and found.forecasts["q95"].max() <= 150


@pytest.mark.parametrize(("action", "stored"), [("warn", 40), ("set_aside", 38), ("reject", 0)])
def test_the_users_expectations_decide(service, action, stored):
    job = service(known="price", **expecting(action, column="price", min_value=0))
    job.run(days(40).assign(price=[-1, -2] + [3] * 38))
    assert job.failed[f"{BETWEEN}(price)"]["rows"] == 2
    assert len(job.observations) == stored


@pytest.mark.parametrize(
    "job",
    [
        expecting("set_aside", column="time", min_value="2024-01-03"),
        expecting("set_aside", "expect_column_values_to_match_regex", column="series", regex="^a"),
        expecting("set_aside", "expect_column_pair_values_a_to_be_greater_than_b", column_A="y", column_B="price"),
    ],
)
def test_expectations_see_every_column_by_its_own_name(job):
    frame = days(40).assign(series=["b"] * 2 + ["a"] * 38, price=[999] * 2 + [1] * 38)
    assert "2 rows" in through_forecast(frame, 1, past="price", **job).said


def test_known_ahead_rows_do_not_fail_an_expectation_of_the_target():
    frame = days(43).assign(price=1.0, y=lambda f: f["y"][:40])
    job = expecting("reject", "expect_column_values_to_not_be_null", column="y")
    assert through_forecast(frame, 3, known="price", **job).times()[0] == pd.Timestamp("2024-02-10")


@pytest.mark.parametrize(
    ("job", "cure"),
    [
        (expecting("warn", "expect_column_values_to_be_betwen", column="y"), f"Did you mean '{BETWEEN}'"),
        (expecting("warn", column="prize", min_value=0), "the job has"),
        (expecting("warn", column="y", minimum=0), "minimum"),
        (expecting("warn", "expect_column_values_to_match_regex", column="series", regex="("), "could not run"),
    ],
)
def test_a_wrong_expectation_is_the_jobs_fault(job, cure):
    with pytest.raises(UsageError, match=cure):
        through_forecast(days(40), 1, **job)
