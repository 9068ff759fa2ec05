"""Which column is the time, the target and the id, where the job does not say and only one reading makes sense."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa

from siftcast.core.arrays import Ints, Mask
from siftcast.core.errors import UsageError
from siftcast.core.spec.job import Task
from siftcast.core.spec.source import Columns
from siftcast.sources.cells import Column, distinct, is_missing, is_number, matches
from siftcast.sources.numbers import looks_numeric
from siftcast.sources.table import Table, key, listed
from siftcast.sources.times import PARTS, looks_like_time, part_named

TIME_NAME = re.compile(
    rf"(?:.*[\W_])?(?:date|datum|fecha|time|timestamp|datetime|period|ds|ts|epoch)|{'|'.join(PARTS.values())}"
)
_ID_NAME = re.compile(r"(?:.*[\W_])?(?:id|code|key|no|nr|sku|series|store|item|shop|product)")
_SURE_ID_NAMES = ("id", "series", "seriesid", "uniqueid", "itemid", "sku", "store")
_CLOCK = r"\d\d?(?::\d\d|\.\d\d\.\d\d)(?:[:.\d]*\s*[aApP][mM]|[:.\d]*)"
_TARGET_NAMES = ("y", "value", "target", "obsvalue")
_SAMPLE = 2_000
_ROWS_FOR_IDS = 200_000


def resolve(table: Table, task: Task, columns: Columns) -> Columns:
    """Every role, with the id, time and target spelled as the table spells them."""
    ids, time = (tuple(table.need(name) for name in names) for names in (columns.id, columns.time))
    target = columns.target and table.need(columns.target)
    regressors = [table.find(name) or name for name in (*columns.known, *columns.past)]
    named = [*ids, *time, *([target] if target else []), *regressors, *map(table.need, columns.static)]
    # A past-only copy of the target is harmless, since it is only used lagged. So is a part of the time known ahead.
    exclusive = [*ids, *time, *([target] if target else [])], regressors, [target, *regressors[: len(columns.known)]]
    for group in exclusive:
        if twice := [name for name in group if name and group.count(name) > 1]:
            raise UsageError(f"column '{twice[0]}' is given two roles; give it one")
    time = time or time_columns(table, named)
    if not target and task.aggregate != "count":
        target = _target(table, {*named, *time})
    if not ids and not task.aggregate:
        others = [name for name in table.columns if name not in {*named, *time, target}]
        ids = identifying(table, others, time)
    return columns.model_copy(update={"id": ids, "time": time, "target": target})


def time_columns(table: Table, taken: Collection[str]) -> tuple[str, ...]:
    samples = {name: _sample(column) for name, column in table.columns.items() if name not in taken}
    dated = [name for name in samples if holds_times(name, table.columns[name])]
    parts = {part: name for name in samples if (part := part_named(name)) and name not in dated}
    years = [name for name in dated if part_named(name) == "year"]
    dated = [name for name in dated if name not in years]
    dated = [name for name in dated if len(samples[name]) > 1] or dated  # not a constant, such as the day of export
    if len(dated) > 1:
        raise UsageError(f"several columns hold times: {listed(dated)}. Name one with columns.time (--time)")
    if dated:
        return (dated[0], *_clock_columns(samples[dated[0]], samples, parts))
    if years:
        return (years[0], *_parts_of_year(samples, parts))
    raise UsageError(
        f"no column holds dates; name one with columns.time (--time). The columns are {listed(list(table.columns))}"
    )


def number_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    """The columns that hold numbers, apart from a first one that numbers the rows."""
    taken = {*taken, "__index_level_0__"}  # as pandas writes row numbers to Parquet
    names = [name for name, column in table.columns.items() if name not in taken and holds_numbers(column)]
    first, column = next(iter(table.columns.items()))
    return names[1:] if len(names) > 1 and names[0] == first and _is_row_number(first, column) else names


def holds_numbers(column: Column) -> bool:
    """Whether most filled cells are numbers. Rows count, so that a flag of 0 and 1 outweighs a few stray words."""
    if is_number(column):
        return True
    texts, codes = distinct(_spread(column))
    return _mostly(looks_numeric(texts)[codes][~is_missing(texts)[codes]])


def identifying(table: Table, candidates: Sequence[str], time: Sequence[str]) -> tuple[str, ...]:
    """The column that tells apart rows of the same time; none if times are not shared."""
    candidates = [
        name for name in candidates if _ID_NAME.fullmatch(name.lower()) or not holds_numbers(table.columns[name])
    ]
    if not candidates:
        return ()
    times = _groups(table, time)
    if _count(times) >= 0.9 * table.rows:
        # A few shared times are as likely to be corrections, told apart by a remark. Only a name can say otherwise.
        named = [name for name in candidates if key(name) in _SURE_ID_NAMES]
        return tuple(name for name in named if 1 < _count(_groups(table, [name])) <= table.rows / 2)[:1]
    if table.rows > _ROWS_FOR_IDS:  # every row of some of the times shows as much as all would
        some = times % (table.rows // _ROWS_FOR_IDS) == 0
        table, times = Table({name: table.columns[name].filter(some) for name in candidates}), times[some]
    counts = {name: _count(_groups(table, [name], times)) for name in candidates}
    splitting = [name for name in candidates if counts[name] > 1.05 * _count(times)]
    together = _count(_groups(table, splitting, times))
    enough = [name for name in splitting if counts[name] >= 0.99 * together]
    if len(enough) == 1 or not splitting:
        return tuple(enough)
    raise UsageError(
        f"rows share times, and {listed(enough or splitting)} could tell their series apart. "
        f"Name {'one' if enough else 'those that do'} with columns.id (--id)"
    )


def _target(table: Table, taken: Collection[str]) -> str:
    numbers = number_columns(table, taken)
    measures = [name for name in numbers if not _ID_NAME.fullmatch(name.lower()) and not part_named(name)] or numbers
    choices = [name for name in measures if key(name) in _TARGET_NAMES] or measures
    if len(choices) == 1:
        return choices[0]
    if choices:
        raise UsageError(
            f"several columns hold numbers: {listed(choices)}. Name one with columns.target (--target), "
            "or set source.wide (--wide) if each is a series"
        )
    raise UsageError(
        "no column holds numbers to forecast; name one with columns.target (--target), or count rows with "
        f"aggregate: count. The columns are {listed(list(table.columns))}"
    )


def _clock_columns(days: pa.Array, samples: dict[str, pa.Array], parts: dict[str, str]) -> list[str]:
    """The columns that give the time of day, unless the dates hold it already."""
    if (matches(days, r".*\d:\d\d.*") & ~matches(days, r".*\D00:00:00.*")).any():
        return []
    clocks = [name for name, sample in samples.items() if _mostly(matches(sample, _CLOCK))]
    return clocks[:1] or _in_turn(parts, ("hour", "minute"))


def _parts_of_year(samples: dict[str, pa.Array], parts: dict[str, str]) -> list[str]:
    if "day" in parts and not _mostly(looks_numeric(samples[parts["day"]])):  # the weekday's name
        return _in_turn(parts, ("month",))
    chains = (("month", "day", "hour", "minute"), ("week",), ("quarter",))
    return next(filter(None, (_in_turn(parts, chain) for chain in chains)), [])


def _in_turn(parts: dict[str, str], chain: Sequence[str]) -> list[str]:
    """The columns of these parts, up to the first that the table lacks."""
    return [parts[part] for part in takewhile(parts.__contains__, chain)]


def holds_times(name: str, column: Column) -> bool:
    sample = _sample(column)
    if _mostly(looks_numeric(sample)):
        # 2019 and 20190101 are also amounts, so they need a name that says otherwise.
        return bool(TIME_NAME.fullmatch(name.lower())) and _mostly(matches(sample, r"\d{4}|\d{5,14}(?:\.\d+)?"))
    return _mostly(looks_like_time(sample))


def _is_row_number(name: str, column: Column) -> bool:
    texts, codes = distinct(column[:_SAMPLE])
    start = texts[int(codes[0])].as_py()
    counts = start in ("0", "1") and texts.to_pylist()[:20] == [str(int(start) + i) for i in range(min(20, len(codes)))]
    return name == "1" or name.startswith("Unnamed") or (counts and key(name) not in _TARGET_NAMES)


def _spread(column: Column) -> Column:
    """Cells from all over the column, whose top may well be empty."""
    if len(column) <= _SAMPLE:
        return column
    runs = [column.slice(start, 10) for start in np.linspace(0, len(column) - 10, _SAMPLE // 10).astype(int)]
    return pa.chunked_array([chunk for run in runs for chunk in run.chunks], column.type)


def _sample(column: Column) -> pa.Array:
    texts, codes = distinct(_spread(column))
    texts = texts.take(np.unique(codes))
    return texts.filter(~is_missing(texts))


def _mostly(flags: Mask) -> bool:
    return bool(2 * flags.sum() > len(flags))


def _groups(table: Table, names: Sequence[str], within: Ints | None = None) -> Ints:
    """A number for each distinct combination of these columns' cells."""
    groups = within
    for name in names:
        texts, codes = distinct(table.columns[name])
        groups = codes if groups is None else pd.factorize(groups.astype(np.int64) * len(texts) + codes)[0]
    return np.zeros(table.rows, np.int64) if groups is None else groups


def _count(groups: Ints) -> int:
    return int(np.count_nonzero(np.bincount(groups)))
