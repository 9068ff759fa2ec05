"""When errors count as drift, and what follows."""

import math
from typing import Literal, Protocol

from pydantic import Field

from siftcast.core.spec.base import Settings


class Periodic(Protocol):
    """What the defaults need to know of a calendar."""

    @property
    def per_year(self) -> float: ...


class Drift(Settings):
    """Lengths are in periods. Those left out follow from the frequency."""

    sensitivity: Literal["low", "normal", "high"] = "normal"
    persistence: int | None = Field(None, ge=2, le=10_000)
    share: float = Field(0.1, gt=0, le=1)
    cooldown: int | None = Field(None, ge=1)
    max_age: int | None = Field(None, ge=1)
    margin: float = Field(0.02, ge=0, lt=1)

    def persistence_on(self, calendar: Periodic) -> int:
        """Periods that a change must last: longer than a holiday does at this frequency."""
        if self.persistence:
            return self.persistence
        if calendar.per_year > 200:  # five days outlast a long weekend, and 48 hours a day off
            return max(5, round(2 * calendar.per_year / 365.25))
        return 3 if calendar.per_year > 40 else 2  # Christmas spoils two weeks, but only one month

    def cooldown_on(self, calendar: Periodic) -> int:
        return self.cooldown or 2 * self.persistence_on(calendar)

    def max_age_on(self, calendar: Periodic) -> int:
        return self.max_age or max(24, math.ceil(calendar.per_year / 2))
