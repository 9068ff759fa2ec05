import subprocess
import sys
from datetime import datetime

import pandas as pd
import pytest
import yaml

from siftcast.cli.app import call
from siftcast.core.time.calendar import Calendar
from siftcast.flows.replay import later_times
from tests.store.helpers import SETTINGS, Store, day, sales

DAYS, MONTHS = Calendar(unit="day"), Calendar(unit="month")
WEEKDAYS = Calendar(unit="day", open_slots=(0, 1, 4, 5, 6))  # 1970 began on a Thursday
HOURS = Calendar(unit="minute", every=60, zone="Europe/Berlin")
SPAN = ["--from", "2024-02-29", "--to", "2024-03-04"]


@pytest.mark.parametrize(
    ("calendar", "every", "times", "last"),
    [
        (DAYS, 7, ["2019-06-02", "2019-06-09", "2019-06-16"], "2019-06-16"),
        (DAYS, 2, ["2024-01-01T18:00", "2024-01-03T18:00"], "2024-01-04"),
        (MONTHS, 1, ["2020-01-31", "2020-02-29", "2020-03-31", "2020-04-30"], "2020-04-30"),
        (Calendar(unit="month", day=31), 1, ["2020-02-29", "2020-03-31", "2020-04-30"], "2020-05-01"),
        (WEEKDAYS, 1, ["2024-01-04", "2024-01-05", "2024-01-08"], "2024-01-08"),
        (HOURS, 1, ["2025-03-30T01:00", "2025-03-30T03:00"], "2025-03-30T03:00"),
    ],
)
def test_cycles_follow_the_calendar(calendar, every, times, last):
    first, *rest = map(datetime.fromisoformat, times)
    assert later_times(calendar, first, datetime.fromisoformat(last), every) == rest


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("SIFTCAST_HOME", "SIFTCAST_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    sales(70).to_csv("sales.csv", index=False)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(SETTINGS))
    return tmp_path


def test_a_replay_equals_the_cycles_run_one_by_one_and_leaves_the_live_database_alone(folder, capsys):
    for _ in range(2):  # the second replaces the first
        assert call(["replay", "job.yaml", *SPAN, "--every", "2"]) == 0
    summary = capsys.readouterr().out
    assert all(words in summary for words in ("3 published", "1 first_run", "CPU time", "seasonal naive"))
    assert not (folder / ".siftcast/siftcast.db").exists()

    live = Store(f"sqlite:///{folder}/live.db")
    for days in (60, 62, 64):
        live.run(sales(days), day(days))
    query = "select * from siftcast_forecasts order by run_id, series, step"
    pd.testing.assert_frame_equal(Store(f"sqlite:///{folder}/.siftcast/replays/sales.db").sql(query), live.sql(query))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([*SPAN, "--database", "sqlite:///.siftcast/../.siftcast/siftcast.db"], 2, "never writes to the live"),
        (["--from", "2024-03-04", "--to", "2024-02-29"], 2, "Swap"),
        (["--from", "last week", "--to", "2024-02-29"], 2, "not a time"),
        ([*SPAN, "--every", "0"], 2, "1 or more"),
        (["--from", "2023-01-01", "--to", "2024-02-29"], 3, "first cycle"),
    ],
)
def test_a_wrong_call_is_explained(folder, capsys, arguments, status, words):
    assert call(["replay", "job.yaml", *arguments]) == status
    assert words in capsys.readouterr().err


def test_a_database_that_has_the_job_is_refused_but_can_be_pinned(folder, capsys, monkeypatch):
    command = ["replay", "job.yaml", "--from", "2024-03-01", "--to", "2024-03-01", "--database", "sqlite:///mine.db"]
    assert [call(command), call(command), call(["pin", "sales", "1"])] == [0, 2, 2]
    errors = capsys.readouterr().err
    assert "already has runs" in errors
    assert "No job has run yet" in errors
    monkeypatch.setenv("SIFTCAST_DATABASE_URL", "sqlite:///mine.db")
    assert [call(["pin", "sales", "1"]), call(["unpin", "sales"]), call(["unpin", "sails"])] == [0, 0, 2]
    assert "it has sales" in capsys.readouterr().err


def test_a_replay_does_not_import_prefect():
    code = "import sys, siftcast.flows.replay; sys.exit('prefect' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
