"""Several cycles under Prefect in one process, which is slow to start, and then what Prefect recorded of them."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import yaml

from tests.store.helpers import SETTINGS, sales

TOKEN = "t0ken-that-must-not-leak"
DRIVER = """
import json
from siftcast.flows import forecast_cycle
from siftcast.flows.embedded import prefect_api
from siftcast.tasks import orchestrated
orchestrated.FIRST_DELAY_SECONDS = 0.005
with prefect_api():
    states = [forecast_cycle("job.yaml", search=n == 1, return_state=True) for n in range(6)]
print(json.dumps([state.name for state in states]))
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder, rows, requests = tmp_path_factory.mktemp("live"), sales(220), []
    shifted = rows.assign(units=rows["units"] + 60 * (rows.index >= 400))
    broken = rows.assign(units=rows["units"].astype(object).mask(rows.index > 200, "broken"))
    replies = [503, 429, rows[:400], rows[:400], shifted, broken, 401, *[503] * 6]

    class Source(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = replies[len(requests)]
            requests.append(time.monotonic())
            status, body = (reply, b"") if isinstance(reply, int) else (200, reply.to_csv(index=False).encode())
            self.send_response(status)
            self.send_header("Content-Type", "text/csv")
            self.send_header("Content-Length", str(len(body)))
            if status == 429:
                self.send_header("Retry-After", "2")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    # What a kill in Prefect's first migration leaves behind.
    home = folder / "home/prefect"
    home.mkdir(parents=True)
    (home / "prefect.db").write_text("half made")
    (home / "prefect.db.making").touch()

    with ThreadingHTTPServer(("127.0.0.1", 0), Source) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/sales.csv?token=${{TOKEN}}"
        (folder / "job.yaml").write_text(yaml.safe_dump(SETTINGS | {"source": {"url": url}, "horizon": 20}))
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "SIFTCAST"))}
        env |= {"SIFTCAST_HOME": str(folder / "home"), "HOME": str(folder), "TOKEN": TOKEN}
        done = subprocess.run([sys.executable, "-c", DRIVER], cwd=folder, env=env, capture_output=True, text=True)
        server.shutdown()
    assert done.returncode == 0, done.stderr

    def ask(query, path=home / "prefect.db"):
        with closing(sqlite3.connect(path)) as db:
            return [row[0] if len(row) == 1 else row for row in db.execute(query)]

    return SimpleNamespace(folder=folder, done=done, requests=requests, replies=replies, ask=ask)


def test_each_ending_is_recorded_by_both_prefect_and_the_store(history):
    assert json.loads(history.done.stdout) == ["Completed"] * 3 + ["Failed"] * 3
    runs = history.ask("select status, search_reason from siftcast_runs", history.folder / "home/siftcast.db")
    assert [status for status, _ in runs] == ["published"] * 3 + ["rejected", "failed", "failed"]
    assert [reason for _, reason in runs[:3]] == ["first_run", "requested", "drift"]


def test_only_faults_that_may_pass_are_retried_and_retry_after_is_honoured(history):
    assert history.ask("select run_count from task_run where name = 'pull' order by start_time") == [3, 1, 1, 1, 1, 6]
    assert len(history.requests) == len(history.replies)
    assert history.requests[2] - history.requests[1] >= 2


def test_a_run_shows_its_steps_logs_and_artifacts(history):
    first = "(select id from flow_run order by start_time limit 1)"
    steps = history.ask(f"select name from task_run where flow_run_id = {first} order by start_time")
    assert steps == [
        "start",
        "pull",
        "validate",
        "refresh features",
        "check drift",
        "search",
        "retrain",
        "publish",
        "finish",
    ]
    assert "Published 40 forecasts" in history.ask("select message from log")
    titles = ("data-checks", "drift-verdict", "leaderboard", "feature-changes")
    assert set(history.ask("select key from artifact where type = 'table'")) == {
        f"siftcast-sales-{title}" for title in titles
    }


def test_prefect_links_a_step_to_those_that_made_its_inputs(history):
    names = dict(history.ask("select id, name from task_run"))
    inputs = json.loads(history.ask("select task_inputs from task_run where name = 'validate'")[0])
    assert [names[made["id"]] for made in inputs["run"] + inputs["pulled"]] == ["start", "pull"]


def test_drift_rejection_and_promotion_are_events(history):
    events = history.ask("select distinct event, resource_id from events where event like 'siftcast.%'")
    assert set(events) == {(f"siftcast.{name}", "siftcast.job.sales") for name in ("drift", "rejected", "promoted")}


def test_the_token_is_in_no_record_and_no_output(history):
    files = [path for path in history.folder.rglob("*") if path.is_file()]
    assert len(files) > 2
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]
    assert TOKEN not in history.done.stdout + history.done.stderr
