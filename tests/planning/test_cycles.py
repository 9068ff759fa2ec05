"""Keys, quantiles, totals and overrides through real cycles, in SQL and in exported files."""

import pandas as pd
import pytest

from siftcast.cli.app import call
from siftcast.core.errors import UsageError
from tests.planning.helpers import ROLES, chain
from tests.store.helpers import Store

OVERRIDES = "region,from,to,factor,why\nsouth,2024-01-01,2024-12-31,{},fair\nwest,2024-03-01,,2,\n"


@pytest.fixture
def store(database_url, tmp_path):
    (tmp_path / "overrides.csv").write_text(OVERRIDES.format(3))
    store = Store(
        database_url,
        columns=ROLES | {"static": "size", "known": "promo"},
        horizon=7,
        quantiles=[0.98, 0.5, 0.02],
        totals={"by": ["region", "size"], "over": [3, "month"]},
        overrides=str(tmp_path / "overrides.csv"),
    )
    yield store
    store.database.dispose()


def test_the_views_and_the_exports_agree_and_add_up(store, database_url, tmp_path):
    rows = chain(70, 7)
    outcome = store.run(rows)
    assert any("row 2 (west" in note for note in outcome.notes)
    assert store.sql(
        "select series, name, value from siftcast_series_keys where series not in ('north/007', 'south/007')"
    ).sort_values("name").values.tolist() == [
        ["north/a\\/b", name, value] for name, value in (("region", "north"), ("shop", "a/b"), ("size", "small"))
    ]
    latest = store.sql("select * from siftcast_latest order by series, time")
    south = latest["series"] == "south/007"
    assert latest["forecast"].to_numpy() == pytest.approx(latest["model_forecast"] * (1 + 2 * south))
    assert latest["forecast"].between(latest["q10"], latest["q90"]).all()
    high = store.sql("select * from siftcast_quantiles where quantile = 0.98 order by series, time")["value"]
    assert (high > latest["q95"]).all() and store.column("select count(*) from siftcast_quantiles") == [2 * 21]

    totals = store.sql("select * from siftcast_totals where span != '1'").set_index(["level", "member", "span"])
    assert totals.loc[("region", "south", "3"), "forecast"] == pytest.approx(latest["forecast"][south][:3].sum())
    march = totals.loc["job", "all", "month"]
    assert march["so_far"] == pytest.approx(rows["units"][rows["date"] >= "2024-03-01"].sum())
    assert march["forecast"] == pytest.approx(march["so_far"] + latest["forecast"].sum())
    assert (pd.Timestamp(march["first_time"]), march["complete"]) == (pd.Timestamp("2024-03-01"), False)

    def export(*arguments):
        assert call(["export", "sales", *arguments, "--database", database_url, "--out", str(tmp_path / "x.csv")]) == 0
        return pd.read_csv(tmp_path / "x.csv", dtype={"shop": str, "span": str})

    forecasts = export("forecasts")
    assert list(forecasts)[10:] == ["q95", "q02", "q98", "model_forecast", "region", "shop"]
    assert sorted(forecasts["q98"]) == pytest.approx(sorted(high)) and set(forecasts["shop"]) == {"007", "a/b"}
    wide = export("forecasts", "--wide", "--value", "q98")
    assert list(wide)[:4] == ["series", "region", "shop", "2024-03-11"]
    assert wide.iloc[:, 3:].to_numpy().ravel() == pytest.approx(forecasts["q98"])
    in_sql = store.column("select value from siftcast_total_quantiles where quantile = 0.98")
    assert sorted(export("totals")["q98"]) == pytest.approx(sorted(in_sql))
    assert export("totals", "--wide").query("level == 'job' and span == 'month'")["2024-03-01"].item() == pytest.approx(
        march["forecast"]
    )


def test_a_change_of_overrides_or_of_a_static_value_publishes_and_a_bad_row_loses_nothing(store, tmp_path):
    rows, south = chain(40, 7), "select sum(forecast) / sum(model_forecast) from siftcast_latest where series > 's'"
    assert [store.run(rows).status for _ in range(2)] == ["published", "no_new_data"]
    (tmp_path / "overrides.csv").write_text(OVERRIDES.format("half"))
    with pytest.raises(UsageError, match="row 1 of the overrides"):
        store.run(rows)
    assert store.column(south) == pytest.approx([3])
    (tmp_path / "overrides.csv").write_text(OVERRIDES.format(0.5))
    assert store.run(rows).status == "published" and store.column(south) == pytest.approx([0.5])

    assert store.run(rows.replace({"size": {"small": "tiny"}})).status == "published"
    assert set(store.column("select member from siftcast_totals where level = 'size'")) == {"big", "tiny"}
    del store.settings["overrides"], store.settings["totals"]
    assert store.run(rows).status == "published" and store.column(south) == [1]
    assert store.column("select count(*) from siftcast_total") == [0]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_drift_is_judged_on_the_models_own_forecast(store, tmp_path):
    (tmp_path / "overrides.csv").write_text("from,to,factor\n2024-01-01,2024-12-31,3\n")
    outcomes = [store.run(chain(days, 7)) for days in range(90, 118, 7)]
    scored = store.sql("select * from siftcast_accuracy")
    assert (scored["forecast"] / scored["actual"]).mean() == pytest.approx(3, rel=0.05)
    assert (scored["model_forecast"] / scored["actual"]).mean() == pytest.approx(1, rel=0.05)
    assert not any(outcome.drift for outcome in outcomes)
