"""However a history is delivered, the store ends up as after one full load of it."""

import os
import sqlite3
from contextlib import closing
from itertools import product

import numpy as np
import pandas as pd
import pytest

from siftcast.sources import sql
from tests.sources.feeding import COLUMNS, Feed

START, FIRST_NIGHT, WINDOW = pd.Timestamp("2024-01-01"), 85, 20
KINDS = {
    "plain": {},
    "daily sum": {"aggregate": "sum", "frequency": "daily"},
    "monthly sum": {"aggregate": "sum", "frequency": "monthly"},
    "weekly mean": {"aggregate": "mean", "frequency": "weekly"},
    "weekly max": {"aggregate": "max", "frequency": "weekly"},
}


def made_up(random, transactions):
    """Three shops for 120 days: a row a day, or several sales a day that may carry a time of day."""
    cells = pd.MultiIndex.from_product([list("abc"), range(120)], names=["shop", "day"]).to_frame(False)
    rows = cells.loc[cells.index.repeat(random.integers(3, 7, len(cells)) if transactions else 1)]
    minutes = random.integers(0, 1440, len(rows)) * (transactions and random.random() < 0.5)
    at = START + pd.to_timedelta(rows["day"] * 1440 + minutes, "min")
    units = random.integers(1, 10_000, len(rows)) / 100 + 50
    # One row in thirty comes up to ten days late.
    arrives = rows["day"] + random.integers(1, 11, len(rows)) * (random.random(len(rows)) < 1 / 30)
    return rows.assign(at=at, units=units, arrives=arrives).reset_index(drop=True)


WAYS = ["whole file", "window", "new rows", "table", "purged table"]
# Each way without ``aggregate`` and with one kind of it. SIFTCAST_TEST_SEEDS=N tries every pair N times.
CASES = list(product(WAYS, KINDS, range(int(os.environ.get("SIFTCAST_TEST_SEEDS", "0"))))) or [
    *product(WAYS, ["plain"], [0]),
    *zip(WAYS, ["weekly max", "monthly sum", "weekly mean", "daily sum", "monthly sum"], [0] * 5, strict=True),
]


@pytest.mark.parametrize(("way", "kind", "seed"), CASES)
def test_any_delivery_gives_the_history_of_a_full_load(tmp_path, monkeypatch, way, kind, seed):
    monkeypatch.setattr(sql, "SMALL_TABLE", 10)
    random = np.random.default_rng([seed, len(way), list(KINDS).index(kind)])
    rows, night, last_night = made_up(random, kind != "plain"), FIRST_NIGHT, -1
    source = {"path": str(tmp_path / "sales.csv")}
    if "table" in way:
        source = {"database": f"sqlite:///{tmp_path}/sales.db", "table": "sales"}
    elif way == "new rows" and kind != "plain":
        source["only_new_rows"] = True
    feed = Feed(tmp_path, source, **KINDS[kind])

    while night < 120:
        held = rows["arrives"] <= night
        if last_night > 0 and way != "new rows":
            depth = WINDOW - 8 if way in ("window", "purged table") else night - 8
            changeable = rows.index[held & rows["day"].between(night - depth, night - 2)]
            corrected, deleted = np.split(random.choice(changeable, 3, replace=False), [2])
            rows.loc[corrected, "units"] += [5, -5]
            rows, held = rows.drop(deleted), held.drop(deleted)
        if last_night > 0 and way in ("window", "purged table"):
            held &= rows["at"] >= START + pd.Timedelta(days=night - WINDOW, hours=int(random.integers(24)))
        elif way == "new rows":
            held &= rows["arrives"] > last_night
        sent = rows.loc[held, list(COLUMNS.values())].sample(frac=1, random_state=night)
        if "table" in way:
            with closing(sqlite3.connect(tmp_path / "sales.db")) as connection:
                sent.to_sql("sales", connection, index=False, if_exists="replace")
        else:
            feed.write(sent)
        as_of = (START + pd.Timedelta(days=night + 1)).to_pydatetime() - pd.Timedelta(seconds=1)
        for _ in range(1 + (random.random() < 0.3)):  # a cycle may run twice
            feed.take(as_of)
        last_night, night = night, night + int(random.integers(1, 10))

    (tmp_path / "full").mkdir()
    full = Feed(tmp_path / "full", **KINDS[kind])
    full.write(rows.loc[rows["arrives"] <= last_night, list(COLUMNS.values())])
    full.take(as_of)
    assert len(full.stored()) >= 9
    assert feed.stored() == pytest.approx(full.stored())
