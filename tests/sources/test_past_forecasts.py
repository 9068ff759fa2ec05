import pandas as pd
import pytest

from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Columns, Source
from siftcast.sources.past_forecasts import read_past_forecasts
from siftcast.sources.pull import read_whole

ORIGINS = pd.to_datetime(["2026-07-02", "2026-07-09"])
PLAN = pd.DataFrame(
    [("007", origin + pd.Timedelta(days=step), 10.5 * step, origin) for origin in ORIGINS for step in range(1, 8)],
    columns=["store", "date", "forecast", "origin"],
)


def read(tmp_path, text):
    (path := tmp_path / "plan.csv").write_text(text)
    return read_past_forecasts(read_whole(Source(path=str(path))), Columns(id="store", time="date", target="units"))


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"])
def test_origins_that_read_either_way_take_the_order_of_the_other_dates(tmp_path, date_format):
    found = read(tmp_path, PLAN.to_csv(index=False, date_format=date_format))
    assert found.to_numpy().tolist() == PLAN.to_numpy().tolist()


def test_a_row_needs_an_origin_only_if_it_has_a_figure(tmp_path):
    text = PLAN.to_csv(index=False)
    assert read(tmp_path, text + "  \n,,,\n").to_numpy().tolist() == PLAN.to_numpy().tolist()
    with pytest.raises(UsageError, match=r"row 15 .* no date in 'origin'"):
        read(tmp_path, text + "007,2026-07-17,3,\n")
