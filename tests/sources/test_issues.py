"""Known-ahead values as they were known at each origin."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from siftcast.core.data.issues import leads_for
from siftcast.flows.replay import replay
from siftcast.store.database import open_database
from tests.sources.feeding import COLUMNS, Feed

DAYS = pd.date_range("2024-01-01", periods=70)
KNOWN = {**COLUMNS, "known": ["heat", "sky"]}


def weather(issues):
    """Three days ahead from each day. A value is its own day plus a tenth of its lead."""
    rows = [(DAYS[day], DAYS[day + lead], day + lead + lead / 10, f"sky{lead}") for day in issues for lead in (1, 2, 3)]
    return pd.DataFrame(rows, columns=["issued", "at", "heat", "sky"])


def sales():
    rows = pd.MultiIndex.from_product([DAYS[:60], ["a", "b"]], names=["at", "shop"]).to_frame(False)
    return rows.assign(units=np.random.default_rng(0).normal(100, 9, len(rows)))


def future_of(feed, database):
    """The heat that the last cycle in another database had for its three steps."""
    other = Feed(feed.folder, url=str(database.url), **feed.settings)
    other.run = type(feed.run)(database, feed.job, 0, feed.run.as_of)
    return other.panel().known["heat"][0, -3:]


@pytest.mark.parametrize(("horizon", "leads"), [(1, (1,)), (3, (1, 2, 3)), (14, (1, 3, 6, 14)), (27, (1, 3, 9, 27))])
def test_leads_run_from_one_to_the_horizon(horizon, leads):
    assert leads_for(horizon) == leads


def test_issued_at_gives_each_lead_its_own_issue_and_hides_later_ones(tmp_path):
    future = {"path": str(tmp_path / "weather.csv"), "issued_at": "issued"}
    feed = Feed(tmp_path, columns=KNOWN, future=future, horizon=3)
    feed.write(weather(range(65)).sample(frac=1, random_state=0), "weather.csv")
    feed.write(sales().assign(heat=lambda rows: rows.index // 2))  # as observed
    feed.take(DAYS[50].to_pydatetime())
    panel = feed.panel()
    assert panel.known["heat"][1, 49:] == pytest.approx([49, 50, 51.1, 52.2, 53.3])
    assert panel.issued["heat"][1, 3:52] == pytest.approx(np.arange(3, 52)[:, None] + [0.1, 0.2, 0.3])
    assert np.isnan(panel.issued["heat"][1, :3]).sum(axis=1).tolist() == [3, 2, 1]
    assert [panel.levels["sky"][int(code)] for code in panel.issued["sky"][0, 20]] == ["sky1", "sky2", "sky3"]

    scratch = open_database(f"sqlite:///{tmp_path}/replay.db")
    for day, _ in enumerate(replay(feed.job, scratch, datetime(2024, 2, 10), datetime(2024, 2, 11)), 40):
        assert future_of(feed, scratch) == pytest.approx(day + np.array([1.1, 2.2, 3.3]))


def test_the_values_that_cycles_saw_are_kept_for_searches_and_replays(tmp_path, monkeypatch):
    feed = Feed(tmp_path, columns=KNOWN, future=str(tmp_path / "weather.csv"), horizon=3)
    rows = sales().assign(heat=lambda rows: rows.index // 2, sky="seen")
    for day in range(50, 55):
        feed.write(weather([day]).drop(columns="issued"), "weather.csv")
        feed.write(rows[rows["at"] <= DAYS[day]])
        feed.take(DAYS[day].to_pydatetime())
    panel = feed.panel()
    assert panel.known["heat"][0, 53] == 53
    assert panel.issued["heat"][0, 53] == pytest.approx([53.1, 53.2, 53.3])
    assert np.isnan(panel.issued["heat"][:, :51]).all()

    monkeypatch.setenv("SIFTCAST_DATABASE_URL", str(feed.database.url))
    scratch = open_database(f"sqlite:///{tmp_path}/replay.db")
    list(replay(feed.job, scratch, DAYS[51].to_pydatetime(), DAYS[51].to_pydatetime()))
    assert future_of(feed, scratch) == pytest.approx([52.1, 53.2, 54.3])
