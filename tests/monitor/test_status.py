import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text, update

from siftcast.cli.app import call
from siftcast.monitor.metrics import exposition
from siftcast.monitor.status import all_statuses, job_status
from siftcast.store import tables
from siftcast.store.database import reading, writing
from siftcast.store.jobs import register
from siftcast.store.locks import job_lock
from siftcast.store.runs import start_run


def status_of(shop, capsys):
    code = call(["status", "--json", "--database", shop.url])
    return code, json.loads(capsys.readouterr().out)["jobs"][0]


def later(**length):
    return datetime.now(UTC) + timedelta(**length)


def test_the_exit_status_follows_the_last_cycle(open_shop, database_url, capsys):
    shop = open_shop(database_url)
    shop.cycle()
    code, job = status_of(shop, capsys)
    assert (code, job["state"], job["series"], job["accuracy"]) == (0, "ok", {"ok": 1}, None)

    shop.reject()
    code, job = status_of(shop, capsys)
    assert (code, job["state"], job["published"]["run_id"]) == (3, "rejected", 1)

    shop.fail()
    assert call(["status", "--database", shop.url]) == 1
    assert "sales.csv" in capsys.readouterr().out

    shop.cycle()
    assert status_of(shop, capsys)[0] == 0


def test_a_dead_scheduler_shows_in_the_exit_status_and_the_metrics(open_shop, capsys):
    shop = open_shop(schedule="0 * * * *", checks={"freshness": "ignore"})
    shop.cycle()
    assert status_of(shop, capsys)[0] == 0
    with writing(shop.engine) as connection:
        connection.execute(update(tables.run).values(started_at=later(hours=-3), finished_at=later(hours=-3)))

    code, job = status_of(shop, capsys)
    assert (code, job["state"]) == (1, "overdue")
    families = text_string_to_metric_families(exposition(all_statuses(shop.engine)).decode())
    values = {(one.name, one.labels.get("kind")): one.value for family in families for one in family.samples}
    assert values["siftcast_last_success_age_seconds", None] == pytest.approx(3 * 3600, abs=600)
    assert (values["siftcast_problem", "overdue"], values["siftcast_problem", "failed"]) == (1, 0)


def test_a_job_that_never_ran_falls_overdue_after_some_grace(open_shop):
    shop = open_shop(schedule="1h")
    with writing(shop.engine) as connection:
        register(connection, shop.job)
    assert job_status(shop.engine, "sales", later(minutes=62)).state == "waiting"
    assert job_status(shop.engine, "sales", later(minutes=70)).state == "overdue"


def test_a_run_is_alive_only_while_its_lock_is_held(open_shop, database_url):
    shop = open_shop(database_url, schedule="1m")
    with job_lock(shop.engine, "sales", print):
        start_run(shop.engine, shop.job, None)
        slow = job_status(shop.engine, "sales", later(minutes=20))
        assert slow.running and not slow.problems
        assert "has been running for 2 hours" in job_status(shop.engine, "sales", later(hours=2.1)).problems[0].message
    dead = job_status(shop.engine, "sales")
    assert dead.state == "failed" and not dead.running


def test_trouble_comes_first(open_shop):
    for name, schedule in (("a", None), ("b", "1m"), ("c", None)):
        shop = open_shop(name=name, schedule=schedule)
        with writing(shop.engine) as connection:
            register(connection, shop.job)
    shop.fail()
    assert [status.job.name for status in all_statuses(shop.engine, later(hours=1))] == ["c", "b", "a"]


def test_live_accuracy_agrees_with_the_documented_view(awkward):
    inside = """
        select count(*), avg(case when a.actual between f.q10 and f.q90 then 1.0 else 0.0 end)
        from siftcast_accuracy a join siftcast_forecasts f using (job, run_id, series, step)"""
    with reading(awkward.engine) as connection:
        points, coverage = connection.execute(text(inside)).one()
    accuracy = job_status(awkward.engine, "sales").accuracy
    assert (accuracy.points, accuracy.coverage) == (points, pytest.approx(float(coverage)))


def test_with_no_database_nothing_is_created(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIFTCAST_HOME", str(tmp_path / "home"))
    assert call(["status"]) == 0
    assert "No job has run yet" in capsys.readouterr().out
    assert call(["report", "sales"]) == 2
    assert not list(tmp_path.iterdir())


def test_status_imports_nothing_heavy(awkward):
    heavy = {"pandas", "numpy", "prefect", "alembic", "fastapi", "jinja2", "apprise", "pydantic"}
    script = "import sys; from siftcast.cli.app import call; call(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "status", "--database", awkward.url]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "sales" in printed and not heavy & set(printed)
