"""The expectations that follow from a job: on the rows as read, on the observations, and on the pull as a whole."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.data.intake.feeds import Feed
from siftcast.core.data.intake.findings import Action, UnitChange
from siftcast.core.data.intake.observations import wall_of
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.intake.visible import Visible
from siftcast.core.limits import MAX_ID_LENGTH, MAX_VALUE
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import DAY, Calendar, distinct, from_micros
from siftcast.quality.suite import Check, Suite, expect

MIN_VOLUME = 0.7
MIN_COVERAGE = 0.8
MAX_MISSING = 0.25
BETWEEN = "expect_column_values_to_be_between"


def usable_ids(ids: pd.Index) -> Mask:
    """Every database must be able to store and index an id."""
    return np.asarray((ids.str.len() <= MAX_ID_LENGTH) & ~ids.str.contains("\0", regex=False))


def row_suite(visible: Visible, pull: Pull, task: Task) -> Suite:
    """Ids, types and dates."""
    rows, span = visible.rows, visible.span

    def unreadable(cells: Mask) -> Mask:
        flags = np.zeros(len(pull.frame), bool)
        flags[pull.unreadable["row"][cells]] = True
        return flags if len(rows) == len(flags) else flags[rows.index]

    column, ids = pull.unreadable["column"], rows["series"].cat
    table = {
        "id": ~np.append(usable_ids(ids.categories), False)[ids.codes],
        "time": np.where(rows["time"].isna(), np.nan, wall_of(rows)),
        "value": unreadable((column == "value").to_numpy()) & visible.due,
    }
    checks = [
        _never("id", "set_aside", f"the id is empty, is over {MAX_ID_LENGTH} characters long or holds a NUL"),
        Check(
            "time",
            "set_aside",
            expect("expect_column_values_to_not_be_null", column="time"),
            "the time is empty, or is not written like the others",
        ),
        Check(
            "stray_dates",
            "set_aside",
            expect(BETWEEN, column="time", min_value=float(span[0]), max_value=float(span[1])),
            "the time is far outside the rest of the data",
        ),
        _never("value", "set_aside", "the target is not a finite number"),
    ]
    if "instant" in rows and not task.aggregate:
        table["skipped_hour"] = (rows["instant"].dt.tz_localize(None) != rows["time"]).to_numpy()
        checks.append(_never("skipped_hour", "set_aside", f"the clocks skip this time in {rows['instant'].dt.tz}"))
    if pull.columns.known or pull.columns.past:
        known = unreadable(column.isin([REGRESSOR + name for name in pull.columns.known]).to_numpy())
        table["regressors"] = known | (unreadable(column.str.startswith(REGRESSOR).to_numpy()) & visible.due)
        checks.append(_never("regressors", "warn", "a regressor is not a finite number, and counts as a gap"))
    return Suite(pd.DataFrame(table, copy=False), checks, "row")


def column_suite(pull: Pull, task: Task) -> Suite:
    needed = ["series", "time", "value", *(REGRESSOR + name for name in (*task.columns.known, *task.columns.past))]
    present = expect("expect_table_columns_to_match_set", column_set=needed, exact_match=False)
    check = Check("columns", "reject", present, "a column that the job names is missing")
    return Suite(pd.DataFrame(columns=pull.frame.columns), [check], "pull")


def observation_suite(rows: pd.DataFrame, conflicts: Mask, task: Task, calendar: Calendar, feed: Feed) -> Suite:
    """Uniqueness, bounds, the calendar, and rows from a broken feed."""
    table = {"unique": conflicts, "value": rows["value"].to_numpy(), "calendar": _off_calendar(rows, calendar)}
    low, high = -MAX_VALUE if task.min is None else task.min, MAX_VALUE if task.max is None else task.max
    repeated_hour = calendar.unit == "minute" and not calendar.zone
    checks = [
        _never(
            "unique",
            "set_aside",
            "one series has different values at one time; set 'aggregate' to combine them, or name the id column"
            + (", or set 'timezone' if the clocks went back" if repeated_hour else ""),
        ),
        Check(
            "bounds",
            task.checks.bounds,
            expect(BETWEEN, column="value", min_value=low, max_value=high),
            f"the target is outside {low:g} to {high:g}",
        ),
        _never("calendar", "warn", f"the time is closed, or is off the grid of one row each {calendar.name}"),
    ]
    if task.checks.unit_change != "ignore":
        table["unit_change"] = feed.held
        checks.append(_never("unit_change", task.checks.unit_change, _about_units(feed.changes), alert=True))
    if task.checks.frozen == "set_aside":
        table["frozen"] = feed.stuck
        checks.append(_never("frozen", "set_aside", _about_frozen(feed.frozen), alert=True))
    return Suite(pd.DataFrame(table, copy=False), checks, "row")


def size_suite(values: int, bad_share: float, worst: str, task: Task, first_run: bool) -> Suite:
    """Whether enough of the pull is usable."""
    limit = task.checks.max_bad_share
    too_bad = f"{bad_share:.0%} of the new rows are bad, and checks.max_bad_share allows {limit:.0%}: {worst}"
    measures = [_at_most("bad_share", "reject", bad_share, limit, too_bad)]
    if first_run:
        empty = "the source has no row with a target up to now; check the target column and the dates"
        measures.append(_at_least("row_count", "reject", values, 1, empty))
    return _one_row(measures)


def feed_suite(feed: Feed, task: Task, calendar: Calendar) -> Suite:
    """Freshness, volume, coverage and the health of each series' feed."""
    settings = task.checks
    max_age = max(3, DAY // calendar.length + 2) if settings.max_age is None else settings.max_age
    stale = f"the newest value is from {calendar.text(feed.newest)}, {feed.age:,} periods ago"
    thin = f"the volume is {feed.volume:.0%} of the usual"
    partial = f"only {feed.coverage:.0%} of the usual series have new values"
    gappy = f"{feed.missing:.0%} of the new rows have an empty target"
    fell = f"{_some(feed.collapsed)} fell to near zero; the values are taken as real"
    measures = [_at_most("collapse", "warn", len(feed.collapsed), 0, fell)]
    if settings.freshness != "ignore":
        measure, check = _at_most("freshness", settings.freshness, feed.age, max_age, stale)
        measures.append((measure, replace(check, alert=feed.stalled)))
    if settings.volume != "ignore":
        measures.append(_at_least("volume", settings.volume, feed.volume, MIN_VOLUME, thin))
    if settings.coverage != "ignore":
        measures.append(_at_least("coverage", settings.coverage, feed.coverage, MIN_COVERAGE, partial))
    if settings.missing != "ignore":
        measures.append(_at_most("missing", settings.missing, feed.missing, MAX_MISSING, gappy))
    # These outlast the rows that showed them, so that an alert stands until the feed is mended.
    unmended = {name: change for name, change in feed.changes.items() if change.until is None}
    if settings.unit_change == "set_aside" and unmended:
        measure, check = _at_most("unit_change", "warn", len(unmended), 0, _about_units(unmended))
        measures.append((measure, replace(check, alert=True)))
    if settings.frozen != "ignore":
        action: Action = "reject" if settings.frozen == "reject" else "warn"
        measure, check = _at_most("frozen", action, len(feed.frozen), 0, _about_frozen(feed.frozen))
        measures.append((measure, replace(check, alert=True)))
    return _one_row(measures)


def _never(column: str, action: Action, reason: str, alert: bool = False) -> Check:
    """Expect a column of flags, named after its check, to be all false."""
    unflagged = expect("expect_column_values_to_be_in_set", column=column, value_set=[False])
    return Check(column, action, unflagged, reason, alert)


def _at_most(name: str, action: Action, measure: float, limit: float, reason: str) -> tuple[float, Check]:
    return measure, Check(name, action, expect("expect_column_max_to_be_between", column=name, max_value=limit), reason)


def _at_least(name: str, action: Action, measure: float, limit: float, reason: str) -> tuple[float, Check]:
    return measure, Check(name, action, expect("expect_column_min_to_be_between", column=name, min_value=limit), reason)


def _one_row(measures: Sequence[tuple[float, Check]]) -> Suite:
    checks = [check for _, check in measures]
    table = pd.DataFrame([[float(measure) for measure, _ in measures]], columns=[check.name for check in checks])
    return Suite(table, checks, "pull")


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
    return (
        f"{_some(list(changes))} jumped to {size} the usual size, like a change of unit; "
        f"mend the feed, or set checks.accept_unit_change: {latest.since.date()}"
    )


def _about_frozen(frozen: pd.DataFrame) -> str:
    return f"the feed seems frozen: the same value keeps coming for {_some(frozen.index)}"
