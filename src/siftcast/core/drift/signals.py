"""Whether the world has changed, judged by forecasts that were really published."""

import math

import numpy as np

from siftcast.core.data.panel import Panel
from siftcast.core.drift.policy import SearchHistory
from siftcast.core.drift.regressors import excursions
from siftcast.core.drift.scores import Published, Scores, record
from siftcast.core.drift.statistics import MEMORY, Evidence, block_length, error_evidence
from siftcast.core.drift.verdict import Signal, Verdict
from siftcast.core.spec.drift import Drift
from siftcast.core.time.calendar import Calendar

__all__ = ["Published", "Signal", "Verdict", "assess", "lead"]

_THRESHOLDS = {"bias": 3.7, "error_size": 3.5, "coverage": 4.3, "regressor": 1.5}
_CAUTION = {"low": 1.25, "normal": 1.0, "high": 0.8}
_NAMED_SERIES = 20


def lead(settings: Drift, calendar: Calendar) -> int:
    """The step at which forecasts are judged: lags absorb a shift within a few periods, so older ones show more."""
    return max(3, 3 * (settings.persistence_on(calendar) - 1) // 2)


def assess(
    panel: Panel, published: Published, memory: bytes | None, search_history: SearchHistory, settings: Drift
) -> tuple[Verdict, bytes]:
    """The verdict on the fleet's newest periods, and the memory to bring to the next check."""
    persistence = settings.persistence_on(panel.calendar)
    earlier = Scores.from_bytes(memory) if memory else None
    scores = record(
        earlier, panel, published, lead=lead(settings, panel.calendar), length=MEMORY * block_length(persistence)
    )
    if search_history.change:  # errors that a search has answered are neither evidence nor a sign of what is usual
        scores.values[
            :, (scores.periods >= search_history.change.since) & (scores.periods <= search_history.change.answered)
        ] = np.nan

    reached = scores.values[:, : scores.newest - scores.first + 1]
    signals = [
        _signal(name, found, panel, settings)
        for name, found in error_evidence(reached, scores.growth, persistence).items()
    ]
    fresh = max(persistence, scores.newest - (earlier.newest if earlier else scores.first - 1))
    regressors = [
        _signal("regressor", Evidence(distance, np.full(panel.size, fresh), distance), panel, settings, column)
        for column, distance in excursions(panel, persistence, fresh).items()
    ]
    if regressors:
        signals.append(max(regressors, key=lambda signal: signal.statistic))
    return Verdict.of(signals), scores.to_bytes()


def _signal(name: str, evidence: Evidence, panel: Panel, settings: Drift, column: str = "") -> Signal:
    """The fleet's statistic is the one that its worst ``share`` of series all reach.

    It needs no assumption that series are independent, and does not grow with their number.
    """
    quorum = max(1, math.ceil(round(settings.share * panel.size, 6)))
    # The worst of several series is worse than one alone, by chance.
    threshold = _THRESHOLDS[name] * _CAUTION[settings.sensitivity] * (1 + 0.04 * math.log(panel.size / quorum))
    count = int((evidence.statistic >= threshold).sum())
    worst = np.argsort(-evidence.statistic, kind="stable")[: max(quorum, count)]
    behind = worst[:count] if count else worst
    periods = int(np.median(evidence.periods[behind]))
    where = f"'{panel.ids[worst[0]]}'" if count == 1 else f"{count:,} of {panel.size:,} series"
    if count > 1:
        where += f", worst '{panel.ids[worst[0]]}'"
    finding = _finding(name, float(evidence.effect[worst[0]]), column)
    return Signal(
        name=name,
        statistic=float(evidence.statistic[worst[quorum - 1]]),
        threshold=threshold,
        series=tuple(panel.ids[i] for i in worst[: min(count, _NAMED_SERIES)]),
        series_count=count,
        since=panel.now - periods + 1 if count else None,
        sentence=f"In {where}, {finding} over the last {evidence.periods[worst[0]]} periods." if count else "",
    )


def _finding(name: str, effect: float, column: str) -> str:
    match name:
        case "bias":
            side = "above" if effect > 0 else "below"
            return f"actuals ran {abs(effect):.1f} standard deviations {side} the forecasts"
        case "error_size":
            return f"errors were {effect:.1f} times the size that the backtest led one to expect"
        case "coverage":
            return f"the 80% interval held {effect:.0%} of the actuals"
        case _:
            return f"'{column}' lay {effect:.1f} standard deviations outside its usual range for the season"
