"""Explanations and scenarios, on made-up data whose effects are known."""

import json

import holidays
import httpx
import numpy as np
import pandas as pd
import pytest

import siftcast
from siftcast.cli.app import call
from siftcast.core.planning.decomposition import decompose_forecast
from siftcast.core.time.calendar import Calendar
from siftcast.monitor.server import serving
from tests.planning.helpers import DAYS, ROLES, SHOPS, chain, panel_of
from tests.store.helpers import Store


def off(found, truth):
    return np.abs(np.asarray(found) - truth).sum() / np.abs(truth).sum()


def wave(periods, length, size):
    return size * np.sin(2 * np.pi * periods / length + 1)


@pytest.mark.parametrize("horizon", [1, 5, 30])
@pytest.mark.parametrize(
    ("calendar", "width", "seasons"),
    [
        (DAYS, 1100, {"week": 7, "year": 365.25}),
        (Calendar(unit="minute", every=60), 700, {"day": 24, "week": 168}),
        (Calendar(unit="month"), 60, {"year": 12}),
        (Calendar(unit="month", every=12), 20, {}),
    ],
)
def test_seasons_are_found_even_where_the_forecast_is_shorter_than_they_are(calendar, width, seasons, horizon):
    steps = np.arange(width + horizon)
    truth = {f"season_{name}": wave(steps, length, 20) for name, length in seasons.items()}
    signal = 500 + 0.3 * steps + sum(truth.values())
    history, _ = panel_of(
        signal[None, :width] + np.random.default_rng(0).normal(0, 1, width), horizon, calendar=calendar
    )
    parts = decompose_forecast(signal[width:], history.start + steps[width:], history)
    assert list(parts) == ["level", "trend", *truth] and sum(parts.values()) == pytest.approx(signal[width:])
    assert parts["level"] + parts["trend"] == pytest.approx(500 + 0.3 * steps[width:], abs=2)
    assert all(parts[name] == pytest.approx(values[width:], abs=2) for name, values in truth.items())


def test_the_parts_are_within_15_percent_of_the_truth():
    random, dates, horizon = np.random.default_rng(3), pd.date_range("2022-01-01", periods=770), 28
    promo, warmth = random.random(len(dates)) < 0.2, random.normal(15, 6, len(dates))
    truth = {
        "season_week": np.array([-20, -10, -5, 0, 5, 25, 5])[dates.day_of_week],
        "promo": 60.0 * promo,
        "warmth": 3 * (warmth - warmth[-horizon - 365 : -horizon].mean()),
    }
    base = 300 + 0.1 * np.arange(len(dates))
    units = pd.Series(base + sum(truth.values()) + random.normal(0, 3, len(dates)))
    rows = pd.DataFrame(
        {"date": dates, "promo": promo, "warmth": warmth, "units": units.mask(units.index >= len(dates) - horizon)}
    )
    parts = siftcast.explain(rows, horizon, target="units", known=["promo", "warmth"], effort="low")
    parts = parts.pivot(index="time", columns="part", values="value")
    assert {name: off(parts[name], values[-horizon:]) < 0.15 for name, values in truth.items()} == dict.fromkeys(
        truth, True
    )
    assert off(parts["level"] + parts["trend"], base[-horizon:]) < 0.02


def test_public_holidays_and_events_are_parts_and_do_not_hide_in_the_seasons():
    dates, horizon = pd.date_range("2021-06-01", "2024-05-14"), 21
    closed = dates.isin(pd.DatetimeIndex(list(holidays.country_holidays("FR", years=range(2021, 2025)))))
    sale = dates[-4::-97]
    units = 400 + 20 * (dates.day_of_week == 5) - 100 * closed + 150 * dates.isin(sale)
    rows = pd.Series(units + np.random.default_rng(0).normal(0, 4, len(dates)), dates)[:-horizon]
    parts = siftcast.explain(rows, horizon, holidays="FR", events={"sale": list(sale.date)}, effort="low")
    parts = parts.pivot(index="time", columns="part", values="value")
    assert off(parts.filter(like="sale").sum(axis=1), 150 * parts.index.isin(sale)) < 0.15
    others = parts.drop(columns=parts.filter(regex="level|trend|season|sale").columns)
    assert off(others.sum(axis=1), -100 * closed[-horizon:]) < 0.15


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Two runs. Between them an override comes, and a promotion on April 16 is added to the plan."""
    folder = tmp_path_factory.mktemp("job")
    url, overrides = f"sqlite:///{folder / 'store.db'}", folder / "overrides.csv"
    store = Store(
        url,
        columns=ROLES | {"known": "promo"},
        horizon=7,
        overrides=str(overrides),
        totals={"over": ["week"]},
        ignore=[{"from": "2024-01-05", "to": "2024-01-06"}],
        events={"sale": ["2024-02-01"]},
    )
    (folder / "job.yaml").write_text(json.dumps(store.settings))
    header = "region,from,to,factor,why\nsouth,2024-04-10,2024-04-12,1.5,<b>fair\n"
    for days, promo, more in ((100, 0, ""), (103, 1, "north,2024-04-14,,2,market\n")):
        rows = chain(days, 7)
        rows.loc[rows["date"] > "2024-04-12", "promo"] = 0
        rows.loc[rows["date"] == "2024-04-16", "promo"] = promo
        overrides.write_text(header + more)
        store.run(rows)
    yield store, folder, url
    store.database.dispose()


def test_a_stored_forecast_is_split_and_what_moved_is_named(job, capsys):
    store, _, url = job
    assert call(["explain", "sales", "north/007", "--json", "--database", url]) == 0
    found = json.loads(capsys.readouterr().out)
    parts, moved = (
        pd.DataFrame(found[name]).pivot(index="time", columns="part", values="value") for name in ("parts", "changes")
    )
    runs = store.sql("select * from siftcast_forecasts where series = 'north/007'").pivot(
        index="time", columns="run_id", values="forecast"
    )
    assert parts.sum(axis=1).tolist() == pytest.approx(runs[2].dropna().tolist(), rel=1e-12)
    assert moved.sum(axis=1).tolist() == pytest.approx((runs[2] - runs[1]).dropna().tolist())
    assert parts["override"].iloc[1] == pytest.approx(runs[2].dropna().iloc[1] / 2) and found["why"] == ["market"]
    assert moved["promo"].iloc[-1] == pytest.approx(40, rel=0.15) and abs(moved["level_and_trend"].iloc[-1]) < 4

    assert call(["explain", "sales", "north/007", "--database", url]) == 0
    assert "Since run 1, the sum of the 4 shared periods rose" in capsys.readouterr().out
    assert call(["explain", "sales", "south", "--database", url]) == 2
    assert "name one such as 'south/007'" in capsys.readouterr().err


def test_a_scenario_moves_only_the_series_that_it_names_and_stores_nothing(job):
    store, folder, url = job
    (folder / "plan.csv").write_text("region,date,promo\nnorth,2024-04-16,0\n,,\nnorth,2024-05-16,1\n")
    before, out = store.sql("select * from siftcast_latest order by series, time"), folder / "out.csv"
    assert (
        call(
            [
                "whatif",
                str(folder / "job.yaml"),
                "--future",
                str(folder / "plan.csv"),
                "--database",
                url,
                "--out",
                str(out),
            ]
        )
        == 0
    )
    table = pd.read_csv(out)
    assert table["baseline"].tolist() == pytest.approx(before["forecast"].tolist(), rel=1e-5) and len(table) == 7 * len(
        SHOPS
    )
    change, north = table["forecast"] - table["baseline"], table["region"] == "north"
    assert change[north & (table["time"] == "2024-04-16")].tolist() == pytest.approx([-40, -40], rel=0.15)
    assert (change[~north] == 0).all()
    assert store.column("select count(*) from siftcast_runs") == [2]
    pd.testing.assert_frame_equal(before, store.sql("select * from siftcast_latest order by series, time"))


def test_a_text_column_that_is_mostly_empty_across_a_repeated_hour(tmp_path, capsys):
    random, times = (
        np.random.default_rng(0),
        pd.date_range("2024-10-10", "2024-10-27 04:00", freq="h", tz="Europe/Berlin"),
    )
    event = np.where(random.random(len(times)) < 0.2, "match", None)
    event[-6:] = [None, None, None, None, "match", None]
    units = pd.Series(50 + 20 * (event == "match") + random.normal(0, 1, len(times)))
    url, columns = f"sqlite:///{tmp_path / 'store.db'}", {"time": "time", "target": "units", "known": "event"}
    store = Store(url, columns=columns, horizon=6, timezone="Europe/Berlin")
    store.run(pd.DataFrame({"time": times, "event": event, "units": units.mask(units.index >= len(times) - 6)}))
    assert call(["explain", "sales", "units", "--json", "--database", url]) == 0
    parts = pd.DataFrame(json.loads(capsys.readouterr().out)["parts"])
    assert parts.query("part == 'event'")["value"].tolist() == pytest.approx([0, 0, 0, 0, 20, 0], abs=3)

    (tmp_path / "job.yaml").write_text(json.dumps(store.settings))
    table = siftcast.whatif(tmp_path / "job.yaml", pd.DataFrame({"time": times[-1:], "event": "match"}), database=url)
    assert (table["forecast"] - table["baseline"]).tolist() == pytest.approx([0, 0, 0, 0, 0, 20], abs=3)


@pytest.mark.parametrize(
    ("future", "message"),
    [
        ({"date": ["2024-04-16"], "price": [1]}, "any of 'promo'"),
        ({"date": ["2025-04-16"], "promo": [1]}, "give some for 2024-04-13 to 2024-04-19"),
        ({"date": ["2024-04-16"], "promo": [1], "region": ["west"]}, "series such as 'west'"),
        ({"date": ["2024-04-16"], "promo": [1], "store": ["007"]}, "a column 'store'"),
        ({"date": ["2024-04-16"] * 2, "promo": [1, 0]}, "differ for one series and time"),
        ({"date": ["2024-04-16"], "promo": ["maybe"]}, "no number"),
    ],
)
def test_a_scenario_that_cannot_be_followed_is_refused(job, future, message):
    with pytest.raises(ValueError, match=message):
        siftcast.whatif(job[1] / "job.yaml", pd.DataFrame(future), database=job[2])


def test_the_dashboard_shows_totals_parts_and_whether_overrides_helped(job):
    with (
        serving(job[0].database, [], port=0) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        page, series = (
            client.get("/jobs/sales").text,
            client.get("/jobs/sales/series", params={"name": "north/007"}).text,
        )
    assert "Over 3 past forecasts, <strong>they hurt" in page and "&lt;b&gt;fair" in page and "part of a week" in page
    assert "Overridden for: market" in series and "Moved since run 1" in series and "promo" in series
