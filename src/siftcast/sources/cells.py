"""Columns as Arrow arrays, and their distinct texts, so that each spelling is parsed once however many rows hold it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from siftcast.core.arrays import Ints, Mask

T = TypeVar("T")

type Column = pa.ChunkedArray

_TRIAL = 100

MISSING = (
    *("", "-", "--", "\u2013", "\u2014", ".", "..", "...", "\u2026", ":", "?", "\\n"),
    *("na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "nat", "null", "(null)", "none", "nil", "missing"),
)


@dataclass(frozen=True)
class Parsed[T]:
    """A column's values, the rows whose cell held something else, and anything that was assumed."""

    values: T
    unreadable: Mask
    notes: tuple[str, ...] = ()


def is_text(column: Column) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(column: Column) -> bool:
    kind = column.type
    return any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def distinct(column: Column) -> tuple[pa.Array, Ints]:
    """The column's distinct cells as trimmed text, a null as "", and each row's place among them."""
    if pa.types.is_null(column.type) or not len(column):
        return pa.array([""]), np.zeros(len(column), np.int32)
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):  # such as a UUID
        column = _written(column.to_pylist())
    encoded = (column if pa.types.is_dictionary(column.type) else column.dictionary_encode()).combine_chunks()
    texts, codes = _as_text(encoded.dictionary), encoded.indices.cast(pa.int32())
    if codes.null_count:
        texts, codes = pa.concat_arrays([texts, pa.array([""])]), codes.fill_null(len(texts))
    return pc.utf8_trim_whitespace(texts.fill_null("")), codes.to_numpy()


def cast_all(column: Column, kind: pa.DataType) -> Column | None:
    """The column as another type, with null for an empty cell; None unless every other cell converts."""
    try:
        column[:_TRIAL].filter(pc.not_equal(texts(column[:_TRIAL]), "")).cast(kind, safe=False)  # failing is slow
        if pa.types.is_string(column.type) and pc.any(empty := pc.equal(column, "")).as_py():
            column = pc.if_else(empty, None, column)
        return column.cast(kind, safe=False)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def texts(column: Column) -> pa.Array:
    """Every cell as trimmed text."""
    values, codes = distinct(column)
    return values.take(codes)


def from_objects(values: Collection[Any]) -> Column:
    """Python values as a column: of their own type where they share one, and else as text."""
    try:
        return pa.chunked_array(pa.array(values, from_pandas=True))
    except pa.ArrowException, OverflowError, TypeError:
        return _written(values)


def matches(values: pa.Array, pattern: str) -> Mask:
    """Which texts the pattern matches from end to end."""
    return as_mask(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def ascii_digits(values: pa.Array) -> pa.Array:
    """With the full-width digits and marks of East Asian keyboards as ordinary ones."""
    wide = pc.match_substring_regex(values, "[\uff10-\uff19]")
    return pc.if_else(wide, pc.utf8_normalize(values, "NFKC"), values) if pc.any(wide).as_py() else values


def is_missing(values: pa.Array, markers: Iterable[str] = ()) -> Mask:
    """Which texts are a usual marker of no value, or one of the job's own."""
    known = pa.array([*MISSING, *(marker.strip().lower() for marker in markers)])
    return as_mask(pc.is_in(pc.utf8_lower(values), known))


def as_mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def _as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        # Arrow writes large whole numbers with an exponent, which would spoil an id or a Unix time.
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 1e18))
        digits = pc.if_else(whole, values, 0).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, values.cast(pa.string()))
    return values.cast(pa.string())


def _written(values: Iterable[Any]) -> Column:
    return pa.chunked_array([[None if pd.isna(value) is True else str(value) for value in values]], pa.string())
