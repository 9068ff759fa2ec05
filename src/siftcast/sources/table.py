"""A source's rows before any cell has a meaning."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Self

import pandas as pd
import pyarrow as pa

from siftcast.core.errors import DataRejected, UsageError
from siftcast.sources.cells import Column, from_objects, texts

_LISTED = 20


class Damaged(DataRejected):
    """Bytes that are not what their name says, or stop short. A source that is still writing may yet mend them."""


@dataclass(frozen=True)
class Table:
    """Named columns of equal length. Those of a file without a header are named by position."""

    columns: dict[str, Column]
    usual_decimal: str | None = "."  # the mark that this kind of file suggests
    titles: tuple[str, ...] = ()  # the rows above the header
    notes: tuple[str, ...] = ()  # what else was left unread
    parts: dict[frozenset[str], str] = field(default_factory=dict)  # a file or page for each set of stacked columns

    @classmethod
    def of(cls, names: Sequence[object], columns: Sequence[Column], usual_decimal: str | None = ".") -> Self:
        """With a position for each blank name, and after each repeated one."""
        tidy = [" ".join(str(name or "").split()) for name in names]
        repeated = set(pd.Index(tidy)[pd.Index(tidy).duplicated()])
        unique = [
            str(place) if not name else f"{name} ({place})" if name in repeated else name
            for place, name in enumerate(tidy, 1)
        ]
        return cls(dict(zip(unique, columns, strict=True)), usual_decimal)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """A frame's columns, after those of its index if that holds times or has names."""
        if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.name is None:
            frame = frame.rename_axis("time")
        if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
            frame = frame.reset_index(named)
        columns = [
            from_objects(values.dt.start_time if isinstance(values.dtype, pd.PeriodDtype) else values)
            for _, values in frame.items()
        ]
        return cls.of([str(name) for name in frame.columns], columns)

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing, or else at this position from 1."""
        if name in self.columns:
            return name
        names = list(self.columns)
        if len(alike := [other for other in names if key(other) == key(name)]) == 1:
            return alike[0]
        return names[int(name) - 1] if name.isdecimal() and 0 < int(name) <= len(names) else None

    def need(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        nearest = get_close_matches(name, self.columns, n=1)
        guess = f"did you mean '{nearest[0]}'? The" if nearest else "the"
        raise UsageError(f"no column '{name}'; {guess} columns are {listed(list(self.columns))}")

    def refuse_renamed(self, name: str, known: Sequence[str]) -> None:
        """A file that has this column under another name would add nothing but gaps. One of plans may lack it."""
        planned = frozenset(filter(None, map(self.find, known)))
        usual = planned.union(*(columns for columns in self.parts if name in columns))
        for columns, part in self.parts.items():
            if name not in columns and (others := sorted(columns - usual)):
                raise DataRejected(
                    f"{part} has no column '{name}', and has {listed(others)} instead. "
                    "Give all files the same header, or narrow source.path"
                )


def key(name: str) -> str:
    """A header without the differences that people do not mean."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(f"'{name[:60]}'" for name in names[:_LISTED]) + more


def stack(named: Mapping[str, Table]) -> Table:
    """The rows of several files or pages, matched by column name. A column that one lacks is empty there."""
    named = {name: table for name, table in named.items() if table.rows} or dict(list(named.items())[:1])
    tables = list(named.values())
    if len(tables) == 1:
        return tables[0]
    names: dict[str, str] = {}
    pieces: dict[str, dict[int, Column]] = {}
    for place, table in enumerate(tables):
        for name, column in table.columns.items():
            first_spelling = name if name in pieces or place == 0 else names.get(key(name), name)
            names.setdefault(key(name), name)
            pieces.setdefault(first_spelling, {})[place] = column
    columns = {
        name: concatenate([found.get(i, pa.chunked_array([pa.nulls(table.rows)])) for i, table in enumerate(tables)])
        for name, found in pieces.items()
    }
    marks = {table.usual_decimal for table in tables}
    return Table(
        columns,
        marks.pop() if len(marks) == 1 else None,
        tuple(title for table in tables for title in table.titles),
        tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        {frozenset(name for name in pieces if place in pieces[name]): part for place, part in enumerate(named)},
    )


def concatenate(columns: Sequence[Column]) -> Column:
    """End to end, in a type that holds them all: text, if no other does."""
    try:
        return pa.concat_tables([pa.table({"": column}) for column in columns], promote_options="permissive")[0]
    except pa.ArrowException:
        return pa.chunked_array([texts(column) for column in columns])
