"""What each release left in users' hands still works. make.py wrote the dumps with the release itself."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pandas as pd
import psycopg
import pytest
from sqlalchemy import inspect, make_url, text

from siftcast.cli.app import call
from siftcast.flows.cycle import run_cycle
from siftcast.sources.jobfile import load_job
from siftcast.store.database import connect, open_database, reading, writing

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/sqlite.sql"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture
def released_url(release, database_url):
    """A database as the release left it."""
    url = make_url(database_url)
    dump = (release / f"{url.drivername}.sql").read_text(encoding="utf-8")
    if url.drivername == "sqlite":
        with closing(sqlite3.connect(url.database)) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(dump)
    return database_url


def read(database, query):
    with reading(database) as connection:
        result = connection.execute(text(query))
        return list(result.keys()), Counter(map(tuple, result))


def test_every_view_keeps_its_rows_and_new_columns_come_last(released_url):
    database = connect(released_url)
    before = {view: read(database, f"select * from {view}") for view in inspect(database).get_view_names()}
    assert len(before) >= 9 and all(rows for _, rows in before.values())

    database = open_database(released_url)
    for view, (columns, rows) in before.items():
        assert read(database, f"select * from {view}")[0][: len(columns)] == columns, view
        assert read(database, f"select {', '.join(columns)} from {view}")[1] == rows, view


def test_the_job_publishes_again_on_its_pinned_recipe(release, released_url, tmp_path):
    job, database = load_job(release / "job.yaml"), connect(released_url)
    ((model,),) = read(database, "select model from siftcast_runs where run_id = 1")[1]
    features = "select feature, kept from siftcast_features where run_id = {}"
    kept = read(database, features.format(1))[1]
    history = read(database, "select series, time, value from siftcast_observations")[1]
    assert "+" in model  # a blend

    outcome = run_cycle(job, database, datetime(2024, 6, 8), search=True)
    assert (outcome.status, outcome.run_id, outcome.model, outcome.search_reason) == ("published", 4, model, None)
    assert (outcome.new_rows, outcome.corrected_rows) == (2 * 3, 0)  # two days of three shops, and nothing read afresh
    assert read(database, features.format(4))[1] == kept
    assert history < read(database, "select series, time, value from siftcast_observations")[1]
    assert read(database, "select count(*) from siftcast_rejected")[1] == {(2,): 1}

    # The recipe still means what it did: it follows the prices, displays and weekdays about as well as it used to.
    sales = pd.read_csv(release / "sales.csv", dtype=str).set_index(["shop", "date"])["units"]

    def error(run_id):
        rows = read(database, f"select series, time, forecast from siftcast_forecasts where run_id = {run_id}")[1]
        assert len(rows) == 3 * 7
        return sum(abs(forecast - float(sales[shop, str(time)[:10]])) for shop, time, forecast in rows) / len(rows)

    assert error(4) < 1.5 * max(error(1), error(3))
    assert call(["report", "shops", "--database", released_url, "--out", str(tmp_path / "report.html")]) == 0


def test_stored_names_are_split_into_their_id_columns_and_can_be_explained(released_url, capsys):
    with writing(connect(released_url)) as connection:
        meaning = json.dumps({"id": ["region", "shop"], "target": "units"})
        connection.execute(text(f"update siftcast_memo set value = '{meaning}' where name = 'meaning'"))
        connection.execute(
            text("update siftcast_series_key set name = :name where series_key = 0"), {"name": "a\\/b/07"}
        )
    keys = read(open_database(released_url), "select name, value from siftcast_series_keys where series like 'a_/b/07'")
    assert keys[1] == {("region", "a/b"): 1, ("shop", "07"): 1}
    assert call(["explain", "shops", "a\\/b/07", "--database", released_url]) == 0
    assert "season_week" in capsys.readouterr().out


def test_monitoring_reads_it_before_any_cycle_has_run(released_url, tmp_path, capsys):
    assert call(["status", "--json", "--database", released_url]) == 0
    assert '"pinned_run_id": 1' in capsys.readouterr().out
    assert call(["report", "shops", "--database", released_url, "--out", str(tmp_path / "report.html")]) == 0


@pytest.mark.parametrize("name", ["every_key.yaml", "sources.yaml"])
def test_every_documented_key_still_loads(release, name, monkeypatch):
    monkeypatch.setenv("PASSWORD", "secret")
    job = load_job(release / name)
    assert (job.name, job.horizon) == ("demand", 12)
