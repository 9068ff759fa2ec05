"""`siftcast` on a machine that lacks space or memory, or that has proxies and Prefect profiles of its own."""

import resource
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from siftcast.cli.app import call
from siftcast.core.errors import SiftcastError
from siftcast.monitor.status import job_status
from siftcast.store.database import open_database
from tests.monitor.conftest import webhook  # noqa: F401
from tests.processes import environment, finished
from tests.service.shop import Shop


def limited(limit, size, arguments, folder, **variables):
    """A file-size limit stands in for a full disk."""
    return subprocess.run(
        ["siftcast", *arguments],
        cwd=folder,
        env=environment(**variables),
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        capture_output=True,
        text=True,
    )


def test_a_full_home_fails_the_run_and_alerts_when_results_are_elsewhere(tmp_path, postgres, webhook):  # noqa: F811
    shop = Shop(tmp_path, postgres.url(), alerts=[webhook.url])
    shop.run(shop.rows)
    shop.grow()
    ended = limited(resource.RLIMIT_FSIZE, 100, ["run", "job.yaml"], tmp_path, SIFTCAST_DATABASE_URL=shop.url)
    assert ended.returncode == 1 and "Free some space" in ended.stderr and len(ended.stderr.splitlines()) <= 3, (
        ended.stderr
    )
    assert job_status(shop.database, "sales").state == "failed"
    assert [message["title"] for message in webhook.take()] == ["sales: cycle failed"]


def test_a_full_disk_leaves_the_previous_report(tmp_path):
    shop, report = Shop(tmp_path), tmp_path / "sales-report.html"
    shop.run(shop.rows)
    report.write_text("yesterday's")
    ended = limited(resource.RLIMIT_FSIZE, 1_000_000, ["report", "sales"], tmp_path)
    assert ended.returncode and len(ended.stderr.splitlines()) == 1
    assert report.read_text() == "yesterday's" and not list(tmp_path.glob(".*.tmp"))


def test_lack_of_memory_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr("siftcast.store.database.read_database", lambda url: bytearray(2**60))
    assert call(["status"]) == 1
    assert capsys.readouterr().err.startswith("siftcast: There is not enough memory.")


def test_an_emptied_file_is_refused_and_a_deleted_one_starts_afresh(tmp_path):
    path, url = tmp_path / "store.db", f"sqlite:///{tmp_path}/store.db"
    open_database(url).dispose()
    path.write_bytes(b"")
    with pytest.raises(SiftcastError, match="now empty"):
        open_database(url)
    assert call(["status", "--database", url]) == 1 and path.read_bytes() == b""
    path.unlink()
    open_database(url).dispose()


def test_a_restored_file_goes_back_to_write_ahead_logging(tmp_path):
    open_database(f"sqlite:///{tmp_path}/store.db").dispose()
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        connection.execute("vacuum into ?", [str(tmp_path / "restored.db")])
    open_database(f"sqlite:///{tmp_path}/restored.db").dispose()
    with closing(sqlite3.connect(tmp_path / "restored.db")) as connection:
        assert connection.execute("pragma journal_mode").fetchone() == ("wal",)


def test_run_deletes_old_prefect_records_whatever_the_proxy_variables(tmp_path):
    shop = Shop(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        env = environment(ALL_PROXY=f"socks://{address}", HTTP_PROXY=address, NO_PROXY="[::1], fc00::/7")
        finished(["siftcast", "run", "job.yaml"], tmp_path, env)
        with closing(sqlite3.connect(tmp_path / ".siftcast/prefect/prefect.db", isolation_level=None)) as records:

            def ids():
                return [
                    set(records.execute(f"select id from {name}")) for name in ("flow_run", "log", "artifact", "events")
                ]

            then, old = f"{datetime.now(UTC) - timedelta(days=8):%F %T.%f}", ids()
            records.execute("update flow_run set end_time = ?", [then])
            records.execute("update events set occurred = ?", [then])
            shop.grow()
            finished(["siftcast", "run", "job.yaml"], tmp_path, env)
            assert all(old[:3]) and all(ids()[:3]) and not any(map(set.intersection, old, ids(), strict=True))


def test_importing_the_flows_keeps_the_users_prefect_profile(tmp_path):
    (tmp_path / ".prefect").mkdir()
    (tmp_path / ".prefect/profiles.toml").write_text(
        'active = "own"\n[profiles.own]\nPREFECT_API_URL = "http://127.0.0.1:9/api"\n'
    )
    script = "from siftcast.flows import forecast_cycle; import prefect.settings as s\n"
    script += "print(s.get_current_settings().api.url)"
    assert "http://127.0.0.1:9/api" in finished(
        [sys.executable, "-c", script], tmp_path, environment(HOME=str(tmp_path))
    )
