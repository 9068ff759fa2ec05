"""Storage and arrays follow the live data, and nothing that users see depends on what is left out of them."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import siftcast
from siftcast.api import prepare
from siftcast.core import limits
from siftcast.core.data import scope
from siftcast.core.data.dataset import build_dataset
from siftcast.core.data.history import History
from siftcast.core.data.intake import recent
from siftcast.core.errors import DataRejected
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import split_settings
from siftcast.store.exports import export
from siftcast.store.loading import load_history
from tests.sources.feeding import COLUMNS, Feed

START = pd.Timestamp("2020-01-01")
QUICK = {"models": ["seasonal_naive"], "reduction": False}


def lives(spans):
    """Rows for each name's (first day, day after the last[, days between rows])."""
    rows = pd.DataFrame([(name, day) for name, span in spans.items() for day in range(*span)], columns=["shop", "at"])
    units = np.random.default_rng(0).normal(50, 5, len(rows)).round(2)
    return rows.assign(at=START + pd.to_timedelta(rows["at"], "D"), units=units)


def churn(days):
    """Ten series at any time, of which one is replaced every other day."""
    return lives({f"s{n}": (max(2 * n - 18, 0), min(2 * n + 2, days)) for n in range(days // 2 + 9)})


def day(number):
    return START + timedelta(days=number)


def prepared(rows, **settings):
    task, reading = split_settings(horizon=2, **COLUMNS, **settings)
    return prepare(pull_frame(rows, task, reading), task, rows["at"].max()), task


def test_an_ageing_fleet_stores_in_step_with_its_rows_and_loads_only_what_is_live(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)  # a twentieth of every series by every day
    monkeypatch.setattr(recent, "_MAX_CELLS", 50_000)
    feed, every, packed, loaded = Feed(tmp_path, **QUICK), churn(2000), [], []
    for days in (1000, 2000):
        feed.write(rows := every[every["at"] < day(days)])
        feed.take(day(days))
        assert feed.cycle(day(days)).status == "published"
        packed.append(feed.sql("select sum(length(data)) from siftcast_block").iloc[0, 0])
        loaded.append(load_history(feed.run)[0].values["value"].shape)

        last = rows.groupby("shop")["at"].max()
        live = set(last.index[last >= day(days - 1 - 28)])
        states = feed.sql("select series, state from siftcast_series").set_index("series")["state"]
        assert set(states.index[states == "inactive"]) == set(last.index) - live
        assert set(feed.sql("select series from siftcast_latest")["series"]) == live
    assert packed[1] < 2.5 * packed[0]  # a column for every series so far would make it four times
    assert loaded[0] == loaded[1]
    assert len(export(feed.database, "test", "observations")) == len(every)


def test_a_series_that_ended_long_ago_is_corrected_and_comes_back(tmp_path, database_url):
    feed, rows = Feed(tmp_path, url=database_url, **QUICK), churn(400)
    feed.write(rows)
    feed.cycle(day(400))
    detail = feed.sql("select detail from siftcast_series where series = 's20'").iloc[0, 0]
    assert detail == "no value since 2020-02-11"

    old = rows.index[rows["shop"] == "s20"]
    rows.loc[old[3], "units"] = 47
    feed.write(pd.concat([rows.drop(old[10]), lives({"s20": (399, 400)})]))
    outcome = feed.cycle(day(400))
    assert (outcome.new_rows, outcome.corrected_rows) == (3, 2)
    assert len(feed.sql("select * from siftcast_latest where series = 's20'")) == 2
    feed.take(day(400))
    panel = feed.panel()
    assert np.isfinite(panel.y[panel.ids.index("s20")]).sum() == 20


def test_one_long_series_does_not_set_the_width_of_all(tmp_path, monkeypatch):
    monkeypatch.setattr(scope, "SMALL_GRID", 1000)
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    rows = lives({"long": (0, 2000)} | {f"s{n}": (1920, 2000) for n in range(99)})
    feed = Feed(tmp_path, **QUICK)
    feed.write(rows)
    feed.take(day(2000))
    one_off, stored = prepared(rows)[0].dataset.panel, feed.panel()
    assert one_off.y.size <= scope.EMPTIEST * np.isfinite(one_off.y).sum()
    assert np.isfinite(one_off.y).sum() == 99 * 80 + one_off.width and one_off.width > 300
    np.testing.assert_equal(stored.y[pd.Index(stored.ids).get_indexer(one_off.ids)], one_off.y)
    assert len(feed.stored()) == len(rows)


def test_the_limit_on_cells_counts_those_that_are_live(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 10_000)
    assert prepared(churn(1000))[0].dataset.panel.size == 24
    with pytest.raises(DataRejected, match="20 series by 600 periods"):
        prepared(lives({f"s{n}": (0, 600) for n in range(20)}))


@given(st.lists(st.integers(0, 500), min_size=1, max_size=30))
def test_the_width_is_the_largest_that_is_full_enough(ages):
    ages = np.array(ages)
    full = [w for w in range(2001) if len(ages) * w <= scope.EMPTIEST * np.minimum(ages, w).sum()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scope, "SMALL_GRID", 0)
        assert scope._filled_width(ages) == max(full)


@pytest.mark.parametrize(
    "settings",
    [{}, {"gaps": "zero"}, {"ignore": [{"from": day(300), "to": day(390)}]}],
    ids=["plain", "zeros", "ignore"],
)
@pytest.mark.parametrize("seed", range(3))
def test_leaving_series_out_changes_no_state_and_no_value(settings, seed):
    rng = np.random.default_rng(seed)
    spans = {f"s{n}": (*np.sort(rng.integers(0, 420, 2)).clip(max=400), rng.choice([1, 1, 30])) for n in range(40)}
    found, task = prepared(lives(spans | {"now": (350, 400)}), frequency="daily", **settings)
    whole = build_dataset(History.from_frame(found.validation.accepted), task, found.validation.memory)
    assert (len(found.history.ids) < len(whole.states)) == ("gaps" not in settings)
    assert sorted(found.dataset.states.to_numpy().tolist()) == sorted(whole.states.to_numpy().tolist())
    assert (found.dataset.panel.ids, found.dataset.panel.start) == (whole.panel.ids, whole.panel.start)
    np.testing.assert_equal(found.dataset.panel.y, whole.panel.y)


def test_a_total_under_way_counts_the_series_that_have_ended(tmp_path):
    rows = pd.concat([churn(600), lives({f"lasting{n}": (0, 600) for n in range(10)})])
    so_far = rows.loc[rows["at"].dt.year == 2021, "units"].sum()
    totals = siftcast.totals(rows, 2, over="year", as_of=day(600), **COLUMNS, **QUICK)
    assert totals.query("level == 'job' and span == 'year'")["so_far"].item() == pytest.approx(so_far)
    feed = Feed(tmp_path, totals={"over": ["year"]}, **QUICK)
    feed.write(rows)
    feed.cycle(day(600))
    stored = feed.sql("select so_far from siftcast_totals where level = 'job' and span = 'year'")
    assert stored["so_far"].item() == pytest.approx(so_far)


def test_a_series_that_seldom_reports_is_in_the_totals_that_it_is_forecast_for(tmp_path):
    feed = Feed(tmp_path, totals={"over": [2]}, frequency="daily", **QUICK)
    feed.write(lives({"a": (0, 400), "b": (0, 400), "seldom": (0, 330, 40), "z": (0, 400)}))
    feed.cycle(day(400))
    own = feed.sql("select series, sum(forecast) as total from siftcast_latest group by series order by series")
    totals = feed.sql("select member, forecast from siftcast_totals where level = 'series' order by member")
    assert totals["member"].tolist() == own["series"].tolist() == ["a", "b", "seldom", "z"]
    np.testing.assert_allclose(totals["forecast"], own["total"], rtol=0.2)


def test_flags_beyond_the_newest_target_put_no_series_out_of_date():
    planned = lives({"a": (100, 200), "b": (100, 200)}).assign(units=np.nan)
    rows = pd.concat([lives(dict.fromkeys("abc", (0, 100))), planned]).assign(stocked=1)
    assert prepared(rows, available="stocked")[0].dataset.panel.ids == ("a", "b", "c")
