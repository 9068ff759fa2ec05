"""The settings that decide what a search may find."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from siftcast.core.spec.base import Settings

MAX_LAG = 20_000
MAX_VARIABLES = 2_000
# Each built-in model's module in core/models, and its class.
ANY_REGRESSOR = "regressor.AnyRegressor"
MODELS = {
    "seasonal_naive": "seasonal_naive.SeasonalNaive",
    "smoothing": "smoothing.Smoothing",
    "linear": "linear.Linear",
    "boosted_trees": "boosted_trees.BoostedTrees",
    "network": "network.Network",
    "chronos2": "chronos2.Chronos2",
    "tree": ANY_REGRESSOR,
    "knn": ANY_REGRESSOR,
    "svr": ANY_REGRESSOR,
}

CalendarField = Literal["minute", "hour", "weekday", "day", "day_of_year", "week", "month", "quarter", "year"]
CalendarSeason = Literal["hour", "weekday", "day", "day_of_year", "week", "month", "quarter"]


def _expand_ranges(items: Any) -> list[Any]:
    """Turn ``[1..3, 12..36 by 12]`` into ``[1, 2, 3, 12, 24, 36]``."""
    numbers: list[Any] = []
    for item in items if isinstance(items, list | tuple | range) else [items]:
        if isinstance(item, str) and (match := re.fullmatch(r"(\d+) *\.\. *(\d+)(?: +by +([1-9]\d*))?", item.strip())):
            span = range(int(match[1]), int(match[2]) + 1, int(match[3] or 1))
            if not 0 < len(span) <= MAX_VARIABLES:
                raise ValueError(f"'{item}' must count upwards, through {MAX_VARIABLES:,} numbers at most")
            numbers += span
        else:
            numbers.append(item)
    return numbers


Counts = Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_LAG)], ...], BeforeValidator(_expand_ranges)]
Lengths = Annotated[tuple[Annotated[float, Field(ge=2, allow_inf_nan=False)], ...], BeforeValidator(_expand_ranges)]


class Features(Settings):
    """Candidate variables. Naming any replaces the frequency's defaults, unless ``defaults`` keeps them."""

    lags: Counts = ()
    seasonal_lags: Counts = ()
    rolling: Counts = ()
    fourier: tuple[CalendarSeason, ...] = ()
    cycles: Lengths = ()
    calendar: tuple[CalendarField, ...] = ()
    trend: bool = False
    defaults: bool = False
    keep: tuple[str, ...] = ()

    @property
    def uses_defaults(self) -> bool:
        named = (self.lags, self.seasonal_lags, self.rolling, self.fourier, self.cycles, self.calendar, self.trend)
        return self.defaults or not any(named)


class Model(Settings):
    """A built-in model, or a scikit-learn regressor by its import path."""

    name: str
    settings: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name not in (*MODELS, "defaults") and "." not in name:
            raise ValueError(f"no model '{name}'; use defaults, {', '.join(MODELS)}, or a regressor's import path")
        return name


class Modelling(Settings):
    """A change to any of these makes the current recipe stale."""

    horizon: int = Field(ge=1, le=10_000)
    features: Features = Features()
    models: tuple[Model, ...] = Field((Model(name="defaults"),), min_length=1)
    effort: Literal["low", "normal", "high"] = "normal"
    reduction: bool | str = Field(True, union_mode="left_to_right")  # or the name of a study's subset to adopt
    holidays: str | None = None
