"""What totals are taken by and over: groups of series, and stretches of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints
from siftcast.core.data.keys import Keys
from siftcast.core.data.panel import Panel
from siftcast.core.data.table import times_after
from siftcast.core.errors import UsageError
from siftcast.core.spec.planning import Totals
from siftcast.core.time.calendar import DAY, Calendar

JOB, SERIES = "job", "series"  # the levels that every job has
# Each calendar span's name in pandas, whose weeks start on Monday, and the most days that it holds.
_CALENDAR = {"day": ("D", 1), "week": ("W", 7), "month": ("M", 31), "quarter": ("Q", 92), "year": ("Y", 366)}


@dataclass(frozen=True)
class TotalSpan:
    name: str  # "1", "7" or "month"
    steps: range  # places among the forecast's times
    first_time: pd.Timestamp
    last_time: pd.Timestamp
    elapsed: range = range(0)  # the periods of a calendar span under way that lie before the forecast
    complete: bool = True  # false for a calendar span that the history and the forecast do not fill


def check_totals(totals: Totals | None, panel: Panel) -> None:
    """Refuse, before any search, what the data cannot be totalled by or over."""
    if not totals:
        return
    group_columns(totals, panel.keys)
    calendar = panel.calendar
    for span in totals.over:
        if isinstance(span, str) and _CALENDAR[span][1] * DAY < calendar.length:
            raise UsageError(
                f"the data has a value each {calendar.name}, so it has no total over a {span}; name a longer span"
            )


def group_columns(totals: Totals, keys: Keys) -> list[str]:
    """The columns in ``by``, as the data spells them."""
    spelled = {name.casefold(): name for name in keys} | {name: name for name in keys}
    columns = []
    for name in totals.by:
        if found := spelled.get(name) or spelled.get(name.casefold()):
            columns.append(found)
        elif name not in (JOB, SERIES):
            offered = f"name one of {', '.join(keys)}, or" if keys else "first"
            raise UsageError(f"cannot total by '{name}'; {offered} add it to columns.static (--static)")
    return list(dict.fromkeys(columns))


def periods_under_way(totals: Totals, calendar: Calendar) -> int:
    """The most periods of history that a calendar span under way can hold."""
    days = max((_CALENDAR[span][1] for span in totals.over if isinstance(span, str)), default=0)
    return -(-days * DAY // calendar.length) + 1


def single_steps(times: pd.DatetimeIndex) -> list[TotalSpan]:
    return [TotalSpan("1", range(step, step + 1), time, time) for step, time in enumerate(times)]


def spans_of(totals: Totals, calendar: Calendar, now: int, horizon: int, oldest: int) -> list[TotalSpan]:
    """The spans in ``over``, for a forecast of the periods after ``now`` from a history that starts at ``oldest``."""
    times = times_after(calendar, now, horizon + 1)[0]  # one more shows whether the last calendar span goes on
    past = np.arange(now - periods_under_way(totals, calendar), now + 1)
    spans = []
    for span in totals.over:
        if isinstance(span, str):
            spans += _calendar_spans(span, calendar, times, past[is_open(calendar, past)], oldest)
        elif span > 1:
            spans.append(TotalSpan(str(span), range(span), times[0], times[span - 1]))
    return spans


def is_open(calendar: Calendar, periods: Ints) -> np.ndarray:
    """Neither an hour that the clocks skip nor a holiday that closes the source."""
    return np.asarray(calendar.times(periods).notna() & ~calendar.is_holiday(periods))


def _calendar_spans(name: str, calendar: Calendar, times: pd.DatetimeIndex, past: Ints, oldest: int) -> list[TotalSpan]:
    labels = calendar.wall(times).to_period(_CALENDAR[name][0])
    spans = []
    for label in labels[:-1].unique():
        steps = np.flatnonzero(labels[:-1] == label).tolist()
        begun = past[calendar.local(past) >= label.start_time] if steps[0] == 0 else past[:0]
        seen = begun[begun >= oldest]
        spans.append(
            TotalSpan(
                name,
                range(steps[0], steps[-1] + 1),
                calendar.times(seen)[0] if len(seen) else times[steps[0]],
                times[steps[-1]],
                range(seen[0], seen[-1] + 1) if len(seen) else range(0),
                complete=labels[-1] != label and len(seen) == len(begun),
            )
        )
    return spans
