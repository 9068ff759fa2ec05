from datetime import date

import numpy as np
import pandas as pd
import pytest

from siftcast.core.errors import DataRejected, UsageError
from tests.quality.helpers import days, panel, prepared, rows, through_forecast


def blanks(found, series="a"):
    """The times at which the panel has no target."""
    one = found.dataset.panel
    columns = np.flatnonzero(np.isnan(one.y[one.ids.index(series)]))
    return list(one.calendar.local(one.start + columns).strftime("%Y-%m-%d"))


def states(found):
    return found.dataset.states.set_index("series")["state"].to_dict()


def test_ignored_history_is_blank_for_the_series_named():
    ignore = [{"from": "2024-01-10", "to": date(2024, 1, 11), "series": "s01", "why": "strike"}, "2024-01-20"]
    found = prepared(panel(2, 40), ignore=ignore)
    assert blanks(found, "s00") == ["2024-01-20"]
    assert blanks(found, "s01") == ["2024-01-10", "2024-01-11", "2024-01-20"]
    assert len(found.validation.accepted) == 80 and not found.warnings


@pytest.mark.parametrize(
    ("frequency", "first", "last", "count"),
    [
        ("MS", "03-01", "06-01", 4),
        ("ME", "03-31", "06-30", 4),
        ("W-SUN", "03-15", "06-14", 14),
        ("h", "03-15", "06-15", 93 * 24),
    ],
)
def test_every_period_that_an_ignored_stretch_touches_is_blank(frequency, first, last, count):
    found = prepared(rows(pd.date_range("2020-01-01", "2020-12-31", freq=frequency)), ignore="2020-03-15..2020-06-15")
    assert (blanks(found)[0], blanks(found)[-1], len(blanks(found))) == (f"2020-{first}", f"2020-{last}", count)


@pytest.mark.parametrize("gaps", ["unknown", "zero"])
def test_a_series_without_rows_in_an_ignored_stretch_is_not_behind(gaps):
    frame = pd.concat([days(120), days(60, series="b"), days(10, series="gone")])
    found = prepared(frame, gaps=gaps, ignore="2024-03-01..2024-12-31")
    assert states(found) == {"a": "ok", "b": "ok", "gone": "inactive" if gaps == "unknown" else "ok"}
    assert len(blanks(found, "b")) == 60 and set(found.dataset.panel.origins) == {119}


@pytest.mark.parametrize("sold", [0, np.nan])
@pytest.mark.parametrize("gaps", ["unknown", "zero"])
@pytest.mark.parametrize("flags", [(1, 0), (True, False), ("Yes", "no"), (37, 0)])
def test_a_stock_out_to_the_last_day_is_blank_and_moves_no_origin(flags, gaps, sold):
    frame, out = days(100), np.arange(100) >= 60
    frame = frame.assign(y=frame["y"].mask(out, sold), stock=np.where(out, flags[1], flags[0]))
    found = prepared(frame, available="stock", gaps=gaps)
    assert len(blanks(found)) == 40 and found.dataset.panel.origins.tolist() == [99]
    assert states(found) == {"a": "ok"} and not found.warnings and not found.dataset.panel.past


def test_a_week_that_ran_out_on_one_day_is_blank():
    frame = days(70).assign(stock=["yes"] * 9 + ["no"] + ["yes"] * 60)
    assert blanks(prepared(frame, available="stock", frequency="weekly", aggregate="sum")) == ["2024-01-08"]


def test_a_job_forecasts_demand_through_a_stock_out_and_scores_none_of_it(service):
    job, frame = service(available="stock"), days(130).assign(stock=[1] * 100 + [0] * 30)
    frame["y"] *= frame["stock"]
    for count in (99, 100, 101, 103, 130):
        assert job.run(frame.head(count)) == "published"
        assert job.latest["time"][0] == frame["time"][count - 1] + pd.Timedelta(days=1)
        assert job.latest["forecast"].between(80, 120).all() and not job.last.drift and set(job.failed) <= {"freshness"}
    assert len(job.observations) == 130
    assert scored(job) == 1


def scored(job):
    count = job.sql("select coalesce(sum(points), 0) as points from siftcast_step_error")["points"][0]
    assert count == len(job.sql("select * from siftcast_accuracy"))
    return count


def test_history_that_is_ignored_afterwards_leaves_the_scores_and_can_return(service):
    job = service()
    job.run(days(60))
    job.run(days(63))
    for ignore, count in (["2024-03-01..2024-03-02"], 1), ([], 3):
        job.settings["ignore"] = ignore
        assert (job.run(), scored(job), len(job.observations)) == ("published", count, 63)


def test_a_wide_tables_total_is_no_series():
    months = pd.date_range("2023-01-01", periods=12, freq="MS").strftime("%Y-%m")
    shops = pd.DataFrame(np.arange(24).reshape(2, 12) + 10, columns=months).assign(shop=["a", "b"])
    frame = pd.concat([shops, shops.sum().to_frame().T.assign(shop="Total")])[["shop", *months]].infer_objects()
    found = through_forecast(frame, 1, id=None, time=None, target=None)
    assert set(found.forecasts["series"]) == {"a", "b"} and "total of the others" in found.said
    assert "failed" not in found.said


def test_words_and_names_that_mean_nothing_are_reported():
    assert "'out'" in prepared(days(30).assign(stock=["in", "out"] * 15), available="stock").warnings[0]
    assert "'A'" in prepared(days(30), ignore={"from": "2024-01-05", "series": "A"}).warnings[0]


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"ignore": "2024-02-01..2024-01-01"}, "swap from and to"),
        ({"ignore": [{"to": "2024-01-01"}]}, "ignore.from is missing"),
        ({"ignore": [{"from": "2024-01-01", "until": "2024-01-05"}]}, "unknown key 'until'"),
        ({"ignore": "2020-01-01..2030-01-01"}, "No value is left"),
        ({"events": {"sale": ["July"]}}, "'July' is not a date"),
    ],
)
def test_a_mistake_names_its_cure(settings, cure):
    with pytest.raises((UsageError, DataRejected), match=cure):
        prepared(days(30), **settings)


def test_events_reach_the_panel():
    events = {"sale": ["2024-07-07..2024-07-16", date(2024, 1, 5)], "fair": "2024-03-01"}
    assert prepared(days(30), events=events).dataset.panel.events == {
        "sale": ((date(2024, 1, 5),) * 2, (date(2024, 7, 7), date(2024, 7, 16))),
        "fair": ((date(2024, 3, 1),) * 2,),
    }


def test_events_come_from_a_file_or_a_frame(tmp_path):
    (file := tmp_path / "events.csv").write_text("Name;From;To\nsale;14.07.2024;16.07.2024\n;;\nfair;01.03.2024;\n")
    frame = pd.DataFrame({"name": ["sale", "fair"], "from": ["2024-07-14", "2024-03-01"], "to": ["2024-07-16", None]})
    expected = {"sale": ((date(2024, 7, 14), date(2024, 7, 16)),), "fair": ((date(2024, 3, 1),) * 2,)}
    for events in file, {"path": str(file)}, frame:
        assert prepared(days(30), events=events).dataset.panel.events == expected
    with pytest.raises(UsageError, match="row 2 of the events has no date"):
        prepared(days(30), events=frame.assign(to=["2024-07-16", "soon"]))


def test_only_a_change_to_an_events_name_or_past_dates_starts_a_search(service):
    job = service(events={"sale": ["2024-01-10", "2024-03-02"]})
    job.run(days(60), "2024-02-29")
    for count, (events, reason) in enumerate(
        [
            ({"sale": ["2024-01-10", "2024-03-02", "2024-06-01"]}, None),
            ({"sale": ["2024-01-11", "2024-03-02"]}, "job_changed"),
            ({"fair": ["2024-01-11", "2024-03-02"]}, "job_changed"),
        ]
    ):
        job.settings["events"] = events
        assert (job.run(as_of=f"2024-03-0{count + 3}"), job.last.search_reason) == ("published", reason)
