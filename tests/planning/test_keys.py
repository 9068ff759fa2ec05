import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftcast.api import prepare
from siftcast.core.data.keys import split_ids, with_id_columns
from siftcast.core.errors import UsageError
from siftcast.sources.labels import read_ids
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import split_settings
from tests.planning.helpers import ROLES, chain


def prepared(rows, **settings):
    task, reading = split_settings(horizon=3, **settings)
    pull = pull_frame(rows, task, reading)
    return pull, prepare(pull, task)


@given(st.lists(st.tuples(*[st.text("a7/\\ü", max_size=4)] * 3), min_size=1, max_size=6))
def test_joined_ids_split_into_what_they_were(rows):
    ids = read_ids([pa.chunked_array([column]) for column in zip(*rows, strict=True)]).values
    assert list(zip(*split_ids(list(ids), "abc").values(), strict=True)) == rows


def test_an_id_column_never_takes_the_place_of_one_of_ours():
    table = with_id_columns(pd.DataFrame({"series": ["a/1"], "step": [3]}), ["region", "step"])
    assert table.iloc[0].to_dict() == {"series": "a/1", "step": 3, "region": "a", "id_step": "1"}


def test_the_panel_has_each_series_ids_and_its_newest_static_value():
    rows = chain(30)
    rows.loc[(rows["region"] == "south") & (rows["date"] > "2024-01-20"), "size"] = "huge"
    rows.loc[rows["shop"] == "a/b", "size"] = None
    pull, result = prepared(rows.sample(frac=1, random_state=0), **ROLES, static="size")
    assert {name: list(values) for name, values in result.dataset.panel.keys.items()} == {
        "region": ["north", "north", "south"],
        "shop": ["007", "a/b", "007"],
        "size": ["big", "", "huge"],
    }
    assert "'size' is static, but changes within 1 series" in pull.notes[-1]


def test_a_static_column_is_not_guessed_to_be_the_id_or_the_target_of_a_long_or_a_wide_table():
    wide = pd.DataFrame({"item": ["x", "y"], "kind": ["p", "q"], "area": [40, 50]})
    wide[[f"2024-{month:02}" for month in range(1, 13)]] = np.arange(24).reshape(2, 12)
    for rows in (wide, wide.melt(["item", "kind", "area"], var_name="date", value_name="units")):
        keys = prepared(rows, static=["kind", "area"])[1].dataset.panel.keys
        assert {name: list(values) for name, values in keys.items()} == {
            "item": ["x", "y"],
            "kind": ["p", "q"],
            "area": ["40", "50"],
        }


@pytest.mark.parametrize(("name", "message"), [("shop", "two roles"), ("sise", "did you mean 'size'")])
def test_a_wrong_static_column_is_named(name, message):
    with pytest.raises(UsageError, match=message):
        prepared(chain(9), **ROLES, static=name)
