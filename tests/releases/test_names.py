"""Names that the first release stored in another spelling."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from siftcast.store.database import open_database

OPEN = '"country": null, "closed_holidays": []'
CLOSED = '"country": "DE", "closed_holidays": ["Karfreitag", "Neujahr"]'


def test_holidays_and_ids_take_the_spelling_that_is_now_read(tmp_path):
    dump = (Path(__file__).parent / "0.1.0" / "sqlite.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(dump.replace(OPEN, CLOSED))
        names = ["New\u00a0York", "La\u00a0Paz", "La Paz"]
        connection.executemany(
            "update siftcast_series_key set name = ? where series_key = ?", zip(names, range(3), strict=True)
        )
        connection.commit()
        open_database(f"sqlite:///{tmp_path / 'old.db'}")

        def column(query):
            return [value for (value,) in connection.execute(query)]

        assert column("select name from siftcast_series_key order by series_key") == ["New York", *names[1:]]
        calendar = json.loads(column("select calendar from siftcast_job")[0])
        assert calendar["closed_holidays"] == ["Good Friday", "New Year's Day"]
        assert json.loads(column("select value from siftcast_memo where name = 'checks'")[0])["calendar"] == calendar
