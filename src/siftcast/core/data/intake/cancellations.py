"""Totals whose transactions have all left the source, as when an order is cancelled or moved to another day."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from siftcast.core.data.history import History


def with_cancellations(incoming: History, stored: History, doubtful: Collection[str]) -> History:
    """The incoming totals, with a zero for each stored one that the pull should have repeated and did not.

    That is judged for the series that the pull has values of, between its first and last times, and only if it
    repeats most of what is stored there: a pull of other rows says nothing about these. Series that had rows set
    aside are ``doubtful``, and left alone.
    """
    told = ~np.isnan(incoming.values["value"])
    times = incoming.times[np.flatnonzero(told.any(axis=0))]
    if times.empty:
        return incoming
    keys = pd.Index(stored.ids).get_indexer(pd.Index(incoming.ids))
    series = np.flatnonzero(told.any(axis=1) & (keys >= 0) & ~pd.Index(incoming.ids).isin(doubtful))
    within = np.flatnonzero((stored.times > times[0]) & (stored.times <= times[-1]))
    held = np.nan_to_num(stored.values["value"][np.ix_(keys[series], within)]) != 0
    places = incoming.times.get_indexer(stored.times[within])
    rows, columns = np.nonzero(held & ~(told[np.ix_(series, places)] & (places >= 0)))
    if not 0 < len(rows) < held.sum() / 2:
        return incoming

    merged = pd.DatetimeIndex(incoming.times.union(stored.times[within]))
    values = {name: np.full((len(incoming.ids), len(merged)), np.nan) for name in incoming.values}
    for name, grid in values.items():
        grid[:, merged.get_indexer(incoming.times)] = incoming.values[name]
    values["value"][series[rows], merged.get_indexer(stored.times[within])[columns]] = 0
    return replace(incoming, times=merged, values=values)
