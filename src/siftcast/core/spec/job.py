"""A job: what to forecast, from where, and when."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, field_validator, model_validator

from siftcast.core.spec.checks import Checks
from siftcast.core.spec.drift import Drift
from siftcast.core.spec.frequency import read_frequency
from siftcast.core.spec.modelling import Modelling
from siftcast.core.spec.periods import Events, Ignore
from siftcast.core.spec.planning import Quantiles, Totals
from siftcast.core.spec.schedule import is_schedule
from siftcast.core.spec.source import Columns, Source
from siftcast.core.spec.study import Study


class Task(Modelling):
    """What to forecast from a table of rows, wherever the rows come from."""

    columns: Columns = Columns()
    timezone: str | None = None
    frequency: str | None = None
    aggregate: Literal["sum", "mean", "min", "max", "last", "count"] | None = None
    gaps: Literal["unknown", "zero"] | None = None
    min: float | None = Field(None, allow_inf_nan=False)
    max: float | None = Field(None, allow_inf_nan=False)
    ignore: Ignore = ()
    events: Events = Field(default_factory=dict)
    checks: Checks = Checks()
    study: Study = Study()
    quantiles: Quantiles = ()
    totals: Totals | None = None

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            raise ValueError(f"no time zone '{name}'; use an IANA name such as Europe/Berlin") from None

    @field_validator("frequency")
    @classmethod
    def _check_frequency(cls, text: str | None) -> str | None:
        if text is not None:
            read_frequency(text)
        return text

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        return self

    @model_validator(mode="after")
    def _check_totals(self) -> Self:
        for span in self.totals.over if self.totals else ():
            if isinstance(span, int) and span > self.horizon:
                raise ValueError(f"a total over {span} steps needs a horizon of at least {span}, not {self.horizon}")
        return self


class Job(Task):
    """A task with a name, a source and a timetable."""

    name: str = Field(pattern=r"^\w[\w.-]*$", max_length=100, coerce_numbers_to_str=True)
    source: Source
    future: Source | None = None
    overrides: Source | None = None
    schedule: str | None = None
    search: Literal["on_drift", "always", "never"] = "on_drift"
    drift: Drift = Drift()
    alerts: tuple[SecretStr, ...] = ()
    keep_forecasts_days: int | None = Field(None, ge=1)
    dask: str | None = None

    @field_validator("source")
    @classmethod
    def _check_source(cls, source: Source) -> Source:
        if source.issued_at:
            raise ValueError("issued_at belongs under future")
        return source

    @field_validator("dask")
    @classmethod
    def _check_dask(cls, text: str | None) -> str | None:
        if text not in (None, "local") and not str(text).startswith(("tcp://", "tls://")):
            raise ValueError("write local, or a scheduler's address such as tcp://scheduler:8786")
        return text

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, text: str | None) -> str | None:
        if text is not None and not is_schedule(text):
            raise ValueError('write five fields of cron, such as "0 5 * * *", or an interval such as 15m, 6h or 1d')
        return text
