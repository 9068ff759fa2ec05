"""The dashboard among the programs that operators put around it: Prometheus, and a TLS proxy."""

import shutil
import ssl
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
import yaml
from playwright.sync_api import expect
from sqlalchemy import update

from siftcast.monitor.server import serving
from siftcast.store import tables
from siftcast.store.database import writing
from tests.processes import PATIENCE_SECONDS, Process, environment, free_port

RULES = Path(__file__).parents[2] / "deployments" / "alert-rules.yml"


def program(name):
    return shutil.which(name) or pytest.skip(f"there is no {name} on PATH")


def answer(client, path, **query):
    """None until the program listens and is ready."""
    with suppress(httpx.HTTPError):
        return client.get(path, params=query).raise_for_status()


def test_prometheus_scrapes_and_its_rules_single_out_the_jobs_in_trouble(open_shop, tmp_path, monkeypatch):
    prometheus, now = program("prometheus"), datetime.now(UTC)
    jobs = {  # the settings, and how many days ago each cycle ran
        "weekly": ({"schedule": "7d", "checks": {"freshness": "ignore"}}, [5]),
        "weekly_by_hand": ({}, [12, 5]),
        "silent": ({}, [6, 5]),
        "expired": ({"schedule": "7d"}, [5]),
    }
    for name, (settings, ages) in jobs.items():
        shop = open_shop(name=name, models=["seasonal_naive"], **settings)
        for days in ages:
            run_id, then = shop.cycle(5).run_id, now - timedelta(days=days)
            with writing(shop.engine) as connection:
                connection.execute(
                    update(tables.run).filter_by(run_id=run_id).values(started_at=then, finished_at=then)
                )

    monkeypatch.setenv("SIFTCAST_DASHBOARD_PASSWORD", "secret")
    with serving(shop.engine, [], port=0) as address:
        scrape = {
            "job_name": "siftcast",
            "static_configs": [{"targets": [address.removeprefix("http://")]}],
            "basic_auth": {"username": "prometheus", "password": "secret"},
        }
        timing = {"scrape_interval": "3s", "evaluation_interval": "1s"}
        config = {"global": timing, "rule_files": [str(RULES)], "scrape_configs": [scrape]}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        listen = f"127.0.0.1:{free_port()}"
        command = [
            prometheus,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={listen}",
        ]
        with (
            Process(command, tmp_path, environment()) as server,
            httpx.Client(base_url=f"http://{listen}/api/v1", trust_env=False) as client,
        ):

            def labels(query):
                found = answer(client, "query", query=query)
                return [row["metric"] for row in found.json()["data"]["result"]] if found else []

            def alerts():
                found = labels('ALERTS{alertname=~"Siftcast(NoRecentSuccess|ForecastsNotRenewed|NeedsALook)"}')
                return {(one["alertname"], one["forecast_job"]) for one in found}

            server.until(lambda: len(alerts()) >= 2)
            assert alerts() == {("SiftcastNoRecentSuccess", "silent"), ("SiftcastForecastsNotRenewed", "expired")}
            assert labels("siftcast_database_bytes > 0")
            (group,) = answer(client, "rules").json()["data"]["groups"]
            assert {rule["health"] for rule in group["rules"]} == {"ok"}


def test_behind_a_tls_proxy_every_page_and_link_stays_on_it(open_shop, tmp_path, monkeypatch, browser):
    caddy, port = program("caddy"), free_port()
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem -addext"
    command = [program("openssl"), *certificate.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    shop, outside = open_shop(names=("north", "south")), f"https://127.0.0.1:{port}"
    shop.cycle()
    monkeypatch.setenv("SIFTCAST_DASHBOARD_PASSWORD", "secret")
    with serving(shop.engine, [], port=0) as address:
        (tmp_path / "Caddyfile").write_text(
            "{\nadmin off\nauto_https off\n}\n"
            f":{port} {{\nbind 127.0.0.1\ntls cert.pem key.pem\nreverse_proxy {address}\n}}\n"
        )
        env = environment(XDG_CONFIG_HOME=str(tmp_path), XDG_DATA_HOME=str(tmp_path))
        trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        with (
            Process([caddy, "run"], tmp_path, env) as proxy,
            httpx.Client(base_url=outside, verify=trust, trust_env=False) as client,
        ):
            proxy.until(lambda: answer(client, "/health"))
            assert client.get("/").status_code == 401
            client.auth = ("me", "secret")
            following = client.get("/api/jobs/sales/forecasts?limit=1").json()["next"]
            assert client.get(following).json()["forecasts"][0]["series"] == "south"
            assert client.get("/jobs/sales/").headers["location"] == f"{outside}/jobs/sales"

            page = browser.new_page(ignore_https_errors=True, http_credentials={"username": "me", "password": "secret"})
            page.set_default_timeout(1000 * PATIENCE_SECONDS)
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(f"{outside}/jobs/sales/search")
            page.get_by_role("searchbox").fill("nor")
            page.get_by_role("button", name="Search").click()
            page.get_by_role("link", name="north").click()
            page.wait_for_load_state()
            expect(page.locator(".chart .trace path").first).to_be_attached()
            page.close()
            assert len(requests) >= 5 and all(url.startswith((outside, "data:")) for url in requests)
