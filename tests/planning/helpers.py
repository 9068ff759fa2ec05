"""Panels and distributions whose truth is known, and a chain of shops for real cycles."""

import numpy as np
import pandas as pd

from siftcast.core.data.distribution import QUANTILE_LEVELS, Distribution, normal_scores
from siftcast.core.data.history import History
from siftcast.core.data.panel import Panel
from siftcast.core.time.calendar import Calendar

DAYS = Calendar(unit="day")
QUICK = {"models": ["linear"], "effort": "low", "reduction": False}
ROLES = {"id": ["region", "shop"], "time": "date", "target": "units"}
SHOPS = [("north", "007", "big"), ("north", "a/b", "small"), ("south", "007", "big")]


def panel_of(y, steps, last="2024-03-10", calendar=DAYS, keys=None):
    """The panel and the history of [series, periods] values that end at ``last``."""
    end = pd.DatetimeIndex([last]).tz_localize(calendar.zone)
    start, ids = int(calendar.periods(end)[0]) - y.shape[1] + 1, tuple(f"s{i}" for i in range(len(y)))
    keys = {name: np.array(values, object) for name, values in (keys or {}).items()}
    panel = Panel(ids, calendar, start, y, np.full(len(y), y.shape[1] - 1), steps, keys=keys)
    times = calendar.times(start + np.arange(y.shape[1]))
    return panel, History(ids, times[times.notna()], {"value": y[:, times.notna()]}, keys=keys)


def normal(mean, deviation, low=-np.inf):
    knots = mean[..., None] + np.asarray(deviation)[..., None] * normal_scores(QUANTILE_LEVELS)
    return Distribution(QUANTILE_LEVELS, knots.clip(low), mean, np.tile([low, np.inf], (len(mean), 1)))


def chain(days, ahead=0):
    """Sales from 2024-01-01 that are 40 higher in a promotion, with the plan for some days ``ahead``."""
    random, dates, parts = np.random.default_rng(0), pd.date_range("2024-01-01", periods=400), []
    for place, (region, shop, size) in enumerate(SHOPS):
        promo = (random.random(len(dates)) < 0.2).astype(int)
        units = 100 * (place + 1) + 15 * (dates.day_of_week >= 5) + 40 * promo + random.normal(0, 2, len(dates))
        rows = {"region": region, "shop": shop, "size": size, "date": dates, "promo": promo, "units": units.round(2)}
        parts.append(pd.DataFrame(rows).head(days + ahead).assign(units=lambda rows: rows["units"].head(days)))
    return pd.concat(parts, ignore_index=True)
