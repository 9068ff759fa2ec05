"""What validation is given, and what it returns."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NaiveDatetime

from siftcast.core.data.history import SET_ASIDE, History
from siftcast.core.time.calendar import Calendar, micros

Action = Literal["warn", "set_aside", "reject"]


class Finding(BaseModel):
    """The outcome of one check."""

    model_config = ConfigDict(frozen=True)

    check: str
    action: Action
    passed: bool
    count: int = 0  # the rows at fault, where the check is about rows
    message: str = ""
    alert: bool = False  # somebody should look, even though the cycle may go on


class UnitChange(BaseModel):
    """From ``since`` on, a series' values beyond ``threshold`` are ``factor`` times what they should be."""

    model_config = ConfigDict(frozen=True)

    since: NaiveDatetime
    until: NaiveDatetime | None = None  # once the feed has gone back to its old unit
    restated: bool = False  # earlier values were sent again in the new unit too
    factor: float
    threshold: float
    offset: float = 0  # added after the factor, in a change of temperature scale
    scales: str = ""  # such as "Celsius to Fahrenheit"


class Memory(BaseModel):
    """What the checks carry from cycle to cycle. Times are on the wall clock."""

    model_config = ConfigDict(frozen=True)

    calendar: Calendar
    zone: str | None = None  # of that clock; kept, so that a source's changing offset does not move its rows
    oldest: NaiveDatetime  # the first and last times with an accepted value
    newest: NaiveDatetime
    judged_until: NaiveDatetime  # the newest row of any pull that passed, even one that was set aside
    negative_series: tuple[str, ...] = ()  # those with an accepted value below zero, at any time
    launches: dict[str, tuple[NaiveDatetime, NaiveDatetime]] = Field(default_factory=dict)  # their future rows' span
    tolerated: dict[str, int] = Field(default_factory=dict)  # each check's bad rows in the last pull that passed
    refused_until: NaiveDatetime | None = None  # the newest time in the last pull, if that was rejected
    held: dict[str, UnitChange] = Field(default_factory=dict)
    held_inputs: dict[str, dict[str, UnitChange]] = Field(default_factory=dict)  # by regressor, and then by series
    frozen: dict[str, float] = Field(default_factory=dict)  # the value that each stuck series repeats


@dataclass(frozen=True)
class Context:
    """What earlier cycles left behind: nothing, on a first run."""

    memory: Memory | None = None
    recent: History | None = None


@dataclass(frozen=True)
class Validation:
    """A pull, judged.

    ``accepted`` has a pull's columns and one row for each series and time; its categories name every series seen.
    ``set_aside`` has ``series``, ``time`` and ``value`` as text, a ``reason``, and the typed time as ``moment``.
    """

    accepted: pd.DataFrame
    set_aside: pd.DataFrame
    set_aside_count: int  # the table lists no more rows than a person could use
    findings: tuple[Finding, ...]
    rejection: str | None  # why none of the pull may be stored
    memory: Memory | None
    hidden: int = 0  # targets dated after ``as_of``

    def set_aside_marks(self) -> pd.DataFrame:
        """A row for each period whose row is set aside: where gaps mean zero, it must not become a zero."""
        assert self.memory, "a pull that passed"
        rows = self.set_aside.dropna(subset=["series", "moment"])
        wall = pd.DatetimeIndex(rows["moment"]).tz_localize(None)
        on_grid = self.memory.calendar.snap(micros(wall)) == micros(wall)
        rows = rows[on_grid & wall.to_series().between(self.memory.oldest, self.memory.judged_until).to_numpy()]
        return pd.DataFrame({"series": rows["series"].astype("category"), "time": rows["moment"], SET_ASIDE: 1.0})
