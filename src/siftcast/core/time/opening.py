"""Find the times at which a source is closed: weekends, nights and public holidays."""

from math import comb, lgamma, log

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask
from siftcast.core.time.calendar import DAY, WEEK, Calendar, distinct, from_micros, micros
from siftcast.core.time.holidays import holiday_names

WEEKS = 26  # of evidence
SELDOM = 0.15  # a time that has data this seldom, beside the others, is closed but for special openings
ODDS = 20  # that a time is closed, before it is treated so
WEEKDAYS = (0, 1, 4, 5, 6)  # 1970 began on a Thursday


def open_slots(calendar: Calendar, times: Ints, complete: bool) -> tuple[int, ...]:
    """The slots of the week that have data; none if all do.

    ``times`` are the distinct wall-clock times with a value, in order. Unless they are ``complete``, back to the
    job's first, they must span half a year to close a slot that ``calendar`` has open.
    """
    if calendar.length > DAY or DAY % calendar.length:
        return ()
    week = WEEK // calendar.length
    slots = calendar.nearest_slots(times[times > times[-1] - WEEKS * WEEK])
    spanned = np.arange(slots[0], slots[-1] + 1)
    has_data, places = np.isin(spanned, slots, kind="table"), spanned % week
    closed = np.zeros(week, bool)
    if calendar.open_slots:
        closed = ~np.isin(np.arange(week), calendar.open_slots)
        closed &= np.bincount(places, has_data, week) <= 2 * SELDOM * np.bincount(places, minlength=week)
    if complete or times[-1] - times[0] >= WEEKS * WEEK:
        closed |= _surely_closed(calendar, places, has_data)
    opened_lately = np.bincount(places[-3 * week :], has_data[-3 * week :], week) >= 2
    is_open = ~closed | opened_lately
    return () if is_open.all() else tuple(np.flatnonzero(is_open).tolist())


def _surely_closed(calendar: Calendar, places: Ints, has_data: Mask) -> Mask:
    """The slots of the week that are empty too regularly for chance: as a time of day, as a weekday, or alone."""
    week = WEEK // calendar.length
    slots = np.arange(week)
    weekday = calendar.slot_names(slots) % WEEK // DAY
    weekend = ~np.isin(weekday, WEEKDAYS)
    closed = np.zeros(week, bool)
    for group, repeats in ((slots % (week // 7), 2), (weekday, 2), (slots, 3)):
        undecided = ~closed[places]
        groups, filled, count = group[places[undecided]], has_data[undecided], int(group.max()) + 1
        spanned = np.bincount(groups, minlength=count)
        shares = np.bincount(groups, filled, count) / np.maximum(spanned, 1)
        usual_share = np.median(shares[shares > 0])
        empty = (spanned > 0) & (shares <= SELDOM * usual_share)
        if np.array_equal(empty[group] & ~closed, weekend & ~closed) and filled.sum() >= 8:
            choices = 1  # a weekend is expected, so one is enough
        else:
            # An outage empties neighbouring slots together, so a weekday must be empty in separate weeks.
            empty &= spanned >= repeats * (np.bincount(group, ~closed) if group is weekday else 1)
            choices = comb(count, int(empty.sum()))
        usually_filled = filled[~empty[groups]].mean() >= 0.4  # among rare values, any pattern may turn up
        if empty.any() and usually_filled and _evidence(filled, empty[groups]) > log(ODDS * choices):
            closed |= empty[group]
    return closed


def _evidence(filled: Mask, closed: Mask) -> float:
    """The log odds of these slots being closed, against all slots going missing at one unknown rate."""

    def at_one_rate(slots: Mask) -> float:
        return lgamma(slots.sum() + 1) + lgamma((~slots).sum() + 1) - lgamma(len(slots) + 2)

    special_openings = np.where(filled[closed], log(0.02), log(0.98)).sum()
    return float(special_openings + at_one_rate(filled[~closed]) - at_one_rate(filled))


def closed_holidays(calendar: Calendar, times: Ints, country: str) -> tuple[str, ...]:
    """The holidays that had no data when they last fell on an open day, in a source that misses little else."""
    if calendar.length > DAY:
        return ()
    days = distinct(times // DAY) * DAY
    first, last = calendar.numbers(times[[0, -1]])
    expected = distinct(micros(calendar.local(np.arange(first, last + 1))) // DAY) * DAY
    dates = from_micros(days)
    names = holiday_names(country, dates[0].year, dates[-1].year)
    names = names[names.index.isin(from_micros(expected))]
    absent = pd.Series(~names.index.isin(dates), names.to_numpy()).groupby(level=0).last()
    if len(days) < 0.9 * len(expected):
        absent = absent[~absent]
    return tuple(sorted((set(calendar.closed_holidays) - set(absent.index)) | set(absent.index[absent])))
