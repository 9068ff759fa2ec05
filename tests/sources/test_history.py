"""What later pulls, and changes to the job, do to the stored history."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from siftcast.core.errors import DataRejected, UsageError
from siftcast.store.runs import refuse_future
from tests.sources.feeding import COLUMNS, Feed

DAYS = pd.date_range("2024-01-01", periods=60)
DAILY = {"aggregate": "sum", "frequency": "daily"}


def sales(seed=0, each=1):
    rows = pd.MultiIndex.from_product([DAYS, ["a", "b"], range(each)], names=["at", "shop", "n"]).to_frame(False)
    return rows.drop(columns="n").assign(units=np.random.default_rng(seed).normal(100, 9, len(rows)).round(2))


def totals(rows):
    return {(shop, f"{at:%F}"): units for (shop, at), units in rows.groupby(["shop", "at"])["units"].sum().items()}


def loaded(folder, rows, **settings):
    feed = Feed(folder, **settings)
    feed.write(rows)
    feed.take()
    return feed


def test_a_late_sale_is_added_once_where_files_hold_only_new_rows_and_refused_otherwise(tmp_path):
    rows = sales(each=5)
    old, tonight = rows[:-10], pd.concat([rows[-10:], rows[-40:-39]])  # the late sale equals a stored one
    feed = loaded(tmp_path, old, **DAILY)
    feed.write(tonight)
    with pytest.raises(DataRejected, match=r"source\.only_new_rows"):
        feed.take()
    assert feed.stored() == pytest.approx(totals(old))

    feed.source["only_new_rows"] = True
    for grown in (tonight, tonight, pd.concat([tonight, rows[:1]])):
        feed.write(grown)
        feed.take()
        assert feed.stored() == pytest.approx(totals(pd.concat([old, grown])))


def test_a_day_sent_again_whole_replaces_its_total_and_a_moved_sale_counts_once(tmp_path):
    rows = sales()
    feed = loaded(tmp_path, rows, **DAILY)
    rows.loc[100, "units"] = 77
    feed.write(rows.loc[[100, 101, 118, 119]])
    feed.take()
    assert feed.stored() == pytest.approx(totals(rows))
    rows.loc[50, "at"] = DAYS[26]
    feed.write(rows[rows["shop"] == "a"])
    feed.take()
    assert feed.stored() == pytest.approx(totals(rows) | {("a", "2024-01-26"): 0})


def test_totals_stored_before_rows_were_kept_are_not_cut_by_a_window(tmp_path):
    rows = sales(each=3)
    feed = loaded(tmp_path, rows, aggregate="sum", frequency="weekly")
    before = feed.stored()
    with feed.database.begin() as connection:
        connection.exec_driver_sql("delete from siftcast_source_rows")
        connection.exec_driver_sql("delete from siftcast_memo where name = 'transactions'")
    for first in ("2024-02-06", "2024-02-13"):
        feed.write(rows[rows["at"] >= first])
        feed.take()
        assert feed.stored() == pytest.approx(before)


def test_a_deleted_row_leaves_with_its_score_but_a_purge_or_a_missing_series_stays(tmp_path, database_url):
    rows, feed = sales(), Feed(tmp_path, url=database_url)
    feed.write(rows)
    for day in (50, 52):
        feed.cycle(DAYS[day].to_pydatetime())
    assert feed.sql("select sum(points) from siftcast_step_error").iloc[0, 0] == 4
    gone = rows["at"] == DAYS[51]
    purged = rows["at"] < rows["shop"].map({"a": DAYS[10], "b": DAYS[30]})
    for sent in (rows[~gone & ~purged], rows[~gone & (rows["shop"] == "a")]):
        feed.write(sent)
        feed.cycle(DAYS[52].to_pydatetime())
        assert feed.stored() == totals(rows[~gone & (rows["at"] <= DAYS[52])])
    assert feed.sql("select sum(points) from siftcast_step_error").iloc[0, 0] == 2
    removed = feed.sql("select old_value from siftcast_revisions where new_value is null order by series")
    assert list(removed["old_value"]) == list(rows["units"][gone])


def test_late_rows_that_are_read_twice_delete_nothing(tmp_path):
    rows = sales()
    late = rows["at"].isin([*DAYS[45:56], DAYS[59]])
    feed = loaded(tmp_path, rows[~late])
    for _ in range(2):
        feed.write(rows[late])
        feed.take()
    assert feed.stored() == totals(rows)


@pytest.mark.parametrize("settings", [{}, {"gaps": "zero"}, DAILY])
@pytest.mark.parametrize("first", [0, 80])
def test_a_new_bound_takes_stored_values_out_until_it_is_lifted(tmp_path, settings, first):
    rows = sales()
    rows.loc[[20, 100], "units"] = -5
    feed = loaded(tmp_path, rows, **settings)
    feed.write(rows[first:])
    feed.settings["min"] = 0
    feed.take()
    assert feed.stored() == totals(rows.drop([20, 100]))
    assert np.argwhere(np.isnan(feed.panel().y)).tolist() == [[0, 10], [0, 50]]
    del feed.settings["min"]
    feed.take()
    assert feed.stored() == totals(rows)


@pytest.mark.parametrize("left", ["other days", "the past", "nothing", "in the source"])
def test_a_deleted_future_value_is_gone(tmp_path, left):
    rows, days = sales(), pd.date_range(DAYS[0], periods=62)
    plan = pd.DataFrame({"at": days, "promo": (days == days[-2]) * 1})
    future = {} if left == "in the source" else {"future": str(tmp_path / "plan.csv")}
    feed = Feed(tmp_path, columns={**COLUMNS, "known": "promo"}, **future)
    kept = {"the past": plan[:60], "nothing": plan[:0]}.get(left, plan.drop(60))
    for sent, expected in ((plan, 1), (kept, np.nan)):
        feed.write(sent, "plan.csv")
        feed.write(rows if future else rows.merge(sent.merge(rows[["shop"]][:2], "cross"), "right"))
        feed.take(datetime(2024, 2, 29))
        promo = feed.panel().known["promo"]
        np.testing.assert_equal(promo[:, 60], expected)
        assert (promo[:, :60] == 0).all()


def test_a_time_in_the_future_is_refused_and_a_job_that_is_stuck_there_recovers(tmp_path):
    with pytest.raises(UsageError, match="in the future"):
        refuse_future(datetime(2172, 1, 5))
    refuse_future(datetime.now())
    rows, feed = sales(), Feed(tmp_path)
    feed.write(rows)
    feed.cycle(datetime(2172, 1, 5))
    assert feed.cycle(datetime(2024, 2, 20)).status == "published"
    assert feed.stored() == totals(rows[rows["at"] <= "2024-02-20"])
    assert feed.sql("select min(time) from siftcast_latest").iloc[0, 0].startswith("2024-02-21")
    assert feed.cycle().as_of.year == datetime.now().year
    assert feed.stored() == totals(rows)


@pytest.mark.parametrize("settings", [{}, DAILY])
def test_another_source_under_the_same_name_is_refused_unless_it_is_the_same_data_or_says_so(tmp_path, settings):
    north, south = sales(), sales(seed=1)
    feed = loaded(tmp_path, north[:100], **settings)
    feed.source = {"path": feed.write(north, "moved.csv")}
    feed.take()
    for other in (south, south.assign(shop=south["shop"] + "2")):
        feed.source, feed.settings["horizon"] = {"path": feed.write(other, "south.csv")}, 9
        with pytest.raises(UsageError, match="`name`"):
            feed.take()
    assert feed.stored() == totals(north)
    assert feed.sql("select horizon from siftcast_job").iloc[0, 0] == 2
    feed.source = {"path": feed.write(south, "south.csv"), "moved": True}
    feed.take()
    assert feed.stored() == totals(south)


@pytest.mark.parametrize("settings", [{}, DAILY])
def test_renamed_columns_keep_their_history(tmp_path, settings):
    rows = sales().assign(price=lambda rows: rows.index % 7 + 10.0)
    feed = loaded(tmp_path, rows[:100], columns={**COLUMNS, "past": "price"}, **settings)
    feed.write(rows[80:].set_axis(["day", "store", "sold", "cost"], axis=1))
    feed.settings["columns"] = {"id": "store", "time": "day", "target": "sold", "past": "cost"}
    feed.take()
    assert feed.stored() == totals(rows)
    assert feed.panel().past["cost"].T.ravel().tolist() == list(rows["price"])


def test_a_lone_series_whose_column_is_renamed_needs_no_change_to_the_job(tmp_path):
    rows = sales().query("shop == 'a'").drop(columns="shop")
    feed = loaded(tmp_path, rows[:50], columns={})
    feed.write(rows[50:].set_axis(["day", "sold"], axis=1))
    feed.take()
    assert feed.stored() == totals(rows.assign(shop="units"))
