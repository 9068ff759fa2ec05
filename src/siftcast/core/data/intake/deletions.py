"""Telling a row that the source has deleted from one that a pull does not reach.

A pull may be the whole source, a rolling window, or only new and late rows, and old rows may have been purged. So a
stored row that it lacks is deleted only if it lies in a stretch that the pull restates: one that runs to the pull's
end, and in which stored rows mostly come again unchanged.
"""

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask
from siftcast.core.data.intake.pull import Pull

LACKING = -2  # against +1 for a repeated row, so a stretch is restated if two thirds of it come again


def spans_of(pull: Pull, times: pd.DatetimeIndex, pulled: pd.DatetimeIndex) -> Ints:
    """For each time, a number for the span of the pull that it lies in, or -1. ``pulled`` has the pull's own times."""
    spans = np.where((times >= pulled.min()) & (times <= pulled.max()), 0, -1)
    if pull.since is not None:
        spans[times < _comparable(pull.since, times)] = -1
        for number, (start, stop) in enumerate(pull.earlier, 1):
            spans[(times >= _comparable(start, times)) & (times < _comparable(stop, times))] = number
    return spans


def deleted_rows(
    series: Ints, times: Ints, spans: Ints, evidence: Ints, present: Mask | None, sales: bool = False
) -> Mask:
    """Which stored rows are deleted. Their ``evidence`` is 1 if repeated, 0 if changed, and otherwise ``LACKING``.

    ``present`` says which series the pull has rows of. A source may drop a series, or purge each at its own time, so
    each must restate the stretch itself. It is None for an increment, whose database has shown that it did neither.
    ``sales`` says that the rows are transactions.
    """
    counted = spans >= 0 if present is None else (spans >= 0) & present[series]
    lacking = counted & (evidence < 0)
    if not lacking.any():
        return lacking
    votes = pd.DataFrame({"span": spans, "time": times, "lacking": lacking, "evidence": evidence})[counted]
    groups = votes.groupby(["span", "time", "lacking"])
    pooled = groups["evidence"].sum().reset_index()
    restated = in_restated_stretch(*(pooled[name].to_numpy() for name in ("span", "time", "evidence")))
    lacking[counted] &= restated[groups.ngroup()]
    if present is not None:
        own = counted & np.isin(series, series[lacking])
        # One sale fewer at the start of a series is a cancellation, since a purge would take more.
        spared = np.unique(series[own]) if sales else series[:0]
        first, credit = np.full(len(spared), times.min() - 1), np.full(len(spared), -LACKING)
        inside = in_restated_stretch(np.r_[series[own], spared], np.r_[times[own], first], np.r_[evidence[own], credit])
        lacking[own] &= inside[: own.sum()]
    return lacking


def in_restated_stretch(groups: Ints, times: Ints, evidence: Ints) -> Mask:
    """Which rows lie in the final stretch of their group that has the greatest sum of evidence.

    Among rows of one time the lacking ones count first, as a purge or a window may cut through a time.
    """
    order = np.lexsort((evidence, times, groups))
    group, votes = groups[order], pd.Series(evidence[order])
    from_here = votes[::-1].groupby(group[::-1]).cumsum()[::-1]
    starts = (from_here == from_here.groupby(group).transform("max")) & (from_here >= 0)
    inside = np.empty(len(order), bool)
    inside[order] = starts.groupby(group).cummax()
    return inside


def _comparable(time: pd.Timestamp, times: pd.DatetimeIndex) -> pd.Timestamp:
    return time if time.tz and times.tz else time.tz_localize(None).tz_localize(times.tz, True, "shift_forward")
