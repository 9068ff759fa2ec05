"""Small fleets for the engine's tests."""

import numpy as np

from siftcast.core.data.panel import Panel
from siftcast.core.engine.forecast import forecast
from siftcast.core.engine.search import search
from siftcast.core.spec.modelling import Modelling
from siftcast.core.time.calendar import Calendar

DAILY, MONTHLY = Calendar(unit="day"), Calendar(unit="month")


def fleet_of(*series, steps=7, calendar=DAILY, start=None, **fields):
    """Series that end together. The floor is 0 if none was ever negative."""
    width = max(map(len, series))
    y = np.array([np.r_[np.full(width - len(s), np.nan), s] for s in series], dtype=float)
    fields.setdefault("bounds", (-np.inf if (y < 0).any() else 0.0, np.inf))
    start = {"day": 18_000, "month": 360}[calendar.unit] if start is None else start
    ids = tuple(f"s{i}" for i in range(len(y)))
    return Panel(ids, calendar, start, y, np.full(len(y), width - 1), steps, **fields)


def weekly_pattern(length, seed=0, noise=1.0):
    return 50 + 10 * np.sin(2 * np.pi * np.arange(length) / 7) + np.random.default_rng(seed).normal(0, noise, length)


def run(panel, since=None, **settings):
    found = search(panel, Modelling(horizon=panel.steps, **settings), since=since)
    return found, forecast(panel, found.recipe)


def kept(found):
    return {variable.name for variable in found.recipe.variables}
