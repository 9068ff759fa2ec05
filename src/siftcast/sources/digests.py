"""A count and a checksum for each day of a SQL source, which show where it has changed without reading its rows."""

import re
import zlib
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from siftcast.sources.database import Condition, Relation

type Digests = dict[str, tuple[int, int]]  # by the first ten characters of the time
type DayRange = tuple[date, date]  # the first day, and the day after the last

_DAY = re.compile(r"[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])")
_SEPARATOR = "\x1f"  # ASCII's own, between cells
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying loses nothing; it keeps two changes from cancelling


def summarise(relation: Relation, names: Sequence[str], time: str, before: Digests, since: date | None) -> Digests:
    """Each day's digest.

    In the database, one pass with no sorting shows whether the days before ``since`` are as they were.
    """
    runs = relation.joined_cells(list(dict.fromkeys([time, *names])), _SEPARATOR)
    if runs and (digests := _of_joined_cells(runs)):
        return digests
    measures = sa.func.count(), sa.func.coalesce(sa.func.sum(relation.checksum(names)), 0)
    day: sa.ColumnClause[str] = sa.literal_column("day_of_row")

    def by_day(*where: Condition) -> Digests:
        text = sa.func.coalesce(sa.func.substr(sa.cast(relation.column(time), sa.Text), 1, 10), "")
        rows = relation.rows_of(sa.select(text.label(day.name), *measures).where(*where).group_by(day))
        return {key: (int(count), int(checksum)) for key, count, checksum in rows}

    if before and since:
        recent = by_day(relation.at_least(time, since))
        ((count, checksum),) = relation.rows_of(sa.select(*measures))
        rest = count - sum(n for n, _ in recent.values()), checksum - sum(total for _, total in recent.values())
        # Checksums add up, so a purge of whole days leaves the sum of the newer ones.
        old = sorted((key for key in before if key < since.isoformat()), reverse=True)
        sums = [*accumulate((before[key] for key in old), lambda a, b: (a[0] + b[0], a[1] + b[1]), initial=(0, 0))]
        if rest in sums:
            return {key: before[key] for key in old[: sums.index(rest)]} | recent
    return by_day()


def _of_joined_cells(runs: Iterable[tuple[int, list[bytes]]]) -> Digests | None:
    """Each day's digest, where the first column is the time. None if a cell holds the separator."""
    digests: Digests = {}
    for count, joined in runs:
        columns = [pc.split_pattern(pa.array([text]), _SEPARATOR).values.dictionary_encode() for text in joined]
        if any(len(column) != count for column in columns):
            return None
        rows = np.zeros(count, np.uint64)
        for column in columns:
            rows ^= np.fromiter(map(zlib.crc32, column.dictionary.to_pylist()), np.uint64)[column.indices.to_numpy()]
            rows *= _MIXER
            rows ^= rows >> 32
        days = pc.binary_slice(columns[0].dictionary, 0, 10).dictionary_encode()
        codes = days.indices.to_numpy()[columns[0].indices.to_numpy()]
        counts, sums = np.bincount(codes).tolist(), np.bincount(codes, rows >> 32).tolist()
        for day, more, checksum in zip(days.dictionary.to_pylist(), counts, sums, strict=True):
            key = day.decode(errors="replace")
            before = digests.get(key, (0, 0))
            digests[key] = before[0] + more, before[1] + int(checksum)
    return digests


def changed_days(before: Digests, after: Digests, since: date) -> list[date] | None:
    """The days to read again, in order; or None if the whole source must be.

    A day that lost rows may have had some series purged, which only the whole source can tell from a deletion.
    A purge of the oldest days, or a few rows fewer from ``since`` on, is neither.
    """
    oldest = min(filter(_DAY.fullmatch, after), default="9999")
    days = []
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key, (0, 0)), after.get(key, (0, 0))
        if was == now or (key < oldest and not now[0]):
            continue
        lost = now[0] < (was[0] if key < since.isoformat() else was[0] / 2)
        if not _DAY.fullmatch(key) or (lost and key != oldest):
            return None
        days.append(date.fromisoformat(key[:8] + "01") + timedelta(days=int(key[8:]) - 1))  # 02-30 is a bad row
    return days


def around(days: Sequence[date], margin: timedelta) -> list[DayRange]:
    """Spans that hold each day with a margin on both sides, joined where they meet."""
    spans: list[DayRange] = []
    for day in days:
        start, stop = day - margin, day + margin + timedelta(days=1)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans
