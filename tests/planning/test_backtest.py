import json

import numpy as np
import pandas as pd
import pytest

import siftcast
from siftcast.cli.app import call
from tests.planning.helpers import QUICK, ROLES, chain

SETTINGS = ROLES | QUICK | {"known": "promo"}


def mine(rows, miss=3.0):
    return rows[["region", "shop", "date"]].assign(forecast=rows["units"] + miss)


@pytest.fixture(scope="module")
def result():
    rows = chain(100)
    return siftcast.backtest(rows, 7, windows=2, against=mine(rows).iloc[::2], over=[7], **SETTINGS)


def test_all_are_scored_on_the_points_that_the_user_forecast(result):
    rows = chain(100)
    rows = rows.assign(naive=rows.groupby(["region", "shop"])["units"].shift(7)).iloc[::2].query("date > '2024-03-26'")
    scores = result.models.set_index("name")
    assert (scores["points"] == len(rows)).all() and len(result.forecasts) == 2 * 7 * 3
    assert scores.loc["yours", ["mae", "wape", "bias"]].tolist() == pytest.approx([3, *[3 / rows["units"].mean()] * 2])
    assert scores.loc["seasonal_naive", "mae"] == pytest.approx((rows["naive"] - rows["units"]).abs().mean())
    assert scores.loc["siftcast", "mae"] < scores.loc["seasonal_naive", "mae"] / 2
    assert "siftcast beats seasonal naive" in result.verdict and "your forecasts" in result.verdict
    for table in (result.by_step, result.by_series, result.by_origin):
        ours = table[table["name"] == "siftcast"]
        assert np.average(ours["mae"], weights=ours["points"]) == pytest.approx(scores.loc["siftcast", "mae"])
    weeks = result.totals.query("level == 'job' and span == '7'")
    assert weeks["actual"].tolist() == pytest.approx(result.forecasts.groupby("origin")["actual"].sum().tolist())


@pytest.mark.parametrize("settings", [{}, {"aggregate": "sum", "frequency": "week"}], ids=["days", "summed to weeks"])
def test_nothing_after_an_origin_reaches_its_forecast(settings):
    rows, settings = chain(140).assign(visits=lambda rows: rows["units"] * 2), SETTINGS | settings | {"past": "visits"}
    first = siftcast.backtest(rows, 3, windows=1, **settings).forecasts
    later = rows["date"] >= first["time"].min()
    rows.loc[later, ["units", "visits"]] = 50 - rows.loc[later, ["units", "visits"]]
    second = siftcast.backtest(rows, 3, windows=1, **settings).forecasts
    pd.testing.assert_frame_equal(first.drop(columns="actual"), second.drop(columns="actual"))
    assert (first["step"] == np.tile([1, 2, 3], 3)).all() and (second["actual"] < 0).all()


def test_forecasts_that_say_when_they_were_made_set_the_origins():
    rows = chain(100)
    made = [
        mine(rows[rows["date"].between(start, end)], miss).assign(origin=start)
        for start, end, miss in (("2024-03-01", "2024-03-07", 1), ("2024-03-04", "2024-03-10", -5))
    ]
    scores = siftcast.backtest(rows, 7, against=pd.concat(made), **SETTINGS).by_origin.query("name == 'yours'")
    assert scores["origin"].astype(str).tolist() == ["2024-02-29", "2024-03-03"]
    assert scores["mae"].tolist() == pytest.approx([1, 5])


def test_a_job_file_against_a_spreadsheet_with_a_column_for_each_day(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = chain(100).replace({"shop": {"a/b": "<b>x"}})
    rows.to_csv("sales.csv", index=False)
    plan = mine(rows, -2).query("'2024-03-01' <= date <= '2024-03-05'").astype({"date": str})
    plan.pivot(index=["region", "shop"], columns="date", values="forecast").to_csv("mine.csv")
    (tmp_path / "job.yaml").write_text(
        json.dumps({"name": "x", "source": "sales.csv", "horizon": 9, "columns": ROLES, "reduction": False})
    )
    options = ["--horizon", "5", "--models", "linear", "--known", "promo", "--windows", "1", "--against", "mine.csv"]
    assert call(["backtest", "job.yaml", *options, "--json", "--page", "page.html", "--out", "all.csv"]) == 0
    models = {row["name"]: row for row in json.loads(capsys.readouterr().out)["models"]}
    assert (models["yours"]["mae"], models["yours"]["points"], models["yours"]["coverage"]) == (
        pytest.approx(2),
        15,
        None,
    )
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;x" in page and "<b>x" not in page and len(pd.read_csv("all.csv")) == 15
    assert not (tmp_path / ".siftcast").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 30}, "too few to backtest"),
        ({"windows": 9}, "room for 4 windows"),
        ({"windows": 0}, "1 or more"),
        ({"against": mine(chain(40)).drop(columns="shop")}, "need the columns 'region', 'shop'"),
        ({"against": mine(chain(40)).assign(region="west")}, "series such as 'west/007'"),
        ({"against": mine(chain(50)).query("date > '2024-02-15'")}, "for a time with an actual"),
        ({"against": pd.concat([mine(chain(40)), mine(chain(40), 1)])}, "add a column origin"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        siftcast.backtest(chain(40), **{"horizon": 7} | arguments, **SETTINGS)
