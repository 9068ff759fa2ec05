import json
import os
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import text

from siftcast.core.errors import SiftcastError
from siftcast.flows.cycle import run_cycle
from siftcast.monitor.alerts import send_alerts
from siftcast.monitor.server import serving
from siftcast.sources.jobfile import load_job
from siftcast.store.database import open_database, reading

QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
AWKWARD_NAMES = (
    *("007", "7", "NA", "None", "Zürich", "a'b", "<b>", "../a/b?c=1&d#e", "100%_"),
    '</script><img src=x onerror="document.title=1"><a href="/elsewhere">link</a>',
)


class Shop:
    """A job on made-up daily sales, with real cycles."""

    def __init__(self, folder, url=None, names=("north",), **settings):
        self.url = url or f"sqlite:///{folder / 'store.db'}"
        self.engine, self.file, self.days = open_database(self.url), folder / "sales.csv", 100
        times = pd.date_range("2024-01-01", periods=200)
        self.rows = pd.MultiIndex.from_product([times, names], names=["date", "shop"]).to_frame(index=False)
        noise = np.random.default_rng(0).normal(0, 2, len(self.rows))
        self.rows["units"] = (100 + 10 * np.sin(self.rows["date"].dt.day_of_week) + noise).round(2)
        job = {
            "name": "sales",
            "source": {"path": self.file.name},
            "columns": {"id": "shop", "time": "date", "target": "units"},
            "horizon": 3,
            "models": ["linear"],
            "effort": "low",
        }
        (folder / "job.yaml").write_text(yaml.safe_dump(job | settings))
        self.job = load_job(folder / "job.yaml")

    @property
    def today(self):
        return self.rows["date"].min() + pd.Timedelta(days=self.days - 1)

    def cycle(self, days=1, spoil=lambda rows: rows, **options):
        """Let days pass and run a cycle. ``spoil`` may change the rows that the source holds."""
        self.days += days
        spoil(self.rows[self.rows["date"] <= self.today].astype({"units": object})).to_csv(self.file, index=False)
        os.utime(self.file, (self.days, self.days))  # long since written
        return run_cycle(self.job, self.engine, self.today.to_pydatetime(), **options)

    def sql(self, query):
        with reading(self.engine) as connection:
            return [tuple(row) for row in connection.execute(text(query))]

    def reject(self):
        self.cycle(spoil=lambda rows: rows.assign(units=rows["units"].mask(rows.index > 50, "broken")))

    def fail(self):
        self.file.unlink(missing_ok=True)
        with suppress(SiftcastError):
            run_cycle(self.job, self.engine, self.today.to_pydatetime())


@pytest.fixture
def open_shop(tmp_path, monkeypatch):
    monkeypatch.setenv("SIFTCAST_HOME", str(tmp_path / "home"))
    shops = []

    def build(*arguments, **settings):
        shops.append(Shop(tmp_path, *arguments, **settings))
        return shops[-1]

    yield build
    for shop in shops:
        shop.engine.dispose()


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def awkward(request, tmp_path_factory):
    """A served job whose series have awkward names, with scored forecasts and a row set aside."""
    url = request.getfixturevalue("postgres").url() if request.param == "postgresql" else None
    shop = Shop(tmp_path_factory.mktemp("awkward"), url, AWKWARD_NAMES)
    shop.cycle()
    shop.cycle(2)
    shop.cycle(2, spoil=lambda rows: rows.assign(units=rows["units"].mask(rows.index == rows.index[-1], "<i>x</i>")))
    shop.names = AWKWARD_NAMES
    with serving(shop.engine, [shop.job], port=0) as shop.address:
        yield shop
    shop.engine.dispose()


@pytest.fixture
def alerted(webhook):
    """The messages that a shop's present state brings, after asking twice."""

    def messages(shop):
        send_alerts(shop.engine, shop.job)
        send_alerts(shop.engine, shop.job)
        return webhook.take()

    return messages


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--no-first-run", *(f"--disable-{flag}" for flag in QUIET)]
        )


@pytest.fixture
def page(browser):
    """A browser tab. Any console error, or request to another address, fails the test."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    local = ("http://127.0.0.1:", "file:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def webhook():
    """A local receiver of alerts. ``take()`` gives the new messages; ``refusing`` paths or topics fail."""
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            refused = server.refusing & {self.path, message.get("topic")}
            if not refused:
                received.append(message | {"path": self.path})
            self.send_response(500 if refused else 200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.url, server.refusing = f"json://127.0.0.1:{server.server_port}", set()
        server.take = lambda: [received.pop(0) for _ in range(len(received))]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
