"""Stock expectations, by their names in Great Expectations' gallery, and who evaluates them.

A cycle has Great Expectations do it (great.py). Importing that takes longer than a small forecast, so a one-off
forecast has pandas evaluate the few that the built-in checks use. A test holds the two to the same answers.
"""

from collections.abc import Callable
from typing import Any, Protocol

import pandas as pd

from siftcast.core.arrays import Mask


class Evaluator(Protocol):
    def holds(self, table: pd.DataFrame, name: str, /, **settings: Any) -> bool:
        """Whether a table meets an expectation."""

    def faults(self, table: pd.DataFrame, name: str, /, **settings: Any) -> Mask | bool:
        """The rows that fail an expectation, or whether the table does if no rows are named."""


def great_expectations() -> Evaluator:
    from siftcast.quality.great import GreatExpectations

    return GreatExpectations()


_FAULTS: dict[str, Callable[..., Any]] = {
    "expect_column_values_to_not_be_null": lambda table, column: table[column].isna(),
    "expect_column_values_to_be_between": lambda table, column, min_value, max_value: (
        (table[column] < min_value) | (table[column] > max_value)
    ),
    "expect_column_value_lengths_to_be_between": lambda table, column, min_value, max_value: (
        ~table[column].str.len().between(min_value, max_value)
    ),
    "expect_column_values_to_not_match_regex": lambda table, column, regex: table[column].str.contains(regex, na=False),
    "expect_compound_columns_to_be_unique": lambda table, column_list: table.duplicated(column_list, keep=False),
    "expect_table_row_count_to_be_between": lambda table, min_value: len(table) < min_value,
    "expect_table_columns_to_match_set": lambda table, column_set, exact_match: (
        set(column_set) != set(table) if exact_match else not set(column_set) <= set(table)
    ),
}


class Pandas:
    """Evaluates the expectations of the built-in checks, and no others."""

    def holds(self, table: pd.DataFrame, name: str, /, mostly: float = 1, **settings: Any) -> bool:
        faults = self.faults(table, name, **settings)
        return not faults if isinstance(faults, bool) else bool((~faults).sum() >= mostly * len(table))

    def faults(self, table: pd.DataFrame, name: str, /, **settings: Any) -> Mask | bool:
        faults = _FAULTS[name](table, **settings)
        return faults if isinstance(faults, bool) else faults.to_numpy(bool)
