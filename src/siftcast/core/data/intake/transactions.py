"""Joining a pull to the rows that earlier ones brought, so that a period is always combined from all of its rows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from pandas.util import hash_pandas_object

from siftcast.core.arrays import Ints, Mask
from siftcast.core.data.intake.deletions import LACKING, deleted_rows, spans_of
from siftcast.core.data.intake.pull import Pull
from siftcast.core.errors import DataRejected
from siftcast.core.time.calendar import DAY, micros

_EXACT = ["series", "time", "value"]


def with_stored_rows(pull: Pull, stored: pd.DataFrame, only_new: bool | None, as_of: datetime) -> Pull:
    """The pull, after the ``stored`` rows that it neither repeats, corrects nor deletes."""
    rows = observed(pull.frame)
    if rows.empty or stored.empty or pull.fresh:
        return after_rows(pull, stored)
    lacking = ~matched(stored, rows)
    if only_new:
        # The first pull under this setting may be one that was taken before it.
        return after_rows(pull, stored[lacking] if (~lacking).sum() > len(rows) / 2 else stored)

    # Where a series has at least as many rows at a time as before, they are the same ones, corrected.
    keys, pulled_keys = _hashes(stored, ["series", "time"]), _hashes(rows, ["series", "time"])
    corrected = np.zeros(len(stored), bool)
    corrected[lacking] = _counts(keys[lacking], pulled_keys) >= _counts(keys[lacking], keys)
    lacking &= ~corrected

    times, series = pd.DatetimeIndex(stored["time"]), stored["series"].cat.codes.to_numpy(np.int64)
    spans = spans_of(pull, times, pd.DatetimeIndex(rows["time"]))
    present = stored["series"].cat.categories.isin(rows["series"].unique())
    covered = (spans >= 0) & present[series]
    evidence = np.where(lacking, LACKING, ~corrected)
    deleted = deleted_rows(series, micros(times), spans, evidence, present if pull.since is None else None, sales=True)
    if only_new is False:
        deleted |= covered & (times > rows["time"].min())
    elif not pull.queried and (lacking & covered).sum() > covered.sum() / 2:
        _refuse_parts(stored[lacking & covered & ~deleted], rows)
    ahead = times.tz_localize(None) > pd.Timestamp(as_of).tz_localize(None) + pd.Timedelta(days=1)
    return after_rows(pull, stored[lacking & ~deleted & ~ahead])


def observed(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a series, a time and a target."""
    return frame[frame[_EXACT].notna().all(axis=1)]


def matched(rows: pd.DataFrame, others: pd.DataFrame) -> Mask:
    """Which rows have an equal among the others. Of three equal rows with two equals, two do."""
    keys = _hashes(rows, _EXACT)
    equals = _counts(keys, _hashes(others, _EXACT))
    return np.asarray(pd.Series(keys).groupby(keys, sort=False).cumcount() < equals)


def after_rows(pull: Pull, earlier: pd.DataFrame) -> Pull:
    """The pull with other rows before its own, so that its own are the last of their time."""
    if earlier.empty:
        return pull
    frame = stack([earlier.reindex(columns=pull.frame.columns), pull.frame])
    return replace(pull, frame=frame, unreadable=pull.unreadable.assign(row=pull.unreadable["row"] + len(earlier)))


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Rows end to end, in the last one's zone. A column that is text in any is text."""
    frames = [frame for frame in frames if len(frame)] or frames[-1:]
    if zone := frames[-1]["time"].dt.tz:
        frames = [frame.assign(time=frame["time"].dt.tz_convert(zone)) for frame in frames]
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    columns = {}
    for name in names:
        pieces = [frame.get(name, pd.Series(np.nan, frame.index)) for frame in frames]
        if any(piece.dtype == "category" for piece in pieces):
            labels = [
                piece if piece.dtype == "category" else piece.astype("str").astype("category") for piece in pieces
            ]
            columns[name] = pd.Series(union_categoricals(labels))
        else:
            columns[name] = pd.concat(pieces, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


def _refuse_parts(lacking: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A few rows for a stored day may be late ones, or all that is left of it."""

    def days(frame: pd.DataFrame) -> Ints:
        return _hashes(frame.assign(day=micros(pd.DatetimeIndex(frame["time"])) // DAY), ["series", "day"])

    if (partial := _counts(days(lacking), days(rows)) > 0).any():
        example = lacking[partial].iloc[0]
        raise DataRejected(
            f"The source has rows of '{example['series']}' on {example['time']:%Y-%m-%d}, but not those stored for "
            "that day. Set source.only_new_rows to true to add them, or to false to let them replace the stored ones."
        )


def _hashes(frame: pd.DataFrame, names: list[str]) -> Ints:
    return hash_pandas_object(frame[names], index=False).to_numpy().view(np.int64)


def _counts(keys: Ints, among: Ints) -> Ints:
    return pd.Series(among).value_counts(sort=False).reindex(keys, fill_value=0).to_numpy()
