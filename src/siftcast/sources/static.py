"""Columns with one value a series."""

from dataclasses import replace

import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.data.intake.pull import Pull
from siftcast.core.data.keys import newest_values
from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Reading
from siftcast.sources.labels import read_labels
from siftcast.sources.table import Table


def with_static(pull: Pull, table: Table, is_row: Mask, reading: Reading) -> Pull:
    """The pull with each series' newest value in each static column. ``is_row`` marks its rows among the table's."""
    roles, notes = pull.columns, pull.notes
    static: dict[str, pd.Series[str]] = {}
    for name in roles.static:
        if (found := table.need(name)) in (*roles.id, *roles.time, roles.target):
            raise UsageError(f"column '{found}' is given two roles; give it one")
        name = found if name.isdecimal() else name
        static[name], varying = newest_values(pull.frame, read_labels(table.columns[found], reading).values[is_row])
        static[name] = static[name].str.replace("\0", "\ufffd")  # which PostgreSQL cannot store
        if varying:
            notes += (f"'{name}' is static, but changes within {varying:,} series, so each takes its newest value.",)
    return replace(pull, static=static, notes=notes)
