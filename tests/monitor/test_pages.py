"""What the pages must tell an operator and an analyst."""

import html
import json
import re
from contextlib import contextmanager
from datetime import timedelta

import httpx
import pytest

from siftcast.cli.app import call
from siftcast.flows.cycle import run_cycle
from siftcast.monitor.server import serving
from siftcast.monitor.wording import without_folders
from siftcast.store.database import open_database


@contextmanager
def browsing(shop):
    with serving(shop.engine, [], port=0) as address, httpx.Client(base_url=address, trust_env=False) as client:
        client.words = lambda path: words(client.get(path).raise_for_status().text)
        yield client


def words(page):
    page = re.sub(r"(?s)<(script|style)>.*?</\1>|data-figure='[^']*'", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def first_trace(page):
    return json.loads(re.search(r"data-figure='([^']*)'", page)[1])["data"][0]


def test_the_overview_answers_four_questions_for_each_job_in_trouble(open_shop, tmp_path):
    for name in ("rejected", "stale", "failed"):
        shop = open_shop(name=name)
        shop.cycle()
        if name == "stale":
            run_cycle(shop.job, shop.engine, shop.today + timedelta(days=60))
        for _ in range(2 * (name != "stale")):
            shop.reject() if name == "rejected" else shop.fail()
    with browsing(shop) as client:
        failed, stale, rejected = map(words, client.get("/").text.split("<section")[1:])
        assert "The database holds" in client.words("/") and "a cycle" in client.words("/")
        since = client.get("/api/jobs").json()["jobs"][0]["problems"][0]["since"]
    assert "can be used up to 2024-04-13" in failed and "sales.csv" in failed
    assert "can be used up to 2024-04-13" in rejected and "rejected its data" in rejected
    assert "Do not use" in stale and "can be used" not in stale and "Since 2024-04-14" in stale
    assert all("Since 20" in card and "What to do:" in card for card in (failed, stale, rejected))
    first_failure = shop.sql("select min(started_at) from siftcast_runs where status = 'failed'")[0][0]
    assert since[:19] == first_failure[:19]

    assert call(["report", "failed", "--database", shop.url, "--out", str(tmp_path / "report.html")]) == 0
    report = (tmp_path / "report.html").read_text()
    assert "sales.csv" in words(report) and str(tmp_path) not in report


def test_earlier_runs_keep_what_they_found_and_decided(open_shop, database_url):
    shop = open_shop(database_url, drift={"cooldown": 60})
    shop.cycle()
    shop.reject()
    shop.reject()
    shop.rows.loc[shop.rows["date"] > shop.today, "units"] += 60
    for _ in range(5):
        shop.cycle(3)
    ((searched, promoted),) = shop.sql("select run_id, promoted from siftcast_runs where search_reason = 'drift'")
    assert promoted is not None and searched < 8
    assert shop.sql("select distinct promoted from siftcast_runs where search_reason is null") == [(None,)]
    assert shop.sql("select * from siftcast_rejected") == []
    assert shop.sql("select min(first_run_id), max(last_run_id), count(*) from siftcast_ever_rejected") == [(2, 3, 52)]
    ((cause,),) = shop.sql(
        f"select message from siftcast_signal where run_id = {searched} and flagged order by position limit 1"
    )
    features = [name for (name,) in shop.sql("select feature from siftcast_features where run_id = 1 and kept")]

    shop.job = shop.job.model_copy(update={"frequency": "weekly", "aggregate": "sum"})
    assert shop.cycle().search_reason == "job_changed"
    with browsing(shop) as client:
        page = client.words("/jobs/sales")
        assert cause in page and all(name in page for name in features) and not re.search(r"and \d+ more", page)
        assert set(re.findall(r"/runs/(\d+)", client.get("/jobs/sales").text)) == set("123456789")
        assert cause in client.words(f"/jobs/sales/runs/{searched}")
        assert [client.words(f"/jobs/sales/runs/{run}").count("broken") >= 51 for run in (1, 2, 3, 4)] == [0, 1, 1, 0]
        assert len(client.get("/api/jobs/sales/forecasts?run_id=1").json()["forecasts"]) == 3
        assert client.get("/jobs/sales/series?name=north").status_code == 200
        assert client.get("/jobs/sales/runs/99").status_code == 404


def test_search_and_paging(open_shop, database_url):
    shop = open_shop(database_url, names=("closed", "north/1", "north/10", "Zürich/1", "ÖREBRO/2", "shut"))
    shop.cycle(spoil=lambda rows: rows[~rows["shop"].isin(["closed", "shut"]) | (rows.index < 60)])
    searches = {
        "north/1": ["north/1", "north/10"],
        "North / 10": ["north/10"],
        **dict.fromkeys(("zürich", "ZÜRICH", "zurich", "zu\u0308rich"), ("Zürich/1",)),
        "örebro 2": ["ÖREBRO/2"],
    }
    with browsing(shop) as client:
        for query, names in searches.items():
            page = client.get("/jobs/sales/search", params={"q": query}).text
            assert re.findall(r'series\?name=[^"]*">([^<]*)</a>', page) == list(names), query
        assert 'name="state"' not in client.get("/jobs/sales/search?state=inactive").text

        path, sizes = "/api/jobs/sales/forecasts?limit=1", []
        while path:
            page = client.get(path).json()
            sizes.append(len(page["forecasts"]))
            path = page["next"]
        assert sizes == [3] * 4


@pytest.mark.parametrize(("gaps", "filler", "last"), [("zero", 0, "0 2024-04-10"), ("unknown", None, "50 2024-04-09")])
def test_periods_without_a_row_are_zeros_or_breaks(open_shop, gaps, filler, last):
    shop = open_shop(names=("busy", "slow"), gaps=gaps)
    slow = shop.rows["shop"] == "slow"
    shop.rows = shop.rows.assign(units=shop.rows["units"].mask(slow, 50))[~slow | (shop.rows.index % 6 == 1)]
    shop.cycle()
    with browsing(shop) as client:
        page = client.get("/jobs/sales/series?name=slow").text
    trace = first_trace(page)
    assert dict(zip(trace["x"], trace["y"], strict=True))["2024-04-08T00:00:00"] == filler
    assert trace["y"].count(50) == 16 and f"Last actual {last}" in words(page)


def test_a_constant_series_scores_perfectly_and_thinning_is_said(open_shop):
    shop = open_shop(names=("flat", "usual"), models=["linear", "smoothing"], timezone="Europe/Berlin")
    shop.rows.loc[shop.rows["shop"] == "flat", "units"] = 7.3
    for _ in range(14):
        shop.cycle()
    with browsing(shop) as client:
        page = client.words("/jobs/sales/series?name=flat")
        usual = client.get("/api/jobs").json()["jobs"][0]["accuracy"]
    assert "Recent error Perfect" in page and "80% interval 100%" in page
    assert "one run in 2 is drawn: 7 of 13" in page
    assert all(words in page for words in ("Times are in Europe/Berlin", "Mean absolute scaled error", "5% chance"))
    ((mae, wape),) = shop.sql(
        "select avg(abs(q50 - actual)), sum(abs(q50 - actual)) / sum(actual) from siftcast_accuracy"
    )
    assert (usual["mae"], usual["wape"]) == pytest.approx((mae, wape), rel=1e-4)


def test_health_follows_the_database_file(open_shop, tmp_path):
    shop = open_shop()
    with browsing(shop) as client:
        assert client.get("/health").status_code == 200
        for file in tmp_path.glob("store.db*"):
            file.is_dir() or file.unlink()
        assert [client.get(path).status_code for path in ("/health", "/", "/metrics")] == [503] * 3
        assert not (tmp_path / "store.db").exists()
        open_database(shop.url).dispose()
        assert client.get("/health").status_code == 200


def test_health_follows_postgresql(open_shop, postgres):
    with browsing(open_shop(postgres.url())) as client:
        assert client.get("/health").status_code == 200
        postgres.stop()
        try:
            assert client.get("/health").status_code == 503
        finally:
            postgres.start()
        assert client.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("No file /srv/my data/v1.2/sales.csv; check north/1.", "No file sales.csv; check north/1."),
        (r"Cannot read C:\Data\sales.csv", "Cannot read sales.csv"),
        ("https://example.com/a/b answered on 01/02/2024", "https://example.com/a/b answered on 01/02/2024"),
    ],
)
def test_only_folders_are_cut_from_a_message(text, cut):
    assert without_folders(text) == cut
