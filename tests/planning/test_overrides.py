import numpy as np
import pandas as pd
import pytest

from siftcast.core.errors import UsageError
from siftcast.core.planning.overrides import apply_overrides
from siftcast.core.spec.source import Source
from siftcast.core.time.calendar import Calendar
from siftcast.sources.overrides import read_overrides
from siftcast.sources.pull import read_whole
from siftcast.sources.table import Table
from tests.planning.helpers import DAYS, normal, panel_of

KEYS = {"region": ["north", "north", "south"], "shop": ["007", "7", "007"]}


@pytest.fixture
def applied(tmp_path):
    """Overrides from a file's text, on forecasts for 11 to 13 March."""

    def apply(text, mean=100.0, deviation=10.0, steps=3, calendar=DAYS):
        (tmp_path / "overrides.csv").write_text(text)
        overrides = read_overrides(read_whole(Source(path=str(tmp_path / "overrides.csv"))), list(KEYS))
        panel, _ = panel_of(np.ones((3, 9)), steps, calendar=calendar, keys=KEYS)
        model = normal(np.full((3, steps), mean), np.full((3, steps), deviation), low=0)
        return model, apply_overrides(panel, model, overrides)

    return apply


def test_a_row_is_for_every_series_that_fits_and_the_last_row_counts(applied):
    model, result = applied(
        "Region,shop,from,to,value,factor,why,author\n"
        "north,,2024-03-01,2024-03-12,,1.5,fair,Ann\n"
        "north,007,2024-03-12,,0,,closed,Bo\n"
        ",007,2024-03-13,2025-01-01,80,,,\n"
    )
    mean = np.array([[150, 0, 80], [150, 150, 100], [100, 100, 80]])
    assert result.distribution.mean == pytest.approx(mean) and not result.notes
    assert result.distribution.quantiles([0.02, 0.9]) == pytest.approx(
        model.quantiles([0.02, 0.9]) * mean[..., None] / 100
    )
    assert list(result.reasons[:3]) == ["fair", "closed", ""] and (model.mean == 100).all()


def test_a_value_far_above_a_series_that_rarely_sells_takes_the_quantiles_with_it(applied):
    _, result = applied("series,from,value\ns0,2024-03-11,50\n", mean=0.0, deviation=1.0)
    low, high = result.distribution.quantiles([0.1, 0.9])[0, 0]
    assert 49 <= low <= 50 < high < 52


def test_a_date_covers_its_whole_day_and_a_time_only_itself(applied):
    text = "series,from,to,value\ns0,2024-03-10 00:00,2024-03-10,1\ns1,2024-03-10 05:00,2024-03-10 06:00,1\n"
    _, result = applied(text, steps=30, calendar=Calendar(unit="minute", every=60))
    assert (result.distribution.mean == 1).sum(axis=1).tolist() == [23, 2, 0]


def test_rows_that_match_nothing_or_meet_a_bound_are_reported(applied):
    _, result = applied("shop,from,to,value\n07,2024-03-11,,5\n7,2023-03-11,2023-03-12,5\n7,2024-03-11,,-5\n")
    assert result.notes == (
        "The override in row 1 (07, from 2024-03-11 to 2024-03-11) matches no series that is forecast.",
        "The override in row 2 (7, from 2023-03-11 to 2023-03-12) matches no time that is forecast.",
        "A series' bounds limit the overrides in row 3 (7, from 2024-03-11 to 2024-03-11). "
        "Set min or max to widen them.",
    )
    assert result.distribution.mean.sum() == 800


def test_a_frame_with_typed_cells_reads_like_a_file():
    rows = pd.DataFrame({"shop": [7, None], "from": pd.to_datetime(["2024-03-11"] * 2), "to": pd.NaT, "factor": [2, 3]})
    first, second = read_overrides(Table.from_frame(rows), list(KEYS))
    assert (first.keys, second.keys, first.last.isoformat()) == ((("shop", "7"),), (), "2024-03-11T23:59:59.999999")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shop,date,value\n7,2024-03-11,1\n", "need the columns from, to, and value or factor"),
        ("store,from,value\n7,2024-03-11,1\n", "a column 'store', but series are told apart by"),
        ("region,shp,from,value\nnorth,7,2024-03-11,1\n", "a column 'shp'"),
        ("shop,from,value\n7,2024-03-11,1\n7,soon,1\n", "row 2 of the overrides has no date"),
        ("shop,from,to,value\n7,2024-03-12,2024-03-11,1\n", "ends before it starts"),
        ("shop,from,value,factor\n7,2024-03-11,1,2\n", "both a value and a factor"),
        ("shop,from,value\n7,2024-03-11,lots\n", "has no number"),
        ("shop,from,value\n7,2024-03-11,inf\n", "has no number"),
        ("shop,from,factor\n7,2024-03-11,-0.2\n", "factor below zero"),
    ],
)
def test_a_row_that_cannot_be_followed_is_refused(applied, text, message):
    with pytest.raises(UsageError, match=message):
        applied(text)
