"""Made-up rows, and the two ways that users get forecasts from them."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import siftcast
from siftcast.api import prepare
from siftcast.core.errors import DataRejected
from siftcast.core.spec.job import Job
from siftcast.flows.cycle import run_cycle
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import split_settings
from siftcast.store.database import open_database

QUICK = {"models": ["seasonal_naive"], "effort": "low", "reduction": False}
ROLES = ("id", "known", "past", "available")


def rows(times, series="a", level=100.0, seed=0):
    """A noisy series with a weekly shape."""
    times = pd.DatetimeIndex(times)
    shape = 1 + 0.1 * np.sin(times.day_of_week) + np.random.default_rng(seed).normal(0, 0.03, len(times))
    return pd.DataFrame({"series": series, "time": times, "y": np.round(level * np.asarray(shape), 3)})


def days(count, start="2024-01-01", **settings):
    return rows(pd.date_range(start, periods=count), **settings)


def panel(size, count):
    return pd.concat([days(count, series=f"s{i:02}", seed=i) for i in range(size)], ignore_index=True)


@dataclass
class Published:
    forecasts: pd.DataFrame
    said: str  # every warning and reason, run together

    def times(self, series="a"):
        return list(self.forecasts.loc[self.forecasts["series"] == series, "time"])


class Service:
    """A job on a CSV file, with a SQLite store of its own."""

    def __init__(self, folder, horizon=3, **settings):
        self.file, self.url = folder / "rows.csv", f"sqlite:///{folder / 'store.db'}"
        self.database = open_database(self.url)
        columns = {"id": "series", "time": "time", "target": "y"} | {k: settings.pop(k) for k in ROLES if k in settings}
        self.settings = {"name": "test", "source": str(self.file), "columns": columns, "horizon": horizon}
        self.settings |= QUICK | settings

    def run(self, frame=None, as_of=None):
        if frame is not None:
            frame.to_csv(self.file, index=False)
        self.last = run_cycle(Job.model_validate(self.settings), self.database, as_of and pd.Timestamp(as_of))
        return self.last.status

    def sql(self, query):
        with self.database.connect() as connection:
            return pd.read_sql(query, connection)

    @property
    def observations(self):
        return self.sql("select series, time, value from siftcast_observations order by series, utc, time")

    @property
    def latest(self):
        table = self.sql("select * from siftcast_latest order by series, step")
        zoned = table["time"].str.contains(r"Z|\+").any()
        return table.assign(time=pd.to_datetime(table["time"], format="ISO8601", utc=zoned))

    @property
    def states(self):
        return self.sql("select series, state from siftcast_series").set_index("series")["state"].to_dict()

    @property
    def failed(self):
        """The findings of the last run that did not pass, by their checks."""
        query = f"select * from siftcast_finding where run_id = {self.last.run_id} and not passed"
        return {row["name"]: row for _, row in self.sql(query).iterrows()}


def prepared(frame, as_of=None, **settings):
    """Validated and on the grid, with no forecast."""
    task, reading = split_settings(horizon=14, id="series", time="time", target="y", **settings)
    return prepare(pull_frame(frame, task, reading), task, as_of)


def through_run(folder, frame, horizon, as_of=None, **settings):
    service = Service(folder, horizon, **settings)
    if service.run(frame, as_of) == "rejected":
        raise DataRejected(service.last.error)
    return Published(service.latest, " ".join(finding["message"] for finding in service.failed.values()))


def through_forecast(frame, horizon, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # another test's connection may be collected just now
        table = siftcast.forecast(frame, horizon, **{"id": "series", "time": "time", "target": "y"} | QUICK | settings)
    return Published(table, " ".join(str(warning.message) for warning in caught))
