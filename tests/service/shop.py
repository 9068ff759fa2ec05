"""A small job in a folder, with a source that grows."""

import os

import yaml

from tests.store.helpers import SETTINGS, Store, sales


class Shop(Store):
    def __init__(self, folder, url=None, **settings):
        self.folder, self.url = folder, url or f"sqlite:///{folder / '.siftcast/siftcast.db'}"
        super().__init__(self.url, **settings)
        self.file, self.days = folder / "job.yaml", 100
        self.file.write_text(yaml.safe_dump(SETTINGS | {"checks": {"freshness": "ignore"}} | settings))
        self.grow(0)

    @property
    def rows(self):
        return sales(self.days)

    def grow(self, days=1):
        self.days += days
        draft = self.folder / "draft"
        self.rows.to_csv(draft, index=False)
        os.utime(draft, (self.days, self.days))  # long since written
        draft.replace(self.folder / "sales.csv")

    def statuses(self):
        return self.column("select status from siftcast_runs order by run_id")

    def is_forecast_from_its_last_day(self):
        first = self.sql(f"select * from siftcast_latest where job = '{self.job.name}'")["time"].min()
        return (first - self.rows["date"].max()).days == 1
