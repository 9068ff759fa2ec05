from itertools import count

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftcast.core import search
from siftcast.core.errors import UsageError
from siftcast.flows.cycle import run_cycle
from siftcast.sources.jobfile import load_job
from siftcast.tasks.step import Host
from tests.store.helpers import Store, day, sales

_names = (f"job{n}" for n in count())


@pytest.fixture
def store(tmp_path):
    return Store(f"sqlite:///{tmp_path}/store.db")


def test_sunspots_publish_then_rest_then_retrain_then_drift(shared, store, tmp_path):
    rows = pd.read_csv(shared / "data/Sunspots.csv", index_col=0)
    (tmp_path / "job.yaml").write_text("name: sunspots\nsource: {path: spots.csv}\nhorizon: 120\n")

    def run(table):
        table.to_csv(tmp_path / "spots.csv")
        outcome = run_cycle(load_job(tmp_path / "job.yaml"), store.database)
        return outcome.status, outcome.new_rows, outcome.search_reason

    assert run(rows[:-13]) == ("published", len(rows) - 13, "first_run")
    latest = store.sql("select * from siftcast_latest order by step")
    assert list(latest["time"]) == list(pd.date_range("2020-01-31", periods=120, freq="ME"))
    assert store.column("select count(*) from siftcast_features where kept") > [0]
    assert run(rows[:-13]) == ("no_new_data", 0, None)
    assert store.column("select count(*) from siftcast_forecasts") == [120]
    assert run(rows[:-12]) == ("published", 1, None)
    rows.iloc[-12:, -1] += 150
    assert run(rows) == ("published", 12, "drift")


@settings(max_examples=4)
@given(later=st.lists(st.floats() | st.just("broken"), min_size=10, max_size=10), days=st.integers(50, 70))
def test_what_comes_after_as_of_changes_neither_forecasts_nor_features(store, later, days):
    rows = sales(days + 5).assign(visits=lambda rows: rows["units"] * 2).astype({"units": object, "visits": object})
    changed = rows.copy()
    changed.loc[changed["date"] > day(days), ["units", "visits"]] = [[value, value] for value in later]
    results = []
    for table in (rows, changed):
        name = next(_names)
        store.settings |= {"name": name, "reduction": True, "columns": store.settings["columns"] | {"past": ["visits"]}}
        assert store.run(table, day(days)).status == "published"
        views = (store.sql(f"select * from siftcast_{view} where job = '{name}'") for view in ("latest", "features"))
        results.append([view.drop(columns=["job", "run_id"]) for view in views])
    for before, after in zip(*results, strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_a_routine_cycle_reads_a_window_and_forecasts_as_from_the_whole_history(store, monkeypatch):
    monkeypatch.setattr("siftcast.core.ensemble.fitted.HISTORY_CELLS", 1)
    rows, widths = sales(3000), []
    store.run(rows, day(3000), host=Host(widths.append))
    store.settings["max"] = 1e6  # news, but no search
    store.run(rows, day(3000), host=Host(widths.append))
    first, second = (int(text.split()[4].replace(",", "")) for text in widths if text.startswith("Loaded"))
    assert second < first == 3000
    query = "select forecast, q10 from siftcast_forecasts where run_id = {} order by series, step"
    pd.testing.assert_frame_equal(store.sql(query.format(1)), store.sql(query.format(2)))


def test_a_failed_search_is_reported_and_the_incumbent_publishes(store, monkeypatch):
    first = store.run(sales(60))
    monkeypatch.setattr(search, "search", lambda *_, **__: 1 / 0)
    outcome = store.run(sales(61), search=True)
    assert (outcome.status, outcome.model, outcome.promoted) == ("published", first.model, False)
    assert "The search failed" in outcome.notes[0]
    assert "ZeroDivisionError" in store.column("select decision from siftcast_search where run_id = 2")[0]


def test_a_model_that_cannot_be_built_fails_a_first_run_but_not_a_later_one(store):
    good, bad = store.settings["models"], [{"name": "sklearn.linear_model.Ridge", "settings": {"alpha": -1}}]
    store.settings["models"] = bad
    with pytest.raises(UsageError, match="alpha"):
        store.run(sales(100))
    store.settings["models"] = good
    assert store.run(sales(100)).search_reason == "first_run"
    store.settings["models"] = bad
    assert "alpha" in store.run(sales(101)).notes[0]
    assert store.column("select status from siftcast_runs order by run_id") == ["failed", "published", "published"]
