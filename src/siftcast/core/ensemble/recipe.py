"""What a search decides. A recipe is plain data, so it outlives any library upgrade."""

from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from siftcast.core.features import catalogue  # noqa: F401  (defines every kind of variable)
from siftcast.core.features.variable import Variable
from siftcast.core.record import Record
from siftcast.core.spec.modelling import Model

Stored = Annotated[
    Variable,
    PlainValidator(lambda data: data if isinstance(data, Variable) else Variable.from_json(data)),
    PlainSerializer(lambda variable: variable.to_json()),
]


class Candidate(Record):
    """A variable that the search considered. Kept means that the recipe's forecasts depend on it."""

    variable: Stored
    kept: bool
    importance: float


class Member(Record):
    model: Model
    weight: float


class Score(Record):
    """Backtest errors, scaled by the history's seasonal differences."""

    model: str
    mase: float
    rmsse: float
    pinball: float
    coverage: float  # the share of actuals inside the 80% interval


class Calibration(Record):
    """How a backtest's errors were spread. ``calibration`` fits it and applies it."""

    spread: tuple[float, ...]
    shapes: tuple[tuple[float, ...], ...]
    stretch: float = 1.0


class Recipe(Record):
    candidates: tuple[Candidate, ...]  # of the hundreds of calendar rules, only those that were kept
    members: tuple[Member, ...]
    calibration: Calibration
    steps: int
    effort: float = 1.0
    holidays: str | None = None
    expected: Score | None = None  # out of sample; none when the history was too short for a backtest
    since: int | None = None  # the first period of a new regime, if history before it is discounted
    tuned_until: int | None = None  # the newest period that the search saw

    @property
    def variables(self) -> tuple[Variable, ...]:
        return kept_variables(self.candidates)

    @property
    def label(self) -> str:
        if len(self.members) == 1:
            return self.members[0].model.name
        return " + ".join(f"{member.weight:.2f} {member.model.name}" for member in self.members)


def kept_variables(candidates: tuple[Candidate, ...]) -> tuple[Variable, ...]:
    """From the most important down."""
    return tuple(each.variable for each in sorted(candidates, key=lambda each: -each.importance) if each.kept)
