"""Tell a source's real span from stray dates, such as 1900-01-01 and 9999-12-31."""

import numpy as np

from siftcast.core.arrays import Ints
from siftcast.core.time.calendar import DAY, YEAR, distinct

NEAR = 60 * DAY
FAR = 50 * YEAR


def plausible_span(times: Ints, trusted: tuple[int, ...] = ()) -> tuple[int, int]:
    """The earliest and latest believable times, given sorted distinct ones and any that are already ``trusted``.

    A stray is one of a few times at either end, cut off by a silence longer than both the rest of the data and a
    thousand of its periods.
    """
    times = distinct(times, np.array(trusted)) if trusted else times
    gaps = np.diff(times)
    few = min(max(3, len(times) // 20), (len(times) - 1) // 2)
    first, last = few, len(times) - 1 - few
    if trusted:
        first, last = (int(np.searchsorted(times, end)) for end in (min(trusted), max(trusted)))
        last = max(last, len(times) - 1 - few)
        first = min(first, few)
    step = int(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else FAR
    reach = max(NEAR, min(max(int(times[last] - times[first]), 1000 * step), FAR), 3 * step)
    breaks = np.flatnonzero(gaps > reach)
    first = int(breaks[breaks < first].max(initial=-1)) + 1
    last = int(breaks[breaks >= last].min(initial=len(times) - 1))
    return int(times[first]) - reach, int(times[last]) + reach
