"""The user's own keys: the value that each series has in each id and static column."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Keys = dict[str, NDArray[np.object_]]  # each column's text, [series]; empty where a series has none

_ID_PART = r"((?:[^/\\]|\\.)*)"  # ids from several columns are joined by "/", with "/" and "\" in a part escaped


def split_ids(ids: Sequence[str], columns: Sequence[str]) -> Keys:
    """The id columns that these names were joined from."""
    if len(columns) < 2 or not len(ids):
        return {name: np.array(ids, object) for name in columns}
    parts = (
        pd.Index(list(ids), dtype="str").str.extract("/".join([_ID_PART] * len(columns)), flags=re.DOTALL).fillna("")
    )
    return {
        name: parts[place].str.replace(r"\\([/\\])", r"\1", regex=True).to_numpy(object)
        for place, name in enumerate(columns)
    }


def newest_values(frame: pd.DataFrame, values: pd.Categorical) -> tuple[pd.Series[str], int]:
    """Each series' newest value in a column, by the series' name, and how many series have more than one."""
    rows = pd.DataFrame({"series": frame["series"], "value": values, "time": frame["time"]}).dropna()
    newest = rows.groupby(["series", "value"], observed=True)["time"].max().sort_values(kind="stable").reset_index()
    outdated = newest["series"].duplicated(keep="last")
    chosen = newest[~outdated].astype({"series": "str", "value": "str"}).set_index("series")["value"]
    return chosen, newest["series"][outdated].nunique()


def keys_of(ids: Sequence[str], id_columns: Sequence[str], static: dict[str, pd.Series[str]]) -> Keys:
    looked_up = {name: values.reindex(list(ids), fill_value="").to_numpy(object) for name, values in static.items()}
    return split_ids(ids, id_columns) | looked_up


def with_id_columns(table: pd.DataFrame, id_columns: Sequence[str]) -> pd.DataFrame:
    """The table with each of several id columns after its own. One whose name is taken gets ``id_`` in front.

    In a table of totals, only the rows of single series have them.
    """
    if len(id_columns) < 2:
        return table
    codes, ids = pd.factorize(
        table["series"] if "series" in table else table["member"].where(table["level"] == "series")
    )
    columns = {
        f"id_{name}" if name in table else name: pd.Categorical(values).take(codes, allow_fill=True)
        for name, values in split_ids(list(ids), id_columns).items()
    }
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1)
