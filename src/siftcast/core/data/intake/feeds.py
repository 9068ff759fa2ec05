"""Signs that a feed is broken, as opposed to the world having changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.data.exclusions import exclude
from siftcast.core.data.gappy import count_known, grain_of, last_known, last_run, median, rank_from_end, seasonal_median
from siftcast.core.data.intake.findings import Context, UnitChange
from siftcast.core.data.intake.pull import REGRESSOR
from siftcast.core.data.intake.recent import ENOUGH, Recent
from siftcast.core.data.intake.units import held_rows, unit_changes
from siftcast.core.spec.job import Task
from siftcast.core.time.calendar import Calendar
from siftcast.core.time.zones import Clock

CHANCE = 1e-4  # of a false alarm about a frozen feed, in one cycle of a whole job


@dataclass(frozen=True)
class Feed:
    """What the checks of a feed's health judge."""

    newest: int  # the newest period with a value
    age: int  # in periods
    stalled: bool  # the job has run before, and nothing newer has come
    changed: int  # recent values that are new or corrected
    volume: float
    coverage: float
    collapsed: pd.Index
    changes: dict[str, UnitChange]
    held: Mask  # the rows in a changed unit
    frozen: pd.DataFrame
    stuck: Mask  # the rows that repeat a frozen value


def examine(rows: pd.DataFrame, task: Task, calendar: Calendar, context: Context, clock: Clock, whole: bool) -> Feed:
    """Measure observations against the recent history. ``whole`` says that they are all that the source has."""
    recent, memory, settings = Recent.of(rows, calendar, context), context.memory, task.checks
    judged = _without_exclusions(recent, rows, task, context)
    held, changes = held_rows(rows, unit_changes(judged, memory.held if memory else {}), settings)
    frozen = frozen_series(judged, memory.frozen if memory else {})
    frozen = frozen.iloc[:0] if settings.frozen == "ignore" else frozen
    stuck = np.zeros(len(rows), bool)
    if len(frozen):
        since = frozen["since"].reindex(rows["series"].cat.categories).to_numpy()
        stuck = rows["time"].to_numpy() > since[rows["series"].cat.codes]
    newest = recent.start + recent.observed - 1
    now, *stored = calendar.periods(pd.DatetimeIndex([clock.now, *([memory.newest] if memory else [])]))
    volume, coverage = (0, 1) if whole and rows.empty else volume_and_coverage(recent, whole)
    return Feed(
        newest=newest,
        age=int(now) - newest,
        stalled=stored == [newest],
        changed=int(recent.changed[~recent.ids.isin(changes)].sum()) if memory and context.recent else 0,
        volume=volume,
        coverage=coverage,
        collapsed=collapsed_series(judged).difference(list(changes)),
        changes=changes,
        held=held,
        frozen=frozen,
        stuck=stuck,
    )


def _without_exclusions(recent: Recent, rows: pd.DataFrame, task: Task, context: Context) -> Recent:
    """A stock-out or an ignored stretch says nothing about the feed."""
    if not (task.ignore or task.columns.available):
        return recent
    name = task.columns.available
    flags = Recent.of(rows, recent.calendar, context, REGRESSOR + name).merged if name else None
    judged = replace(recent, stored=recent.stored.copy(), pulled=recent.pulled.copy())
    for values in judged.stored, judged.pulled:
        exclude(values, flags, task, recent.calendar, list(recent.ids), recent.start)
    return judged


def frozen_series(recent: Recent, earlier: Mapping[str, float]) -> pd.DataFrame:
    """The series that repeat their last ``value`` more often than chance allows, and ``since`` when."""
    values = recent.merged
    last, in_run = last_known(values), last_run(values)
    repeats = in_run.sum(axis=1) - 1
    rows = np.flatnonzero((repeats > 0) & (last != 0))

    before = np.where(in_run[rows], np.nan, values[rows])
    moves = np.abs(np.diff(before, axis=1))
    count = count_known(moves)
    typical = np.nansum(moves, axis=1) / np.maximum(count, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance = np.fmax((moves == 0).sum(axis=1) / count, grain_of(before) / (1.5 * typical))
    log_chance = np.log(np.clip(by_chance, 1e-6, 1))
    evidence = np.where(count >= 2 * ENOUGH, repeats[rows] * log_chance, 0)

    moving = int((np.abs(last) > 0).sum())
    together = len(rows) >= max(ENOUGH, 0.9 * moving) and evidence.sum() < 2 * np.log(CHANCE)
    as_before = last[rows] == recent.ids[rows].map(dict(earlier)).to_numpy(float)
    rows = rows[(evidence < np.log(CHANCE / max(moving, 1))) | (together & (evidence < 0)) | as_before]
    since = recent.calendar.local(recent.start + in_run[rows].argmax(axis=1))
    return pd.DataFrame({"value": last[rows], "since": since}, recent.ids[rows])


def collapsed_series(recent: Recent) -> pd.Index:
    """The series whose newest value, just pulled, is a small part of anything usual."""
    newest = recent.changed & (rank_from_end(recent.merged) == 1)
    value = last_known(np.where(newest, recent.merged, np.nan))
    rows = np.flatnonzero(value < 0.1 * np.fmax.reduce(recent.merged, axis=1))
    stored = recent.stored[rows]
    before = np.where((count_known(stored) < ENOUGH)[:, None], recent.pulled[rows], stored)
    usual = seasonal_median(before, recent.calendar.short_season)
    expected = usual[np.arange(len(rows)), newest[rows].argmax(axis=1)]
    fall = expected - value[rows]
    count_noise = np.sqrt(np.abs(expected)) * (grain_of(before) == 1)
    noise = np.maximum(median(np.abs(before - usual)), count_noise)
    fell = (count_known(before) > ENOUGH) & (expected > 0) & (fall > 0.8 * expected) & (fall > 6 * noise)
    return recent.ids.take(rows[fell])


def volume_and_coverage(recent: Recent, whole: bool) -> tuple[float, float]:
    """The pull's values as a share of the usual number, and the share of regular series that it brings news of."""
    stored, pulled = ~np.isnan(recent.stored), ~np.isnan(recent.pulled)
    filled = np.flatnonzero(stored.any(axis=0))
    if len(filled) < 3:
        return 1, 1
    regular = stored[:, filled[-10:]].mean(axis=1) >= 0.7
    advanced = pulled[:, filled[-1] + 1 :].any(axis=0).sum()
    if advanced:
        news, usual = pulled & ~stored, advanced * np.quantile(stored[:, filled[-14:]].sum(axis=0), 0.25)
    elif whole and pulled.any():
        news, usual = pulled, stored[:, pulled.any(axis=0)].sum()
    else:
        return 1, 1
    return float(news.sum() / max(usual, 1)), float(news[regular].any(axis=1).mean()) if regular.any() else 1
