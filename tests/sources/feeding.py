"""A job on real sources and a real store, whose cycles can stop once the rows are stored."""

from datetime import datetime

import pandas as pd

from siftcast.core.data.dataset import build_dataset
from siftcast.flows.cycle import run_cycle
from siftcast.store.database import open_database, reading
from siftcast.store.loading import load_history
from siftcast.store.runs import end_run, start_run
from siftcast.tasks.pull import pull
from siftcast.tasks.step import Host
from siftcast.tasks.validate import validate
from tests.sources.helpers import job, save

COLUMNS = {"id": "shop", "time": "at", "target": "units"}


class Feed:
    def __init__(self, folder, source=None, url=None, **settings):
        self.folder, self.database = folder, open_database(url or f"sqlite:///{folder}/store.db")
        self.source = source or {"path": str(folder / "sales.csv")}
        self.settings = {"columns": COLUMNS, **settings}

    @property
    def job(self):
        return job(self.source, **self.settings)

    def write(self, rows, name="sales.csv"):
        return str(save(self.folder / name, rows.to_csv(index=False)))

    def take(self, as_of=datetime(2025, 1, 1)):
        """Pull, validate and store. Returns the pull."""
        self.run = start_run(self.database, self.job, as_of)
        pulled = pull(Host(), self.run)
        validate(Host(), self.run, pulled, False)
        end_run(self.run, "no_new_data")
        return pulled

    def cycle(self, as_of=None):
        return run_cycle(self.job, self.database, as_of)

    def panel(self):
        history, memory = load_history(self.run)
        return build_dataset(history, self.job, memory).panel

    def sql(self, query):
        with reading(self.database) as connection:
            return pd.read_sql(query, connection)

    def stored(self):
        rows = self.sql("select series, time, value from siftcast_observations")
        return {(series, str(time)[:10]): value for series, time, value in rows.itertuples(index=False)}
