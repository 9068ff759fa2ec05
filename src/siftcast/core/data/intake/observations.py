"""Turn rows into one observation for each series and time."""

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask, as_array
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import DAY, Calendar, distinct, from_micros, micros
from siftcast.core.time.zones import Clock, for_calendar, relabel


def observe(
    rows: pd.DataFrame, task: Task, calendar: Calendar, clock: Clock, since: pd.Timestamp | None
) -> tuple[pd.DataFrame, bool]:
    """Sorted observations, and whether a period is unfinished.

    ``since`` is where an increment starts. A period that it cuts would replace the whole one with a part.
    """
    rows = for_calendar(rows, calendar)
    if calendar.loose:
        rows = relabel(rows, from_micros(calendar.snap(wall_of(rows))), calendar)
    if not task.aggregate:
        return merge_repeats(rows), False

    times = distinct_times(rows, rows["value"].notna().to_numpy())
    rows = aggregate(rows, calendar, task.aggregate, into_periods=bool(task.frequency))
    wall, unfinished = wall_of(rows), np.zeros(len(rows), bool)
    if len(times):
        first, end = whole_span(times, calendar, clock, from_start=since is None)
        if since is not None:
            first = max(first, clock.wall(since))
        unfinished = (wall >= end) & rows["value"].notna().to_numpy()
        rows = withhold(rows, wall >= end, known_columns(task))
        rows = select(rows, (wall >= first) & has_data(rows))
    return rows, bool(unfinished.any())


def known_columns(task: Task) -> list[str]:
    return [REGRESSOR + name for name in task.columns.known]


def distinct_times(rows: pd.DataFrame, among: Mask) -> Ints:
    """The wall-clock times of some rows, in order."""
    return distinct(wall_of(rows)[among & rows["time"].notna().to_numpy()])


def wall_of(rows: pd.DataFrame) -> Ints:
    return micros(pd.DatetimeIndex(rows["time"]))


def data_columns(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns if name == "value" or name.startswith(REGRESSOR)]


def select(rows: pd.DataFrame, keep: Mask) -> pd.DataFrame:
    """Some of the rows, without a copy where that is all of them."""
    return rows if keep.all() else rows[keep]


def withhold(rows: pd.DataFrame, mask: Mask, known: list[str]) -> pd.DataFrame:
    """Blank all but the known-ahead columns of some rows."""
    if not mask.any():
        return rows
    return rows.assign(**{name: rows[name].mask(mask) for name in data_columns(rows) if name not in known})


def has_data(rows: pd.DataFrame) -> Mask:
    return as_array(np.logical_or.reduce([rows[name].notna().to_numpy() for name in data_columns(rows)]))


def merge_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows and make one of those that agree. Those that disagree stay."""
    series, times = rows["series"].cat.codes.to_numpy(), micros(pd.DatetimeIndex(_exact_times(rows)))
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] > times[:-1]))).all():
        return rows
    keys = _keys(rows)
    order = np.argsort(keys)
    rows, keys = rows.take(order), keys[order]
    repeats = np.r_[False, keys[1:] == keys[:-1]]
    shared = repeats | np.r_[repeats[1:], False]
    conflicts = np.zeros(len(rows), bool)
    if not shared.any():
        return rows

    # A row with a target tells what happened; one without is only a plan, which may fill its blanks.
    cells, groups = rows.loc[shared, data_columns(rows)], keys[shared]
    observed = cells["value"].notna()
    trusted = cells.where(observed | ~observed.groupby(groups).transform("any"), axis=0).groupby(groups)
    conflicts[shared] = (trusted.transform("nunique") > 1).any(axis=1)
    merged = trusted.transform("first").fillna(cells.groupby(groups).transform("first"))
    agreed = merged[~conflicts[shared]]
    rows.loc[agreed.index, agreed.columns] = agreed
    return rows[~repeats | conflicts]


def aggregate(rows: pd.DataFrame, calendar: Calendar, how: str, into_periods: bool) -> pd.DataFrame:
    """Combine a series' rows in each period, or at each time. Numeric regressors take their mean, text its last."""
    if how == "last" or rows.select_dtypes("category").shape[1] > 1:
        rows = rows.take(_exact_times(rows).array.argsort(kind="stable"))
    if into_periods:
        rows = relabel(rows, from_micros(calendar.span(wall_of(rows))[0]), calendar)
    groups = rows.groupby(_keys(rows))
    ways = {name: "mean" if rows[name].dtype == float else "last" for name in rows.columns.drop("value")}
    counts = groups["value"].count()
    values = groups["value"].agg(how).where(counts > 0).astype(float)
    return groups.agg(ways).assign(value=values)[rows.columns].reset_index(drop=True)


def whole_span(times: Ints, calendar: Calendar, clock: Clock, from_start: bool) -> tuple[int, int]:
    """The start of the first whole period and the end of the last, given the distinct times of the transactions.

    A period is not whole until the clock has passed its end. Nor is it if the rows stop well before those of other
    periods do, as in an export made on a Tuesday. The same goes for the first period, if the rows are ``from_start``.
    """
    starts, ends = calendar.span(times)
    if (starts == times).all() and calendar.length > DAY:
        return int(starts[0]), int(ends[-1])  # each row is a period's own
    now = clock.wall(clock.now)
    if now % DAY == 0 and not (times % DAY).any():
        now += DAY  # a date as ``as_of`` shows that whole day's rows
    opens = np.r_[True, starts[1:] != starts[:-1]]
    closes = np.r_[opens[1:], True]
    head, tail = (times - starts)[opens], (ends - times)[closes]
    margin = calendar.length // 10
    late_start = from_start and len(head) > 2 and head[0] > np.quantile(head[1:], 0.9) + margin
    early_end = len(tail) > 1 and tail[-1] > np.quantile(tail[:-1], 0.9) + margin
    return int(ends[0] if late_start else starts[0]), int(starts[-1] if early_end or ends[-1] > now else ends[-1])


def _exact_times(rows: pd.DataFrame) -> pd.Series[pd.Timestamp]:
    return rows["instant" if "instant" in rows else "time"]


def _keys(rows: pd.DataFrame) -> Ints:
    """A number for each series and time that sorts as they do."""
    keys, times = pd.factorize(_exact_times(rows), sort=True)
    keys += rows["series"].cat.codes.to_numpy(np.int64) * len(times)
    return keys
