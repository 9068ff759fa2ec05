import re
import sqlite3
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest

from siftcast.cli import demo
from siftcast.cli.app import call


def test_the_demo_shows_a_drift_a_search_and_new_variables_and_keeps_to_its_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIFTCAST_DATABASE_URL", f"sqlite:///{tmp_path}/live.db")
    assert call(["demo"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["siftcast-demo"]

    told = capsys.readouterr().out
    assert "DRIFT" in told
    # Waitangi Day. The count was 18,662, after 30,097 the day before.
    effect = re.search(r"Calendar effect any_public_holiday: on Thursday 06 February.* ([\d,]+) in place of", told)
    assert int(effect[1].replace(",", "")) == pytest.approx(18_662, rel=0.2)
    assert (tmp_path / "siftcast-demo/road_casualties.html").as_uri() in told
    assert "road_casualties" in (tmp_path / "siftcast-demo/road_casualties.html").read_text(encoding="utf-8")
    with closing(sqlite3.connect("siftcast-demo/siftcast.db")) as database:
        runs = pd.read_sql("select * from siftcast_runs order by run_id", database)
        kept = pd.read_sql("select * from siftcast_features where kept and job = 'road_casualties'", database)
    assert set(runs["status"]) == {"published"}
    flagged = runs[runs["search_reason"] == "drift"]
    assert flagged["job"].tolist() == ["road_casualties"]
    assert "1983-02" <= flagged["as_of"].iloc[0] < "1983-09"
    feature_sets = kept.groupby("run_id")["feature"].agg(frozenset)
    assert feature_sets.iloc[0] != feature_sets.iloc[-1]
    assert runs.loc[runs["job"] == "airline", "search_reason"].count() == 1

    assert call(["status", "--database", "sqlite:///siftcast-demo/siftcast.db"]) == 0
    assert "road_casualties" in capsys.readouterr().out


def test_the_demo_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        demo, "_STORIES", {"airline": demo._Story("Short.", datetime(1960, 5, 1), datetime(1960, 6, 1))}
    )
    mine = tmp_path / "siftcast-demo/airline.csv"
    mine.parent.mkdir()
    mine.write_text("mine")
    assert call(["demo"]) == 0
    assert mine.read_text() == "mine"
    assert "sqlite:///siftcast-demo-2/siftcast.db" in capsys.readouterr().out
