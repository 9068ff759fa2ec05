"""A forecast in parts that add up to it, and what moved since the forecast before."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.fitted import Fitted
from siftcast.core.planning.decomposition import decompose_forecast

OVERRIDE = "override"
BASE = "level_and_trend"  # as the origin moves, trend becomes level, so only their sum can be compared between runs
ROUNDING = 1e-9  # a change below this share of the largest part is none
USUAL_SHARE = 0.4  # a value that a column has this often is its baseline


@dataclass(frozen=True)
class Issued:
    """What one run published for one series."""

    run_id: int
    rows: pd.DataFrame  # time, forecast, model_forecast and why
    known: dict[str, Floats] = field(default_factory=dict)  # each known-ahead column for those rows, where it was kept


@dataclass(frozen=True)
class Explanation:
    run_id: int
    parts: pd.DataFrame  # a row for each time, and a column for each part
    reasons: tuple[str, ...]  # of the overrides
    previous_run_id: int | None
    changes: pd.DataFrame  # the same, for the times that the run before also forecast


def explain_issued(fitted: Fitted, panel: Panel, history: Panel, newest: Issued, before: Issued | None) -> Explanation:
    """``panel`` is the one series as the models read it, and ``history`` reaches back far enough to show its seasons.

    The earlier forecast is split by today's models, so what their retraining changed shows in level and seasons.
    """
    parts, changes = _issued_parts(fitted, panel, history, newest), pd.DataFrame()
    if before and before.rows["time"].isin(parts.index).any():
        now, then = parts.align(_issued_parts(fitted, panel, history, before), join="inner", axis=0)
        changes = now.sub(then, fill_value=0)[list(dict.fromkeys([*now, *then]))]
        changes.insert(0, BASE, changes.pop(changes.columns[0]) + changes.pop(changes.columns[0]))
        changes = changes.mask(changes.abs() < ROUNDING * float(np.abs(parts.to_numpy()).max()), 0.0)
    reasons = tuple(reason for reason in newest.rows["why"].dropna().unique() if reason)
    return Explanation(newest.run_id, parts, reasons, before.run_id if before and len(changes) else None, changes)


def added_parts(fitted: Fitted, panel: Panel) -> dict[str, Floats]:
    """[series, steps] for each kept calendar effect, and then for each regressor.

    A regressor's part is what the forecast loses when that column is held at its baseline. They are held one after
    another, so the parts add up even where the columns interact.
    """
    parts, columns = {}, np.arange(panel.width + panel.steps)
    mean = fitted.predict(panel).mean if panel.known or panel.past else np.zeros(0)
    # A past-only column acts through its newest values.
    reach = {"known": 0, "past": max(panel.steps, 2 * panel.calendar.short_season)}
    for kind, back in reach.items():
        for name, values in getattr(panel, kind).items():
            held = columns[: values.shape[1]] > panel.origins[:, None] - back
            baselines = [_baseline(each[: panel.width], name in panel.levels, panel) for each in values]
            changed = getattr(panel, kind) | {name: np.where(held, np.array(baselines)[:, None], values)}
            panel = replace(panel, **{kind: changed})
            without = fitted.predict(panel).mean
            parts[name], mean = mean - without, without
    effects = {f"calendar_{name}" if name in parts else name: values for name, values in fitted.effects(panel).items()}
    return effects | parts


def split_forecast(rows: pd.DataFrame, added: dict[str, Floats], history: Panel, origin: int) -> pd.DataFrame:
    """One series' ``rows`` of time, forecast and model_forecast as a column a part, given its ``added_parts``."""
    times, own = pd.DatetimeIndex(rows["time"], name="time"), rows["model_forecast"].to_numpy()
    periods = history.calendar.periods(times)
    added = {name: values[periods - origin - 1].astype(float) for name, values in added.items()}
    base = decompose_forecast(own - sum(added.values()), periods, history)
    override = {OVERRIDE: rows["forecast"].to_numpy() - own} if (rows["forecast"] != own).any() else {}
    # A user's column keeps its name, even if that is "level".
    base, override = (
        {f"our_{name}" if name in added else name: each[name] for name in each} for each in (base, override)
    )
    return pd.DataFrame(base | added | override, times)


def lengthen_parts(parts: pd.DataFrame) -> pd.DataFrame:
    """``time, part, value``"""
    return pd.Series(parts.rename_axis(index="time", columns="part").stack(), name="value").reset_index()


def _issued_parts(fitted: Fitted, panel: Panel, history: Panel, issued: Issued) -> pd.DataFrame:
    columns = panel.calendar.periods(pd.DatetimeIndex(issued.rows["time"])) - panel.start
    panel = panel.between(0, min(columns[0], panel.width))
    reached = columns < panel.width + panel.steps  # an earlier run that skipped a closed day looked further ahead
    known = {name: values.copy() for name, values in panel.known.items()}
    for name in known.keys() & issued.known.keys():
        known[name][0, columns[reached]] = issued.known[name][reached]
    added = {name: values[0] for name, values in added_parts(fitted, replace(panel, known=known)).items()}
    return split_forecast(issued.rows[reached], added, history, panel.now)


def _baseline(values: Floats, is_text: bool, panel: Panel) -> float:
    """Zero for a flag; else the last year's commonest value if it is text or is common; else that year's mean."""
    values = values[np.isnan(values).argmin() :] if is_text else values[~np.isnan(values)]  # empty text is a level
    levels, counts = np.unique(values[-max(round(panel.calendar.per_year), 120) :], return_counts=True)
    if not len(levels) or (not is_text and np.isin(levels, (0, 1)).all()):
        return 0.0
    is_usual = is_text or counts.max() >= USUAL_SHARE * counts.sum()
    return float(levels[counts.argmax()] if is_usual else np.average(levels, weights=counts))
