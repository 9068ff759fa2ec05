"""Small fleets for the engine's tests."""

import numpy as np

from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.forecast import forecast
from siftcast.core.search import search
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar

DAILY, MONTHLY = Calendar(unit="day"), Calendar(unit="month")


def fleet_of(*series, steps=7, calendar=DAILY, start=None, **fields):
    """Series that end together."""
    width = max(map(len, series))
    y = np.array([np.r_[np.full(width - len(s), np.nan), s] for s in series], dtype=float)
    start = {"day": 18_000, "month": 360}[calendar.unit] if start is None else start
    ids = tuple(f"s{i}" for i in range(len(y)))
    return Panel(ids, calendar, start, y, np.full(len(y), width - 1), steps, **fields)


def weekly_pattern(length, seed=0, noise=1.0):
    return 50 + 10 * np.sin(2 * np.pi * np.arange(length) / 7) + np.random.default_rng(seed).normal(0, noise, length)


def run(panel, since=None, **settings):
    found = search(panel, Task(horizon=panel.steps, **settings), since=since)
    return found, forecast(panel, found.recipe)


def kept(found):
    return {variable.name for variable in found.recipe.variables}
