"""The outcome of a drift check, as it is stored."""

from collections.abc import Sequence
from typing import Self

from siftcast.core.record import Record


class Signal(Record):
    """One test of the whole fleet."""

    name: str  # bias, error_size, coverage or regressor
    statistic: float
    threshold: float
    series: tuple[str, ...]  # the worst of those past the threshold
    series_count: int  # all of those; in a fleet, a few are not enough to make drift
    since: int | None  # the estimated first period of their change
    sentence: str  # empty when no series is past the threshold

    @property
    def drifted(self) -> bool:
        return self.statistic >= self.threshold


class Verdict(Record):
    """The strongest signal, and all of them."""

    drifted: bool
    signal: str
    statistic: float
    threshold: float
    series: tuple[str, ...]
    series_count: int
    since: int | None
    sentence: str
    signals: tuple[Signal, ...]

    @classmethod
    def of(cls, signals: Sequence[Signal]) -> Self:
        # Bias makes errors large and intervals miss as well, so the first signal to fire is the one that explains.
        fired = [signal for signal in signals if signal.drifted]
        top = fired[0] if fired else max(signals, key=lambda one: (one.series_count, one.statistic / one.threshold))
        if top.drifted:
            sentence = f"Drift. {top.sentence}"
        elif top.series_count:
            sentence = f"No drift in the fleet as a whole. {top.sentence}"
        elif top.statistic:
            sentence = "No drift: errors are in line with the backtest's."
        else:
            sentence = "No sign of drift so far."
        return cls(
            drifted=top.drifted,
            signal=top.name,
            statistic=top.statistic,
            threshold=top.threshold,
            series=top.series,
            series_count=top.series_count,
            since=top.since if top.drifted else None,
            sentence=sentence,
            signals=tuple(signals),
        )
