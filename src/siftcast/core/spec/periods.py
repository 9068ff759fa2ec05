"""Stretches of time that a job names: history to ignore, and the user's own events."""

import re
from calendar import monthrange
from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from siftcast.core.spec.base import Settings, as_list
from siftcast.core.spec.source import Name, Names, Source

MAX_EVENTS = 500


def _moment(written: Any, end: bool = False) -> datetime:
    """A time on the data's clock. As an ``end``, a date or a month lasts to its last moment."""
    text = written.isoformat() if isinstance(written, date) else str(written).strip()
    if month := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])", text):
        text += f"-{monthrange(int(month[1]), int(month[2]))[1] if end else 1:02}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"'{text}' is not a date; write one such as 2025-07-07") from None
    if moment.tzinfo:
        raise ValueError(f"write '{text}' on the data's own clock, without an offset")
    is_date = moment.time() == time.min and (":" not in text or isinstance(written, date))
    return datetime.combine(moment, time.max) if end and is_date else moment


def _ends(span: Any) -> dict[str, Any]:
    """``from`` and ``to`` of a span that is written as a mapping, a pair, ``FROM..TO`` or a single date."""
    if isinstance(span, Mapping):
        return dict(span)
    ends = span.split("..") if isinstance(span, str) else span if isinstance(span, list | tuple) else [span]
    if not 1 <= len(ends) <= 2:
        raise ValueError("write a date, or a span such as 2025-07-07..2025-07-16")
    return {"from": ends[0], "to": ends[-1]}


class Span(Settings):
    """From one time to another, both included. Without ``to``, it is the one day or time."""

    first: datetime = Field(alias="from")
    last: datetime = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _accept_any_spelling(cls, data: Any) -> Any:
        ends = _ends(data)
        return {"to": ends["from"]} | ends if "from" in ends else ends

    @field_validator("first", "last", mode="before")
    @classmethod
    def _read_time(cls, written: Any, info: Any) -> datetime:
        return _moment(written, end=info.field_name == "last")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.last < self.first:
            raise ValueError(f"the span from {self.first:%Y-%m-%d} ends before it starts; swap from and to")
        return self


class Ignored(Span):
    """History that stays stored, but is not learnt from or scored."""

    series: Names = ()  # none is all
    why: Name = ""


def _read_events(events: Any) -> Any:
    """A source has a path, an address or a database. Any other mapping gives each event's spans by its name."""
    if isinstance(events, Source) or not isinstance(events, Mapping):
        return Source.model_validate(events if isinstance(events, Source) else str(events))
    if any(isinstance(events.get(key), str) for key in ("path", "url", "database")):
        return Source.model_validate(events)
    if len(events) > MAX_EVENTS:
        raise ValueError(f"give {MAX_EVENTS} names at most; the dates of one kind of event go under one name")
    spans = {str(name): [Span.model_validate(span) for span in as_list(some)] for name, some in events.items()}
    return {name: sorted({(span.first.date(), span.last.date()) for span in some}) for name, some in spans.items()}


EventDates = dict[str, tuple[tuple[date, date], ...]]  # each event's first and last days
Events = Annotated[EventDates | Source, BeforeValidator(_read_events)]
Ignore = Annotated[tuple[Ignored, ...], BeforeValidator(as_list)]
