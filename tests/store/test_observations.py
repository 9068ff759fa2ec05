from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftcast.core.errors import UsageError
from siftcast.store.blocks import load_history, load_rows
from siftcast.store.database import prepare, reading, writing
from siftcast.store.exports import export
from siftcast.store.jobs import find_job, register, update_job
from siftcast.store.observations import Kept, in_stored_terms, write
from siftcast.store.series import find_series
from tests.store.helpers import START, Store, day, sales

_names = (f"job{n}" for n in count())
cells = st.tuples(st.sampled_from(["007", "7", "a'b", "Zürich"]), st.integers(-20, 20))
numbers = st.floats(allow_infinity=False) | st.sampled_from([1.0, 2.0])
pulls = st.lists(st.dictionaries(cells, numbers, min_size=1), min_size=1, max_size=4)


def rows_of(values, column="value"):
    series, days = zip(*values, strict=True)
    times = pd.to_datetime(list(days), unit="D").as_unit("us")
    cells = pd.Series(list(values.values()))
    cells = cells if cells.dtype == float else cells.astype("category")
    return pd.DataFrame({"series": pd.Categorical(series), "time": times, column: cells})


def keep(connection, job, run_id, rows):
    return write(connection, job, run_id, in_stored_terms(connection, job, rows), Kept())


def new_job(store, connection):
    job = register(connection, store.job.model_copy(update={"name": next(_names)}))
    update_job(connection, job.job_id, block_seconds=7 * 86_400)
    return find_job(connection, job.name)


@given(pulls=pulls, since=st.integers(-20, 20))
def test_rows_blocks_and_revisions_agree_with_a_dictionary(store, pulls, since):
    prepare(store.database)
    expected, replaced = {}, []
    with writing(store.database) as connection:
        job = new_job(store, connection)
        for run_id, values in enumerate(pulls, 1):
            news = {key: value for key, value in values.items() if value == value and expected.get(key) != value}
            kept = keep(connection, job, run_id, rows_of(values))
            assert (kept.new_rows, kept.corrected_rows) == (len(news), len(news.keys() & expected.keys()))
            replaced += [(run_id, expected[key], value) for key, value in news.items() if key in expected]
            expected |= news
        window = load_history(connection, job, ["value"], since * 86_400, find_series(connection, job.job_id))
        listed = load_rows(connection, job, ["value"], since * 86_400)

    rows = store.sql(f"select * from siftcast_observations where job = '{job.name}'")
    assert {(row.series, row.time.timestamp() // 86_400): row.value for row in rows.itertuples()} == expected
    revisions = store.sql(f"select run_id, old_value, new_value from siftcast_revisions where job = '{job.name}'")
    assert sorted(revisions.itertuples(index=False)) == sorted(replaced)
    loaded = {
        (window.ids[series], window.times[column].timestamp() // 86_400): value
        for (series, column), value in np.ndenumerate(window.values["value"])
        if value == value
    }
    assert loaded == {key: value for key, value in expected.items() if key[1] >= since}
    assert loaded == {(row.series, row.time.timestamp() // 86_400): row.value for row in listed.itertuples()}
    assert set(np.array(window.ids)[window.older]) == {name for name, when in expected if when < since}


def test_a_regressor_keeps_its_kind_and_its_levels_across_pulls(store):
    prepare(store.database)
    with writing(store.database) as connection:
        job = new_job(store, connection)
        for when, (event, price) in enumerate(
            [(np.nan, 2.5), ("sale", "3"), ("fair", "tbd"), (7.0, 4.0), ("sale", 1.0)]
        ):
            keep(connection, job, 1, rows_of({("a", when): event}, "x:event"))
            keep(connection, job, 1, rows_of({("a", when): price}, "x:price"))
        history = load_history(connection, job, ["x:event", "x:price"])
    assert [history.levels["x:event"][int(code)] for code in history.values["x:event"][0, 1:]] == [
        "sale",
        "fair",
        "7",
        "sale",
    ]
    np.testing.assert_equal(history.values["x:price"][0], [2.5, 3, np.nan, 4, 1])


def test_late_and_corrected_rows_are_taken_and_published_forecasts_stand(store):
    rows = sales(41, ["north"])
    store.run(rows.drop([35, 40]), day(40))
    published = store.sql("select * from siftcast_forecasts order by step")
    outcome = store.run(rows.assign(units=rows["units"].mask(rows.index == 37, 95)), day(41))
    assert (outcome.new_rows, outcome.corrected_rows) == (3, 1)
    assert store.sql("select old_value, new_value from siftcast_revisions").to_numpy().tolist() == [
        [rows["units"][37], 95]
    ]
    pd.testing.assert_frame_equal(
        store.sql("select * from siftcast_forecasts where run_id = 1 order by step"), published
    )
    assert len(export(store.database, "sales", "observations")) == 41


def test_a_bad_row_is_listed_once_until_it_is_mended(store):
    good = sales(42)
    bad = good.astype({"units": object})
    bad.loc[10, "units"] = "ten\0"
    store.run(bad, day(40))
    store.run(bad, day(41))
    listed = store.sql("select run_id, series, value from siftcast_rejected")
    assert listed.to_numpy().tolist() == [[2, "north", "ten\ufffd"]]
    assert store.run(good, day(41)).new_rows == 1
    assert store.sql("select * from siftcast_rejected").empty


def test_an_increment_mends_only_the_rows_that_it_brings(store):
    rows = sales(42, ["north"]).astype({"units": object})
    bad = rows.assign(units=rows["units"].mask(rows.index.isin([5, 38]), "?!"))
    store.run(bad, day(40))
    store.run(rows[35:], day(41), since=pd.Timestamp(day(36)))
    assert [time[:10] for time in store.column("select time from siftcast_rejected")] == ["2024-01-06"]


def test_a_repeated_hour_is_two_observations_at_two_instants(store):
    store.settings["timezone"] = "Europe/Berlin"
    times = pd.date_range("2025-10-20", "2025-10-26 05:00", freq="h", tz="Europe/Berlin")
    store.run(pd.DataFrame({"shop": "north", "date": times.tz_localize(None), "units": np.arange(len(times)) % 24.0}))
    rows = store.sql("select cast(time as text) as shown, utc as instant from siftcast_observations order by utc")
    assert list(pd.to_datetime(rows["instant"], utc=True)) == list(times)
    assert [text[11:16] for text in rows["shown"][-6:]] == ["01:00", "02:00", "02:00", "03:00", "04:00", "05:00"]
    assert export(store.database, "sales", "forecasts")["time"][0] == pd.Timestamp("2025-10-26 06:00+01:00")


def test_a_new_frequency_starts_the_history_afresh_and_deletes_nothing(store):
    rows = sales(140)
    store.run(rows)
    store.settings |= {"frequency": "weekly", "aggregate": "sum"}
    with pytest.raises(UsageError, match="Undo the change, or give the job a new name"):
        store.run(rows[rows["date"] >= START + pd.Timedelta(days=70)])
    assert store.column("select count(*) from siftcast_observations") == [280]

    outcome = store.run(rows)
    assert (outcome.status, outcome.search_reason) == ("published", "job_changed")
    assert store.column("select count(*) from siftcast_observations") == [40]
    assert store.column("select distinct run_id from siftcast_latest") == [outcome.run_id]
    assert store.column("select distinct run_id from siftcast_forecasts order by 1") == [1, outcome.run_id]
    assert store.column("select count(*) from siftcast_observation") == [320]
    assert store.run(rows).status == "no_new_data"


@pytest.mark.parametrize("view", ["observations", "forecasts", "latest", "accuracy"])
def test_sqlite_finds_one_series_without_a_scan(tmp_path, view):
    store = Store(f"sqlite:///{tmp_path}/a.db")
    prepare(store.database)
    with reading(store.database) as connection:
        plan = connection.exec_driver_sql(f"explain query plan select * from siftcast_{view} where series = 'a'").all()
    big = [step.detail for step in plan if step.detail.split()[1] in ("o", "f")]
    assert big
    assert all("moment=? AND series_key=?" in step for step in big)
