"""What every kind of variable has in common."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from siftcast.core.arrays import Floats
from siftcast.core.time.calendar import Calendar

if TYPE_CHECKING:
    from siftcast.core.features.rows import Rows


@dataclass(frozen=True)
class Variable:
    """One model input. Recipes store a subclass's name and fields, so both must keep their meaning."""

    kinds: ClassVar[dict[str, type[Variable]]] = {}

    at_origin: ClassVar[bool] = False  # the same at every step
    relative: ClassVar[bool] = False  # in the target's units, less the window's level and over its scale
    extrapolates: ClassVar[bool] = True  # a straight line through it may be followed beyond the training data
    reads_target: ClassVar[bool] = True

    suffix: str = field(default="", kw_only=True)  # tells it from a user's column of the same name

    def __init_subclass__(cls) -> None:
        Variable.kinds[cls.__name__] = cls

    @property
    def label(self) -> str:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return self.label + self.suffix

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The columns that it gives a model that forecasts several steps directly."""
        return (self,)

    def reach(self, calendar: Calendar, steps: int) -> int:
        """The periods, up to an origin, that its value depends on."""
        return 0

    def cycle(self, calendar: Calendar) -> float:
        """The periods after which what it describes comes round again; 0 if it is not seasonal."""
        return 0

    def values(self, rows: Rows) -> Floats:
        """An array that broadcasts to [rows, steps]. The target may be read only up to ``rows.origins``."""
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **asdict(self)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Variable:
        return cls.kinds[data["kind"]](**{key: value for key, value in data.items() if key != "kind"})
