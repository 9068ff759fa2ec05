"""What a column's numbers mean. One column has one format, chosen from all of its cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from siftcast.core.arrays import Floats, Mask
from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Reading
from siftcast.sources.cells import (
    Column,
    Parsed,
    as_mask,
    ascii_digits,
    cast_all,
    distinct,
    is_missing,
    is_number,
    matches,
)

_SPACES = "\\s\u00a0\u202f\u2009"
_DRESS = (
    ("[\u2212\u2013]", "-"),
    (rf"[{_SPACES}]*(?:R?\p{{Sc}}|%|\b(?:USD|EUR|GBP|CHF)\b)[{_SPACES}]*", ""),
    (r"^'|^\+", ""),  # a spreadsheet's mark of a number kept as text
    (r"^\((.+)\)$", r"-\1"),  # negatives as accountants and their systems write them
    (r"^(.+)-$", r"-\1"),
    (f"[{_SPACES}'\u2019]", "_"),
)
_THIN_EVIDENCE = 0.02
_SAMPLE = 2_000


def read_numbers(column: Column, name: str, reading: Reading, usual_decimal: str | None) -> Parsed[Floats]:
    """The column as floats, NaN for a gap or an unreadable cell.

    ``usual_decimal`` is the mark that the kind of file suggests. It settles only numbers such as ``2,146``, which fit
    both formats, and only if no other cell does.
    """
    notes: tuple[str, ...] = ()
    # The usual case, at a tenth of the cost: every cell is empty or a number as programs write it.
    may_be_plain = is_number(column) or (reading.decimal or usual_decimal) == "."
    if may_be_plain and (plain := cast_all(column, pa.float64())) is not None:
        values = plain.to_numpy()
        unreadable = np.isinf(values)
    else:
        texts, codes = distinct(column)
        gap = is_missing(texts, reading.missing)
        numbers, notes = _parse(pc.if_else(gap, "", texts), name, reading.decimal, usual_decimal)
        values, unreadable = numbers[codes], (~np.isfinite(numbers) & ~gap)[codes]
    unusable = unreadable
    if reading.missing:  # by value too, so that -200 also covers "-200,0"
        unusable = unusable | np.isin(values, _parse(pa.array(reading.missing), name, ".", ".")[0])
    return Parsed(np.where(unusable, np.nan, values) if unusable.any() else values, unreadable, notes)


def decimal_shown(column: Column) -> str | None:
    """The decimal mark, if the first cells of a column of text leave no doubt of it."""
    bare = _undress(distinct(column[:_SAMPLE])[0])
    point, comma = _fits(bare, "."), _fits(bare, ",")
    shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return shown[0] if len(shown) == 1 else None


def looks_numeric(texts: pa.Array) -> Mask:
    """Which texts are a number in either format."""
    bare = _undress(texts)
    return _fits(bare, ".") | _fits(bare, ",")


def _parse(texts: pa.Array, name: str, decimal: str | None, usual: str | None) -> tuple[Floats, tuple[str, ...]]:
    bare = _undress(texts)
    fits = {mark: _fits(bare, mark) for mark in ".,"}
    notes: tuple[str, ...] = ()
    if decimal is None:
        decimal, notes = _choose_decimal(bare, fits["."], fits[","], name, usual)
    digits = pc.replace_substring_regex(bare, "[_,]" if decimal == "." else "[_.]", "")
    digits = pc.if_else(fits[decimal], pc.replace_substring(digits, ",", "."), None)
    numbers = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
    lower = pc.utf8_lower(texts)
    return np.select([matches(lower, "true"), matches(lower, "false")], [1.0, 0.0], numbers), notes


def _choose_decimal(
    bare: pa.Array, point: Mask, comma: Mask, name: str, usual: str | None
) -> tuple[str, tuple[str, ...]]:
    either = point & comma & as_mask(pc.match_substring_regex(bare, "[.,]"))
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    shown = "." if lead > 0 else "," if lead < 0 else None
    if not either.any():
        return shown or usual or ".", ()
    # One mistyped cell must not rescale a whole column a thousandfold.
    if shown and (shown == usual or abs(lead) >= _THIN_EVIDENCE * either.sum()):
        return shown, ()
    example = bare[int(either.argmax())].as_py()
    if shown or usual is None:
        raise UsageError(
            f"in column '{name}', is the mark in {example} a decimal mark or a thousands separator? "
            "Set source.decimal (--decimal) to '.' or ','"
        )
    meaning = "a decimal mark" if usual in example else "a thousands separator"
    return usual, (f"In '{name}', the mark in {example} is read as {meaning}; source.decimal (--decimal) overrides.",)


def _undress(texts: pa.Array) -> pa.Array:
    """Without currency, per cent and the like; a space or apostrophe between digits becomes "_"."""
    dressed = ~matches(texts, r"-?[\d.,]*")
    some = ascii_digits(texts.filter(dressed))
    for pattern, replacement in _DRESS:
        some = pc.replace_substring_regex(some, pattern, replacement)
    return pc.replace_with_mask(texts, pa.array(dressed), some)


def _fits(bare: pa.Array, decimal: str) -> Mask:
    group = "[_,]" if decimal == "." else "[_.]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    if decimal == ".":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs and crores
    return matches(bare, rf"-?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d{{1,3}})?")
