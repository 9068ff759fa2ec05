import pandas as pd
import pytest

from siftcast.core.errors import UsageError
from siftcast.sources.pull import pull
from tests.sources.helpers import NOW, job, rows, save

SALES = "store,item,date,units,price\na,x/y,2024-01-01,1,5\nb,x/y,2024-01-01,2,\n"


def merged(tmp_path, plan, known, sales=SALES, **settings):
    sources = [str(save(tmp_path / name, text)) for name, text in (("sales.csv", sales), ("plan.csv", plan))]
    columns = {"id": ["store", "item"], "target": "units", "known": known}
    return pull(job(sources[0], future=sources[1], columns=columns, **settings), None, NOW)


def test_a_plan_fills_blanks_and_adds_future_rows_but_overrules_nothing(tmp_path):
    plan = "Store;Item;Day;Price\na;x/y;01.01.2024;9\nb;x/y;01.01.2024;6,5\na;x/y;13.01.2024;7\nc;x/y;13.01.2024;8\n"
    assert rows(merged(tmp_path, plan, "price")) == [
        (r"a/x\/y", "2024-01-01", 1, 5),
        (r"b/x\/y", "2024-01-01", 2, 6.5),
        (r"a/x\/y", "2024-01-13", None, 7),
        (r"c/x\/y", "2024-01-13", None, 8),  # a launch
    ]


@pytest.mark.parametrize(
    "plan", ["date,sky\n2024-01-01,sun\n2024-01-02,rain\n", "item,date,sky\nx/y,2024-01-01,sun\nx/y,2024-01-02,rain\n"]
)
def test_a_plan_without_some_ids_serves_every_series_that_matches(tmp_path, plan):
    pulled = merged(tmp_path, plan, "sky")
    assert [row[2:] for row in rows(pulled)] == [(1, "sun"), (2, "sun"), (None, "rain"), (None, "rain")]
    assert pulled.frame["x:sky"].dtype == "category"


def test_a_plan_in_utc_meets_wall_clock_rows_in_the_jobs_zone(tmp_path):
    plan = "time,heat\n2023-12-31T23:00Z,3\n2024-01-01T00:00Z,4\n"
    with pytest.raises(UsageError, match="timezone"):
        merged(tmp_path, plan, "heat")
    frame = merged(tmp_path, plan, "heat", timezone="Europe/Berlin").frame
    assert list(frame["x:heat"]) == [3, 3, 4, 4]
    assert frame["time"].max() == pd.Timestamp("2024-01-01 01:00")


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("date,cost\n2024-01-02,1\n", "none of columns.known"),
        ("shop,date,price\na,2024-01-02,1\nb,2024-01-02,2\n", "id columns"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(tmp_path, plan, message):
    with pytest.raises(UsageError, match=message):
        merged(tmp_path, plan, "price")
