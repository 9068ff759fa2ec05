"""A job's series as dense arrays on one grid of periods."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

import numpy as np
from numpy.typing import NDArray

from siftcast.core.arrays import Floats, Ints, Mask
from siftcast.core.time.calendar import Calendar


@dataclass(frozen=True)
class Panel:
    """The series to forecast. One series is a fleet of one. NaN is a value that is not known.

    Column ``c`` of every array is period ``start + c``.
    """

    ids: tuple[str, ...]
    calendar: Calendar
    start: int
    y: Floats  # [series, width]; each series has at least one value, and none after its origin
    origins: Ints  # [series]; the column after which each series' forecast starts
    steps: int  # periods to forecast: the horizon, plus any that a change of clocks skips
    known: dict[str, Floats] = field(default_factory=dict)  # each [series, width + steps]
    past: dict[str, Floats] = field(default_factory=dict)  # each [series, width]
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a text regressor's array indexes these
    bounds: tuple[float, float] = (-np.inf, np.inf)  # the job's own min and max
    keys: dict[str, NDArray[np.object_]] = field(default_factory=dict)  # each id and static column's text, [series]
    events: dict[str, tuple[tuple[date, date], ...]] = field(default_factory=dict)  # each one's first and last days
    negative: Mask | None = None  # [series]; ever below zero, also before ``start``. None: judge by ``y``
    # Each [series, width + steps, leads]: a known-ahead column as it was known that many periods before. NaN is no
    # issue at that lead; a period with none at any lead predates the record. Columns that never changed are left out.
    issued: dict[str, Floats] = field(default_factory=dict)
    leads: tuple[int, ...] = ()  # increasing, up to the horizon; a step uses the first at or above it, or the last

    @property
    def size(self) -> int:
        return len(self.ids)

    @property
    def width(self) -> int:
        return int(self.y.shape[1])

    @property
    def now(self) -> int:
        """The newest period that the fleet as a whole has reached."""
        return self.start + int(self.origins.min())

    def take(self, series: Ints) -> Self:
        """The panel of these series alone."""
        return replace(
            self,
            ids=tuple(self.ids[i] for i in series),
            y=self.y[series],
            origins=self.origins[series],
            keys={name: values[series] for name, values in self.keys.items()},
            negative=None if self.negative is None else self.negative[series],
            known={name: values[series] for name, values in self.known.items()},
            issued={name: values[series] for name, values in self.issued.items()},
            past={name: values[series] for name, values in self.past.items()},
        )

    def between(self, first: int, stop: int) -> Self:
        """The panel as if its history were the columns from ``first`` up to ``stop``."""
        return replace(
            self,
            start=self.start + first,
            y=self.y[:, first:stop],
            origins=np.minimum(self.origins, stop - 1) - first,
            known={name: values[:, first : stop + self.steps] for name, values in self.known.items()},
            issued={name: values[:, first : stop + self.steps] for name, values in self.issued.items()},
            past={name: values[:, first:stop] for name, values in self.past.items()},
        )
