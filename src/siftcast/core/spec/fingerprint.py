"""Which settings each stored thing depends on, so that a change to a job redoes only what it must."""

from datetime import date
from typing import Any, Literal

from siftcast.core.spec.job import Job, Task
from siftcast.core.spec.modelling import Modelling
from siftcast.core.spec.source import Reading

Scope = Literal["reading", "history", "recipe", "forecasts", "position"]

_FORMATS = set(Reading.model_fields)
_SETTINGS: dict[Scope, Any] = {
    # The roles and formats that a pull worked out.
    "reading": {"columns": True, "aggregate": True, "source": _FORMATS, "future": _FORMATS},
    # What a stored time and value stand for.
    "history": {"timezone", "frequency", "aggregate"},
    "recipe": dict.fromkeys([*Modelling.model_fields, "gaps"], True)
    | {"ignore": {"__all__": {"first", "last", "series"}}},
    "forecasts": {*Task.model_fields, "search", "drift"} - {"study"},
    # How far the source has been read: after any change, its rows are judged again.
    "position": set(Job.model_fields),
}


def fingerprint(job: Job, scope: Scope, events_until: str | None = None) -> dict[str, Any]:
    """The settings in a scope, as JSON with secrets masked.

    Defaults are left out, so that a release with a new setting changes nothing. The history's are compared by name.
    A recipe depends on events only up to the date of its search, ``events_until``, which its fingerprint records.
    """
    settings = job.model_dump(mode="json", include=_SETTINGS[scope], exclude_defaults=scope != "history", by_alias=True)
    if scope == "reading":  # a source with default formats is as good as none
        settings = {name: value for name, value in settings.items() if value}
    if scope == "recipe":
        settings |= {"known": sorted(job.columns.known), "past": sorted(job.columns.past)}
        if isinstance(job.events, dict) and job.events:
            until = date.fromisoformat(events_until) if events_until else date.min
            events = {
                name: [f"{first}..{min(last, until)}" for first, last in spans if first <= until]
                for name, spans in job.events.items()
            }
            settings |= {"events": events, "events_until": events_until}
    return settings
