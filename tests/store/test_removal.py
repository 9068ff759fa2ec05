import pytest

from siftcast.cli.app import call
from siftcast.store import tables
from tests.store.helpers import Store, day, sales


def contents(store):
    return {name: sorted(map(repr, store.sql(f"select * from {name}").to_numpy())) for name in tables.metadata.tables}


@pytest.fixture(autouse=True)
def live(database_url, monkeypatch, tmp_path):
    monkeypatch.setenv("SIFTCAST_DATABASE_URL", database_url)
    monkeypatch.setenv("SIFTCAST_HOME", str(tmp_path))


def test_remove_leaves_the_database_as_it_was_without_the_job(store, database_url, capsys):
    store.run(sales(60), day(60))
    before, other = contents(store), Store(database_url, name="other", quantiles=[0.02], totals={"over": [2]})
    other.run(sales(60).astype({"units": object}).replace(sales(1)["units"][0], "broken"), day(60))
    other.run(sales(62).assign(units=lambda rows: rows["units"] + 1), day(62))
    other.settings["aggregate"] = "mean"  # its history is read again, under a second row
    other.run(sales(63), day(63))
    other.database.dispose()
    full = contents(store)

    assert call(["remove", "other"]) == 2 and "--yes" in capsys.readouterr().err
    assert call(["remove", "othre", "--yes"]) == 2 and contents(store) == full
    assert call(["remove", "other", "--yes"]) == 0
    assert contents(store) == before


def test_a_renamed_job_carries_on(store, database_url):
    store.run(sales(60), day(60))
    taken = Store(database_url, name="taken")
    taken.run(sales(30), day(30))
    taken.database.dispose()
    assert [call(["rename", "sales", new]) for new in ("taken", "no spaces", "sales", "demand")] == [2, 2, 2, 0]

    store.settings["name"] = "demand"
    outcome = store.run(sales(61), day(61))
    assert (outcome.status, outcome.new_rows, outcome.search_reason) == ("published", 2, None)
    assert store.column("select job from siftcast_runs order by run_id") == ["demand", "taken", "demand"]
