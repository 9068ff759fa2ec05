from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from siftcast.api import prepare
from siftcast.cli.app import call
from siftcast.sources.events import with_events
from siftcast.sources.jobfile import load_job
from siftcast.sources.pull import pull
from tests.sources.helpers import save

DAYS = pd.date_range("2024-01-01", periods=140)
NOISE = np.random.default_rng(0).uniform(1, 9, 280).round(1)
LONG = pd.DataFrame({"null": np.repeat(["a", "b"], 140), "Day: #1": np.tile(DAYS, 2), "${HOME}": NOISE})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").mkdir()


def started(tmp_path, text, *options):
    save(tmp_path / "my sales.csv", text)
    assert call(["init", "my sales.csv", "--out", "jobs/sales.yaml", *options]) == 0
    job = load_job("jobs/sales.yaml")
    return job, prepare(pull(job, None, datetime(2025, 1, 1)), job).dataset.panel


def test_the_job_runs_whatever_the_columns_are_called(tmp_path):
    job, panel = started(tmp_path, LONG.to_csv(index=False, date_format="%d/%m/%Y"))
    assert (job.columns.id, job.columns.time, job.columns.target) == (("null",), ("Day: #1",), "${HOME}")
    assert (job.name, job.horizon, job.source.date_format, panel.y.shape) == ("sales", 28, "day-first", (2, 140))


def test_columns_filled_beyond_the_target_are_known_ahead(tmp_path):
    past = np.where(DAYS < "2024-05-15", NOISE[:140], np.nan)
    frame = pd.DataFrame({"date": DAYS, "y": past, "price": NOISE[140:], "footfall": past * 2, "unit": "kg"})
    job, panel = started(tmp_path, frame.to_csv(index=False))
    assert (job.columns.known, job.horizon, list(panel.known)) == (("price",), 5, ["price"])


@pytest.mark.parametrize(("index", "columns", "options"), [(0, 1, []), (1, 0, ["--wide"])])
def test_wide_tables(tmp_path, index, columns, options):
    wide = LONG.pivot(index=LONG.columns[index], columns=LONG.columns[columns], values="${HOME}")
    assert started(tmp_path, wide.to_csv(), *options)[1].ids == ("a", "b")


def test_the_options_of_forecast_are_written_into_the_job(tmp_path):
    (tmp_path / "events.csv").write_text("name,from\nfair,2024-02-03\n")
    frame = LONG.set_axis(["shop", "date", "y"], axis=1).assign(kind="kiosk", stocked="yes")
    options = "--id shop --static kind --available stocked --holidays NO --ignore 2024-02..2024-02 --events events.csv"
    options += " --models linear,smoothing --quantiles 0.98 --by kind --over 30,month --min 0"
    job, _ = started(tmp_path, frame.to_csv(index=False), *options.split())
    assert (job.holidays, job.quantiles, job.min, job.horizon) == ("NO", (0.98,), 0, 30)
    assert (job.totals.by, job.totals.over, job.columns.available) == (("kind",), (30, "month"), "stocked")
    assert [model.name for model in job.models] == ["linear", "smoothing"]
    assert (job.ignore[0].first, job.ignore[0].last.day) == (datetime(2024, 2, 1), 29)
    assert list(with_events(job).events) == ["fair"]
    assert "Not used" not in (tmp_path / "jobs/sales.yaml").read_text()


def test_a_job_file_is_never_overwritten(tmp_path):
    save(tmp_path / "sales.csv", LONG.to_csv(index=False))
    save(tmp_path / "sales.yaml", "mine")
    assert call(["init", "sales.csv"]) == 2
    assert (tmp_path / "sales.yaml").read_text() == "mine"
