"""The job file that `siftcast init` writes."""

import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any

from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.spec.job import Task
from siftcast.core.spec.source import Columns, Reading
from siftcast.core.time.calendar import DAY, Calendar
from siftcast.sources import files
from siftcast.sources.observations import observe, remembered_roles
from siftcast.sources.table import Table, listed

_HINTS = {
    "path": "a file or a pattern; if relative, then to this file",
    "id": "one series for each value",
    "known": "known ahead: future values come as rows with an empty target",
    "past": "known only afterwards",
    "date_format": "as in the file today",
}


@dataclass(frozen=True)
class Look:
    pull: Pull
    task: Task  # with the roles that were worked out
    unused: list[str]
    periods_ahead: int  # for which known-ahead values are there


def look_at(file: str, task: Task, reading: Reading) -> Look:
    table = files.read_files(files.find(file), reading)
    pull = observe(table, task, reading, {})
    if not remembered_roles(pull.cursor):  # a wide table, whose time or id is no column of its own
        ids = tuple(name for name in pull.columns.id if name in table.columns)
        return Look(pull, _with(task, task.columns.model_copy(update={"id": ids})), [], 0)
    columns = pull.columns
    ahead = pull.frame["time"] > pull.frame["time"][pull.frame["value"].notna()].max()
    if ahead.any() and not columns.known:
        with contextlib.suppress(UsageError):  # a column that nobody asked for must not stop the job being written
            trial = observe(
                table, _with(task, columns.model_copy(update={"known": _unused(table, columns)})), reading, {}
            )
            values = {name: trial.frame[REGRESSOR + name] for name in trial.columns.known}
            known = [name for name, cells in values.items() if cells[ahead].notna().all() and cells.nunique() > 1]
            columns = columns.model_copy(update={"known": tuple(known)})
            pull = observe(table, _with(task, columns), reading, {})
    periods = pull.frame["time"][ahead].nunique() if columns.known and not task.aggregate else 0
    return Look(pull, _with(task, columns), list(_unused(table, columns)), periods)


def usual_horizon(panel: Panel, periods_ahead: int) -> int:
    """What plans reach to; or else a day, four weeks, a quarter or a year, but no more than a quarter of the past."""
    calendar = panel.calendar
    days = 1 if calendar.unit == "minute" else 28 if calendar.length == DAY else 91 if calendar.unit == "day" else 365
    return periods_ahead or max(1, min(max(3, round(calendar.per_year * days / 365.25)), panel.width // 4))


def job_text(
    name: str, path: str, task: Task, reading: Reading, look: Look, panel: Panel, given: dict[str, Any]
) -> str:
    """``given`` has the command's options as they were typed, which is how a job file spells them too."""
    source = {"path": path, **reading.model_dump(exclude_defaults=True)}
    if order := look.pull.cursor.get("order"):
        source.setdefault("date_format", order)
    columns = task.columns.model_dump(exclude_defaults=True)
    if past := tuple(name for name in columns.pop("past", ()) if name != task.columns.available):
        columns["past"] = past
    spare = [_line(f"  # {role}", ()) for role in ("known", "past") if role not in columns]
    settings = {key: given[key] for key in Task.model_fields if key in given}
    totals = task.totals.model_dump(exclude_defaults=True) if task.totals else {}
    lines = [
        f"# {panel.size:,} series, a value each {panel.calendar.name}. Only name, source and horizon are required.",
        _line("name", name),
        "source:",
        *(_line(f"  {key}", value) for key, value in source.items()),
        *(["columns:"] if columns else []),
        *(_line(f"  {role}", names) for role, names in columns.items()),
        *([f"  # Not used: {_printable(listed(look.unused))}", *spare] if look.unused else []),
        _line("horizon", task.horizon, "periods to forecast"),
        *(_line(key, value) for key, value in settings.items()),
        *(["totals:"] if totals else []),
        *(_line(f"  {key}", value) for key, value in totals.items()),
        "",
        _line("# schedule", _usual_schedule(panel.calendar), "for `siftcast serve`: cron, or an interval such as 6h"),
        *([] if task.timezone else [_line("# timezone", "Europe/Berlin", "of the schedule, and of times without one")]),
        *([] if task.holidays else [_line("# holidays", "DE", "the country whose public holidays matter")]),
        _line("# search", "on_drift", "when to choose variables and models again; or always, or never"),
    ]
    return "\n".join(lines) + "\n"


def _with(task: Task, columns: Columns) -> Task:
    return task.model_copy(update={"columns": columns})


def _unused(table: Table, columns: Columns) -> tuple[str, ...]:
    named = (*columns.id, *columns.time, columns.target or "", *columns.known, *columns.past, *columns.static)
    used = {table.find(name) for name in named}
    return tuple(name for name in table.columns if name not in used and not name.isdecimal())


def _usual_schedule(calendar: Calendar) -> str:
    return "5 * * * *" if calendar.unit == "minute" else "0 5 * * *"


def _line(key: str, value: Any, hint: str = "") -> str:
    hint = hint or _HINTS.get(key.strip("# "), "")
    text = f"{key}: {_yaml(value)}"
    return f"{text:<30} # {hint}" if hint else text


def _yaml(value: Any) -> str:
    if isinstance(value, tuple | list):
        return _yaml(value[0]) if len(value) == 1 else f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"(?!(?i:true|false|null)$)[^\W\d][\w./-]*", value):
        return value
    # JSON is YAML. The escape keeps a column named like a variable from reading the environment.
    return _printable(json.dumps(value, ensure_ascii=False)).replace("${", r"\x24{")


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
