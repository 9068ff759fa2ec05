"""From the engine's periods back to real times."""

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints
from siftcast.core.data.panel import Panel
from siftcast.core.time.calendar import DAY, Calendar, micros


def times_after(calendar: Calendar, origin: int, horizon: int) -> tuple[pd.DatetimeIndex, Ints]:
    """The real times that follow a period, and how many periods each lies beyond the next.

    An hour that the clocks skip, or a holiday that closes the source, is not among them. A repeated hour comes twice.
    """
    spare = horizon // 4 + 10 * (DAY // calendar.length + 1)
    periods = origin + np.arange(horizon + spare if calendar.zone or calendar.closed_holidays else horizon + 1)
    times, ahead = calendar.times(periods), np.arange(len(periods)) - 1
    if calendar.zone and calendar.length <= DAY // 24:
        again = calendar.local(periods).tz_localize(calendar.zone, np.zeros(len(periods), bool), "NaT")
        repeated = (again > times) & (ahead >= 0)
        times, ahead = pd.DatetimeIndex(times.append(again[repeated])), np.r_[ahead, ahead[repeated]]
    real = np.flatnonzero(times.notna() & (ahead >= 0) & ~calendar.is_holiday(origin + 1 + ahead))
    chosen = real[np.argsort(micros(times[real]))][:horizon]
    return times[chosen], ahead[chosen]


def forecast_cells(panel: Panel, horizon: int) -> tuple[pd.DataFrame, Ints, Ints]:
    """The ``series``, ``time`` and ``step`` of each forecast, and its place in the engine's [series, steps]."""
    origins, which = np.unique(panel.origins, return_inverse=True)
    times, places = zip(*(times_after(panel.calendar, panel.start + int(at), horizon) for at in origins), strict=True)
    series, steps = np.repeat(np.arange(panel.size), horizon), np.tile(np.arange(horizon), panel.size)
    chosen = which[series] * horizon + steps
    labels = {
        "series": pd.Categorical.from_codes(series, pd.Index(panel.ids, dtype="str")),
        "time": times[0].append(list(times[1:]))[chosen],
        "step": steps + 1,
    }
    return pd.DataFrame(labels), series, np.concatenate(places)[chosen]
