"""Write a release's fixtures: made-up sales, and SQL dumps of the databases that its cycles leave.

Run it from the repository's root with a Python that has that release and pytest installed:

    python -m tests.releases.make 0.1.0
"""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from siftcast.flows.cycle import run_cycle
from siftcast.sources.jobfile import load_job
from siftcast.store.database import open_database
from siftcast.store.pins import pin
from tests.postgres import running_postgres

FIXTURES = Path(__file__).with_name(sys.argv[1])


def made_up_sales():
    days, shops = pd.date_range("2024-01-01", "2024-06-20"), ["north", "Zürich", "007"]
    rows = pd.MultiIndex.from_product([days, shops], names=["date", "shop"]).to_frame(index=False)
    random, count = np.random.default_rng(0), len(rows)
    rows["price"] = random.choice([1.5, 2.0, 2.5], count)
    rows["display"] = random.choice(["none", "aisle", "window"], count)
    rows["visitors"] = random.integers(200, 400, count)
    holiday = rows["date"].isin(pd.to_datetime(["2024-01-01", "2024-03-29", "2024-04-01", "2024-05-01", "2024-05-09"]))
    level = 100 + np.tile([0, 60, 150], len(days)) + np.repeat(random.normal(0, 3, len(days)).cumsum(), len(shops))
    effects = (
        20 * np.sin(rows["date"].dt.day_of_week)
        - 12 * rows["price"]
        + rows["display"].map({"none": 0, "aisle": 6, "window": 14})
        + 0.08 * rows["visitors"].shift(len(shops), fill_value=300)
        - 50 * holiday
    )
    rows["units"] = (level + effects + random.normal(0, 4, count)).round().astype(int).astype(object)
    rows.loc[[30, 31], "units"] = ["twelve", -5]
    return rows


def fill(url, folder):
    """Three cycles: the first search; a correction, with a second search; and one pinned to the first recipe."""
    database, rows = open_database(url), made_up_sales()
    job = load_job(shutil.copy(FIXTURES / "job.yaml", folder))

    def cycle(day, **options):
        rows.to_csv(folder / "sales.csv", index=False)
        os.utime(folder / "sales.csv", (day, day))
        assert run_cycle(job, database, datetime(2024, 6, day), **options).status == "published"

    cycle(1)
    rows.loc[420, "units"] += 9
    cycle(4, search=True)
    pin(database, job.name, 1)
    cycle(6)
    database.dispose()
    shutil.copyfile(folder / "sales.csv", FIXTURES / "sales.csv")


with tempfile.TemporaryDirectory() as name, running_postgres() as postgres:
    folder = Path(name)
    fill(f"sqlite:///{folder / 'store.db'}", folder)
    with closing(sqlite3.connect(folder / "store.db")) as connection:
        (FIXTURES / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n", encoding="utf-8")

    fill(url := postgres.url(), folder)
    command = [postgres.programs / "pg_dump", "--no-owner", "--rows-per-insert=1000", url]
    dump = subprocess.check_output(command, encoding="utf-8")
    # Comments and psql's own commands go, so that a driver can run the rest.
    (FIXTURES / "postgresql.sql").write_text(re.sub(r"(?m)^(--.*|\\\w+ .*|)\n", "", dump), encoding="utf-8")
