"""The checks that follow from a job: of the rows as read, of the observations, and of the pull as a whole.

Where a stock expectation says what is wanted, it is evaluated on the data. The rest are siftcast's own measures.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.data.intake.feeds import Feed
from siftcast.core.data.intake.findings import Action, UnitChange
from siftcast.core.data.intake.inputs import Input
from siftcast.core.data.intake.observations import wall_of
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.intake.visible import Visible
from siftcast.core.limits import MAX_ID_LENGTH, MAX_VALUE
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import DAY, Calendar, distinct, from_micros
from siftcast.quality.expectations import Evaluator

MIN_VOLUME = 0.7
MIN_COVERAGE = 0.8
MAX_MISSING = 0.25
PIECE = 1_000_000  # rows; Great Expectations makes several copies of what it is given
BETWEEN = "expect_column_values_to_be_between"
NOT_NULL = "expect_column_values_to_not_be_null"
_DATETIMES = np.array(["0001-01-02", "9999-12-31T23:59:59.999999"], "datetime64[us]").astype(np.int64)


@dataclass(frozen=True)
class Check:
    """What a check found, what follows if it failed, and what to tell the user then."""

    name: str
    action: Action
    faults: Mask | bool  # the rows at fault, or whether the pull as a whole is
    reason: str
    alert: bool = False
    is_fault: bool = True  # whether its rows count towards ``max_bad_share``


def column_checks(pull: Pull, task: Task, expect: Evaluator) -> Iterator[Check]:
    needed = ["series", "time", "value", *(REGRESSOR + name for name in (*task.columns.known, *task.columns.past))]
    fault = expect.faults(pull.frame[:0], "expect_table_columns_to_match_set", column_set=needed, exact_match=False)
    yield Check("columns", "reject", fault, "a column that the job names is missing")


def unusable_ids(ids: pd.Index, expect: Evaluator) -> Mask:
    """Every database must be able to store and index an id."""
    table = pd.DataFrame({"id": ids}, dtype="str")
    lengths = {"min_value": 1, "max_value": MAX_ID_LENGTH}
    empty_or_long = expect.faults(table, "expect_column_value_lengths_to_be_between", column="id", **lengths)
    nul = expect.faults(table, "expect_column_values_to_not_match_regex", column="id", regex=r"\x00")
    return np.zeros(len(ids), bool) | empty_or_long | nul


def row_checks(visible: Visible, pull: Pull, task: Task, bad_ids: Mask, expect: Evaluator) -> Iterator[Check]:
    """Ids, types and dates."""
    rows, column = visible.rows, pull.unreadable["column"]
    places, times = pd.factorize(rows["time"], use_na_sentinel=False)
    table = pd.DataFrame({"time": pd.DatetimeIndex(times).tz_localize("UTC")})  # microseconds compare only with a zone
    first, last = from_micros(np.clip(visible.span, *_DATETIMES)).tz_localize("UTC")

    def of_times(name: str, **settings: Any) -> Mask:
        """Each distinct time is judged once."""
        return np.broadcast_to(expect.faults(table, name, column="time", **settings), len(table))[places]

    def unreadable(cells: pd.Series[bool]) -> Mask:
        flags = np.zeros(len(pull.frame), bool)
        flags[pull.unreadable["row"][cells]] = True
        return flags if len(rows) == len(flags) else flags[rows.index]

    if pull.totals:
        totals = rows["series"].isin(pull.totals).to_numpy()
        yield Check("totals", "set_aside", totals, "the row or column is a total of the others", is_fault=False)
    no_id = np.append(bad_ids, True)[rows["series"].cat.codes]
    yield Check("id", "set_aside", no_id, f"the id is empty, is over {MAX_ID_LENGTH} characters long or holds a NUL")
    yield Check("time", "set_aside", of_times(NOT_NULL), "the time is empty, or is not written like the others")
    strays = of_times(BETWEEN, min_value=first, max_value=last)
    yield Check("stray_dates", "set_aside", strays, "the time is far outside the rest of the data")
    yield Check("value", "set_aside", unreadable(column == "value") & visible.due, "the target is not a finite number")
    if "instant" in rows and not task.aggregate:
        skipped = (rows["instant"].dt.tz_localize(None) != rows["time"]).to_numpy()
        yield Check("skipped_hour", "set_aside", skipped, f"the clocks skip this time in {rows['instant'].dt.tz}")
    if pull.columns.known or pull.columns.past:
        known = unreadable(column.isin([REGRESSOR + name for name in pull.columns.known]))
        faults = known | (unreadable(column.str.startswith(REGRESSOR)) & visible.due)
        yield Check("regressors", "warn", faults, "a regressor is not a finite number, and counts as a gap")


def observation_checks(
    rows: pd.DataFrame, task: Task, calendar: Calendar, feed: Feed, expect: Evaluator
) -> Iterator[Check]:
    """Uniqueness, bounds, the calendar, and rows from a broken feed. The rows are in order of series."""
    codes = rows["series"].cat.codes.to_numpy()
    cuts = [*np.unique(codes.searchsorted(codes[::PIECE])), len(rows)]

    def in_pieces(columns: list[str], name: str, **settings: Any) -> Mask:
        faults = np.zeros(len(rows), bool)
        for start, stop in pairwise(cuts):
            faults[start:stop] = expect.faults(rows.iloc[start:stop][columns], name, **settings)
        return faults

    if not task.aggregate:
        key = ["series", "instant" if "instant" in rows else "time"]
        reason = "one series has different values at one time; set 'aggregate' to combine them, or name the id column"
        if calendar.unit == "minute" and not calendar.zone:
            reason += ", or set 'timezone' if the clocks went back"
        repeats = in_pieces(key, "expect_compound_columns_to_be_unique", column_list=key)
        yield Check("unique", "set_aside", repeats, reason)
    low, high = -MAX_VALUE if task.min is None else task.min, MAX_VALUE if task.max is None else task.max
    outside = in_pieces(["value"], BETWEEN, column="value", min_value=low, max_value=high)
    yield Check("bounds", task.checks.bounds, outside, f"the target is outside {low:g} to {high:g}")
    off_grid = f"the time is closed, or is off the grid of one row each {calendar.name}"
    yield Check("calendar", "warn", _off_calendar(rows, calendar), off_grid)
    if task.checks.unit_change != "ignore":
        yield Check("unit_change", task.checks.unit_change, feed.held, _about_units(feed.changes), alert=True)
    if task.checks.frozen == "set_aside":
        yield Check("frozen", "set_aside", feed.stuck, _about_frozen(feed.frozen.index), alert=True)


def input_checks(inputs: Mapping[str, Input], task: Task) -> Iterator[Check]:
    """A regressor's unit and whether it is frozen. Its fault never costs a row its target."""
    for name, found in inputs.items():
        if (action := task.checks.unit_change) != "ignore":
            reason = f"column '{name}' of {_about_units(found.changes)}"
            if action == "set_aside":
                reason += f". Until then, {found.held.sum():,} of its values are held and count as gaps"
            changed = any(change.until is None for change in found.changes.values()) or found.is_news
            yield Check(f"unit_change({name})", "reject" if action == "reject" else "warn", changed, reason, alert=True)
        if task.checks.frozen != "ignore":
            reason = f"in column '{name}', {_about_frozen(found.frozen)}"
            yield Check(f"frozen({name})", "warn", len(found.frozen) > 0, reason, alert=True)


def feed_checks(feed: Feed, visible: Visible, task: Task, calendar: Calendar, expect: Evaluator) -> Iterator[Check]:
    """Freshness, volume, coverage and the health of each series' feed."""
    settings, targets = task.checks, visible.new_targets
    fell = f"{_some(feed.collapsed)} fell to near zero; the values are taken as real"
    yield Check("collapse", "warn", len(feed.collapsed) > 0, fell)
    if settings.freshness != "ignore":
        max_age = max(3, DAY // calendar.length + 2) if settings.max_age is None else settings.max_age
        stale = f"the newest value is from {calendar.text(feed.newest)}, {feed.age:,} periods ago"
        yield Check("freshness", settings.freshness, feed.age > max_age, stale, alert=feed.stalled)
    if settings.volume != "ignore":
        thin = f"the volume is {feed.volume:.0%} of the usual"
        yield Check("volume", settings.volume, feed.volume < MIN_VOLUME, thin)
    if settings.coverage != "ignore":
        partial = f"only {feed.coverage:.0%} of the usual series have new values"
        yield Check("coverage", settings.coverage, feed.coverage < MIN_COVERAGE, partial)
    if settings.missing != "ignore":
        filled = expect.holds(targets.to_frame(), NOT_NULL, column="value", mostly=1 - MAX_MISSING)
        gappy = f"{targets.isna().mean():.0%} of the new rows have an empty target"
        yield Check("missing", settings.missing, not filled, gappy)
    # These outlast the rows that showed them, so that an alert stands until the feed is mended.
    unmended = {name: change for name, change in feed.changes.items() if change.until is None}
    if settings.unit_change == "set_aside":
        yield Check("unit_change", "warn", bool(unmended), _about_units(unmended), alert=True)
    if settings.frozen != "ignore":
        action: Action = "reject" if settings.frozen == "reject" else "warn"
        yield Check("frozen", action, len(feed.frozen) > 0, _about_frozen(feed.frozen.index), alert=True)


def flag_check(column: str, unknown: pd.Series[str]) -> Check:
    words = _some(list(unknown.unique()))
    reason = f"column '{column}' holds {words}, which counts as available; write true or false, yes or no, or 1 or 0"
    return Check("available", "warn", not unknown.empty, reason)


def ignore_check(task: Task, ids: Sequence[str]) -> Check:
    unknown = sorted({name for entry in task.ignore for name in entry.series}.difference(ids))
    reason = (
        f"ignore names {_some(unknown)}, but the job has no such series; its series are named like {_some(ids[:1])}"
    )
    return Check("ignore", "warn", bool(unknown), reason)


def share_check(bad_share: float, worst: str, task: Task) -> Check:
    limit = task.checks.max_bad_share
    reason = f"{bad_share:.0%} of the new rows are bad, and checks.max_bad_share allows {limit:.0%}: {worst}"
    return Check("bad_share", "reject", bad_share > limit, reason)


def first_pull_check(rows: pd.DataFrame, expect: Evaluator) -> Check:
    empty = expect.faults(rows[["value"]].dropna(), "expect_table_row_count_to_be_between", min_value=1)
    reason = "the source has no row with a target up to now; check the target column and the dates"
    return Check("row_count", "reject", empty, reason)


def _off_calendar(rows: pd.DataFrame, calendar: Calendar) -> Mask:
    times = distinct(wall_of(rows))
    off = times[(calendar.snap(times) != times) | ~calendar.is_open(from_micros(times))]
    return np.isin(wall_of(rows), off) & rows["value"].notna().to_numpy()


def _some(ids: Sequence[str] | pd.Index) -> str:
    return ", ".join(f"'{name}'" for name in ids[:3]) + (f" and {len(ids) - 3:,} more" if len(ids) > 3 else "")


def _about_units(changes: Mapping[str, UnitChange]) -> str:
    if not changes:
        return ""
    latest = max(changes.values(), key=lambda change: change.since)
    size = f"{latest.factor:,.0f} times" if latest.factor > 1 else f"1/{1 / latest.factor:,.0f} of"
    jump = f"from {latest.scales}" if latest.scales else f"to {size} the usual size"
    return (
        f"{_some(list(changes))} jumped {jump}, like a change of unit; "
        f"mend the feed, or set checks.accept_unit_change: {latest.since.date()}"
    )


def _about_frozen(ids: pd.Index) -> str:
    return f"the feed seems frozen: the same value keeps coming for {_some(ids)}"
