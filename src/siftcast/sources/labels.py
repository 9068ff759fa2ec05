"""Columns of text: series ids, and the levels of a regressor."""

import unicodedata
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from siftcast.core.arrays import Ints
from siftcast.core.data.keys import split_ids
from siftcast.core.spec.source import Reading
from siftcast.sources.cells import Column, Parsed, as_mask, distinct

_SEPARATOR = "/"  # between the parts of an id from several columns
_ODD_SPACE = "[\u00a0\u2000-\u200a\u202f]"  # no-break, thin and the like
_INVISIBLE = "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"  # soft hyphen, zero widths, marks of direction and byte order


def read_ids(columns: Sequence[Column]) -> Parsed[pd.Categorical]:
    """Ids are text as written: ``007`` is not ``7``, and ``NA`` is a name. Only a wholly empty one is unreadable."""
    labels, codes = _distinct_names(columns[0])
    if len(columns) > 1:
        labels = _escaped(labels)
    for column in columns[1:]:
        more, more_codes = _distinct_names(column)
        codes, pairs = pd.factorize(codes.astype(np.int64) * len(more) + more_codes)
        left, right = np.divmod(pairs, len(more))
        labels = pc.binary_join_element_wise(labels.take(left), _escaped(more).take(right), _SEPARATOR)
    blank = as_mask(pc.equal(labels, _SEPARATOR * (len(columns) - 1)))
    return Parsed(_categorical(pc.if_else(blank, "", labels), codes), blank[codes])


def _distinct_names(column: Column) -> tuple[pa.Array, Ints]:
    """As ``distinct``, without the differences that nobody can see."""
    labels, codes = distinct(column)
    visible = pc.replace_substring_regex(pc.replace_substring_regex(labels, _ODD_SPACE, " "), _INVISIBLE, "")
    return pc.utf8_trim_whitespace(visible), codes


def id_parts(ids: pd.Index, count: int, places: Sequence[int]) -> pd.Index:
    """The ids that some of ``count`` id columns would give by themselves."""
    if count == 1:
        return ids
    parts = list(split_ids(ids.tolist(), [str(place) for place in range(count)]).values())
    chosen = read_ids([pa.chunked_array([parts[place]], pa.string()) for place in places])
    return pd.Index(chosen.values.astype("str"))


def _escaped(labels: pa.Array) -> pa.Array:
    """So that ("a/b", "c") and ("a", "b/c") stay two series."""
    return pc.replace_substring_regex(labels, r"([/\\])", r"\\\1")


def read_labels(column: Column, reading: Reading) -> Parsed[pd.Categorical]:
    # "none" and "NA" are ordinary levels of a text column, such as a kind of holiday or a region.
    labels, codes = _distinct_names(column)
    absent = pc.is_in(labels, pa.array(["", *reading.missing]))
    return Parsed(_categorical(pc.if_else(absent, None, labels), codes), np.zeros(len(codes), bool))


def _categorical(labels: pa.Array, codes: Ints) -> pd.Categorical:
    """In sorted order. Labels that differ only in outer spaces, or in how an accent is stored, are one."""
    text = pd.Series(pd.array(labels, dtype="str"))
    if not pc.all(pc.string_is_ascii(labels)).as_py():
        text = text.map(partial(unicodedata.normalize, "NFC"), na_action="ignore").astype("str")
    places, names = pd.factorize(text, sort=True)
    places = places.astype(np.int32)
    used = np.zeros(len(labels), bool)
    used[codes] = True
    result = pd.Categorical.from_codes(places[codes], pd.Index(names), validate=False)
    return result if used.all() else result.remove_unused_categories()
