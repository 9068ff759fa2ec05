"""A series' actuals as the models see them: with a point for each period that has no row."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from siftcast.store import reports_series
from siftcast.store.reports import Connection, Record


class Actual(NamedTuple):
    moment: int
    value: float | None  # None breaks the chart's line


def actuals(
    connection: Connection, job: Record, series: Record, forecasts: Sequence[Record], limit: int
) -> list[Actual]:
    """The newest periods, oldest first. One without a row is zero where the job says so, and otherwise unknown."""
    rows = [Actual(*row) for row in reports_series.history(connection, job.job_id, series.series_key, limit)]
    if not rows:
        return rows
    # The silence of a late series is not zeros.
    ends_in_zeros = job.zero_gaps and forecasts and series.state != "late"
    stop = max(forecasts[0].moment, rows[-1].moment + 1) if ends_in_zeros else rows[-1].moment + 1
    if not job.zero_gaps and _has_no_gap(job, rows):
        return rows
    closed = _periods(job, rows[0].moment, stop, limit)
    unknown = {moment for moment, is_closed in closed.items() if is_closed}
    if job.zero_gaps:
        unknown |= reports_series.set_aside(connection, job.job_id, series.name)
        unreported = closed.keys() - reports_series.observed(connection, job.job_id, rows[0].moment)
        if job.calendar["open_slots"] and len(unreported) < 0.1 * len(closed):  # holidays, as in the dataset
            unknown |= unreported
    values = {moment: 0.0 if job.zero_gaps and moment not in unknown else None for moment in closed} | dict(rows)
    return [Actual(*pair) for pair in sorted(values.items())[-limit:]]


def _has_no_gap(job: Record, rows: Sequence[Actual]) -> bool:
    """The common case, which spares `report` the import of pandas."""
    shortest = {"minute": 60, "day": 86_400, "month": 28 * 86_400}.get(job.calendar["unit"], 0) * job.calendar["every"]
    return all(after.moment - before.moment < 2 * shortest for before, after in pairwise(rows))


def _periods(job: Record, first: int, stop: int, limit: int) -> dict[int, bool]:
    """The newest periods from one moment up to another, and whether a holiday closes each."""
    import numpy as np

    from siftcast.core.time.calendar import Calendar
    from siftcast.store.times import to_moments, to_times

    calendar = Calendar.model_validate(job.calendar)
    low, high = calendar.periods(to_times(np.array([first, stop]), job.zone))
    periods = np.arange(max(low, high - limit), high + 1)
    periods = periods[calendar.times(periods).notna()]
    pairs = zip(to_moments(calendar.times(periods)).tolist(), calendar.is_holiday(periods).tolist(), strict=True)
    return {moment: is_closed for moment, is_closed in pairs if moment < stop}
