"""Where the data lives, and what its columns mean."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from siftcast.core.spec.base import Settings, as_list

FileFormat = Literal["csv", "parquet", "xlsx", "json"]

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"


def _as_text(item: Any) -> Any:
    return str(item) if isinstance(item, int | float) else item


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_list)]


class Columns(Settings):
    """Each role's columns, by name or by position from 1. Those left out are worked out from the data."""

    id: Names = ()
    time: Names = ()
    target: Name | None = None
    known: Names = ()
    past: Names = ()
    static: Names = ()  # one value a series
    available: Name | None = None  # where false, the target understates demand

    @model_validator(mode="before")
    @classmethod
    def _read_availability_as_past(cls, data: Any) -> Any:
        """It is read, hidden after ``as_of`` and stored like any past-only column. The models never see it."""
        if not isinstance(data, dict) or (name := _as_text(data.get("available"))) is None:
            return data
        known, past = (as_list(data.get(role)) for role in ("known", "past"))
        return data if name in map(_as_text, (*known, *past)) else data | {"past": (*past, name)}


class Reading(Settings):
    """What a table's cells mean, where the table itself cannot tell."""

    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Names = ()
    header: bool | None = None
    wide: bool | None = None
    sheet: Name | None = None
    format: FileFormat | None = None
    encoding: str | None = None
    records: str | None = None

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, text: str | None) -> str | None:
        if text is not None and text not in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST) and "%" not in text:
            raise ValueError(f"write {DAY_FIRST}, {MONTH_FIRST}, {YEAR_FIRST}, or a format such as '%d/%m/%Y'")
        return text

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"no encoding '{name}'; name one such as utf-8, cp1251 or shift_jis") from None


class Source(Reading):
    """A file, an address or a database."""

    path: str | None = None

    url: SecretStr | None = None
    headers: dict[str, Annotated[SecretStr, BeforeValidator(_as_text)]] = Field(default_factory=dict)
    next: str | None = None
    next_param: str | None = None
    complete: bool = False  # links and tokens lead to every page, whatever else a page says

    database: SecretStr | None = None
    table: str | None = None
    query: SecretStr | None = None
    overlap: int | None = Field(None, ge=0, le=1_000_000)
    updated_at: str | None = None

    only_new_rows: bool | None = None  # None: judge by how much of the stored history a pull repeats
    moved: bool = False  # the job's own data, though its place has changed and its values differ
    issued_at: Name | None = None

    timeout: float | None = Field(None, gt=0, le=86_400)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(bool(place) for place in (self.path, self.url, self.database)) != 1:
            raise ValueError("give exactly one of path, url and database")
        if self.database and bool(self.table) == bool(self.query):
            raise ValueError("a database needs either table or query")
        if self.database and self.only_new_rows is not None:
            raise ValueError("only_new_rows applies only to a source with path or url")
        for kind, keys in (
            ("url", ("headers", "next", "next_param", "complete")),
            ("database", ("table", "query", "overlap", "updated_at")),
        ):
            for key in keys:
                if getattr(self, key) and not getattr(self, kind):
                    raise ValueError(f"{key} applies only to a source with {kind}")
        return self
