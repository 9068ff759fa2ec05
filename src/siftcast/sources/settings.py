"""Validation of settings, with pydantic's report cut down to the cause and the cure."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from pydantic import ValidationError

from siftcast.core.errors import UsageError
from siftcast.core.spec.base import Settings
from siftcast.core.spec.job import Task
from siftcast.core.spec.planning import Totals
from siftcast.core.spec.source import Columns, Reading

S = TypeVar("S", bound=Settings)

_EXAMPLES = {"name": "name: demand", "source": "source: {path: sales.csv}", "horizon": "horizon: 28"}


def checked[S: Settings](kind: type[S], settings: Mapping[str, Any]) -> S:
    """The settings as ``kind``. A refusal never quotes a value, which may be a secret."""
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        # The first fault in each setting only: the rest are its echoes, such as "too short" after a bad item.
        faults = {fault["loc"][:1]: fault for fault in reversed(error.errors())}
        raise UsageError("; ".join([_describe(fault) for fault in reversed(faults.values())][:3])) from None


def split_settings(**given: Any) -> tuple[Task, Reading]:
    """Keywords that mix a job's keys with those of its ``columns``, ``totals`` and ``source``. None leaves one out."""
    rest = {key: value for key, value in given.items() if value is not None}
    columns, reading = ({key: rest.pop(key) for key in kind.model_fields if key in rest} for kind in (Columns, Reading))
    if sums := {key: rest.pop(key) for key in Totals.model_fields if key in rest}:
        rest["totals"] = sums
    if hasattr(rest.get("events"), "columns"):  # a frame; the commands that need no pandas do not import it
        from siftcast.sources.events import read_events
        from siftcast.sources.table import Table

        rest["events"] = read_events(Table.from_frame(rest["events"]))
    return checked(Task, {"columns": columns, **rest}), checked(Reading, reading)


def read_as_of(moment: datetime | str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    except ValueError:
        raise UsageError(f"'{moment}' is not a time; write one such as 2025-12-31 or 2025-12-31T06:00") from None


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "missing":
        return f"{key} is missing" + (f" (add a line such as `{_EXAMPLES[key]}`)" if key in _EXAMPLES else "")
    if fault["type"] == "string_pattern_mismatch" and key == "name":
        return "name may hold only letters, digits, '_', '.' and '-'"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} should hold indented `key: value` lines"
    if fault["type"] == "tuple_type":
        return f"{key} should be a list, such as [a, b]"
    message = str(fault["msg"]).removeprefix("Value error, ")
    if message.startswith("Input should"):
        return key + message.removeprefix("Input")
    return f"{key}: {message}" if key else message
