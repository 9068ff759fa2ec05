"""One read of a job's source, a bare file or a frame."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, Field

from siftcast.core.data.intake.pull import REGRESSOR, Cursor, Pull
from siftcast.core.errors import PassingFault, UsageError
from siftcast.core.spec.fingerprint import fingerprint
from siftcast.core.spec.job import Job, Task
from siftcast.core.spec.source import Reading, Source
from siftcast.core.time.calendar import Calendar
from siftcast.sources import files, future
from siftcast.sources.observations import empty, observe, remembered_roles
from siftcast.sources.seen import Mark, unseen
from siftcast.sources.table import Table, stack
from siftcast.sources.times import ZONE_MARGIN

_AS_IT_COMES = Reading()


class _State(BaseModel):
    """The content of a cursor. Each part holds only while the settings that it was made under do."""

    reading: str = ""
    memory: Cursor = Field(default_factory=dict)  # the roles and formats that were worked out
    future_memory: Cursor = Field(default_factory=dict)
    taken: list[Mark] | None = None  # the files of only new rows that have been read
    future_digests: dict[str, int] = Field(default_factory=dict)
    job: str = ""
    position: Cursor = Field(default_factory=dict)  # how far the source was read, in its own terms


def pull_file(path: Path | str, task: Task, reading: Reading = _AS_IT_COMES) -> Pull:
    """A file, or the files that a pattern matches."""
    return observe(files.read_files(files.find(str(path)), reading), task, reading, {})


def pull_frame(frame: pd.DataFrame | pd.Series, task: Task, reading: Reading = _AS_IT_COMES) -> Pull:
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"the data must be a pandas DataFrame or Series, not a {type(frame).__name__}")
    return observe(Table.from_frame(frame), task, reading, {})


def pull(
    job: Job,
    cursor: Cursor | None,
    as_of: datetime,
    calendar: Calendar | None = None,
    complete: Callable[[Pull], Pull] = lambda pull: pull,
) -> Pull:
    """What may have changed in the job's sources since ``cursor``, or everything if there is none.

    ``complete`` joins the main source's rows to stored ones, before the plan is merged with them.
    """
    last = _valid_state(job, cursor)
    try:
        return future.merge(*_pull(job, last, as_of, calendar, complete), as_of)
    except files.NoFile as error:
        if cursor and cursor.get("job") == last.job:  # it was there before: it is being replaced, or its drive is away
            raise PassingFault(str(error)) from None
        raise


def pull_once(job: Job, as_of: datetime) -> Callable[[datetime], Pull]:
    """Read the job's sources, to give the pull of any earlier time, with the future values issued by then."""
    return partial(future.merge, *_pull(job, _valid_state(job, None), as_of, None, lambda pull: pull))


def is_unchanged(job: Job, cursor: Cursor | None) -> bool:
    """Whether a pull would find the job's files as they were at ``cursor``. It reads none of them."""
    position = _valid_state(job, cursor).position
    return bool(job.source.path) and position == {"files": files.fingerprint(files.find(str(job.source.path)))}


def read_whole(source: Source) -> Table:
    if source.database:
        from siftcast.sources import sql

        return sql.read_whole(source)
    return _read(source, {})[0] or Table({})


def _pull(
    job: Job, last: _State, as_of: datetime, calendar: Calendar | None, complete: Callable[[Pull], Pull]
) -> tuple[Pull, future.FutureValues | None]:
    plans, taken = read_whole(job.future) if job.future else Table({}), None

    def typed(table: Table) -> Pull:
        filled = future.with_room(table, future.supplied(plans, job))
        return replace(_observe(filled, job, last.memory), header=tuple(table.columns))

    if job.source.database:
        from siftcast.sources.sql import pull_sql

        named = job.columns.id and job.columns.time and job.columns.target and not job.source.wide
        roles = remembered_roles(last.memory) or (job.columns if named else None)
        result, position = pull_sql(job, typed, roles, last.position, as_of, calendar)
    elif job.aggregate and job.source.only_new_rows:
        tables, taken = unseen(_read_each(job.source), last.taken or [])
        result, position = replace(typed(stack(tables)), fresh=last.taken is not None), {}
    else:
        result, position = _pull_if_changed(job, typed, last, as_of)
    place = _digest(job.source.path, job.source.table, _without_passwords(job.source))
    result = complete(replace(result, header=(*result.header, *plans.columns), place=place))
    plan = future.read_plan(result, plans, job, last.future_memory)
    digests = plan.as_of(as_of).digests() if plan and job.source.database else {}
    if last.position and _changed_before(result.since, last.future_digests, digests):
        return _pull(job, last.model_copy(update={"position": {}}), as_of, calendar, complete)
    pa.default_memory_pool().release_unused()  # the raw cells, which Arrow would keep from the rest of the cycle
    changes = {"memory": result.cursor, "position": position, "taken": taken, "future_digests": digests}
    state = last.model_copy(update=changes | ({"future_memory": plan.memory} if plan else {}))
    return replace(result, cursor=state.model_dump(mode="json")), plan


def _observe(table: Table, job: Job, memory: Cursor) -> Pull:
    """Roles that were worked out are worked out again if the source has renamed their columns."""
    roles = remembered_roles(memory)
    if roles and table.rows and not all(table.find(name) for name in (*roles.id, *roles.time, roles.target) if name):
        renamed = observe(table, job, job.source, {key: value for key, value in memory.items() if key != "columns"})
        if len(renamed.columns.id) == len(roles.id):
            return renamed
    return observe(table, job, job.source, memory)


def _changed_before(since: pd.Timestamp | None, before: dict[str, int], after: dict[str, int]) -> bool:
    """Whether the plan has changed on a day that it still reaches back to, and an increment does not."""
    if since is None or not after:
        return False
    days = map(str, range(min(map(int, after)), int(since.timestamp()) // 86_400))
    return any(before.get(day) != after.get(day) for day in days)


def _pull_if_changed(job: Job, typed: Callable[[Table], Pull], last: _State, as_of: datetime) -> tuple[Pull, Cursor]:
    table, position = _read(job.source, last.position)
    if table is None:
        return replace(empty(remembered_roles(last.memory) or job.columns, last.memory), unchanged=True), position
    result = typed(table)
    # The same bytes give news later if a period finishes or a hidden row comes of age, or if the plan changes.
    final = not job.aggregate and not job.future and not _may_be_hidden(result, as_of)
    return result, position if final else {}


def _read(source: Source, position: Cursor) -> tuple[Table | None, Cursor]:
    if source.url:
        from siftcast.sources.http import read_url

        return read_url(source, position)
    paths = files.find(str(source.path))
    mark = files.fingerprint(paths)
    return None if position == {"files": mark} else files.read_settled(paths, source, mark), {"files": mark}


def _read_each(source: Source) -> dict[str, Table]:
    if source.url:
        return {"the source": read_whole(source)}
    paths = files.find(str(source.path))
    return {str(path): files.read_settled([path], source, files.fingerprint([path])) for path in paths}


def _may_be_hidden(result: Pull, as_of: datetime) -> bool:
    late = result.frame[result.frame["time"].dt.tz_localize(None) > as_of.replace(tzinfo=None) - ZONE_MARGIN]
    observed = ["value", *(REGRESSOR + name for name in result.columns.past)]
    return bool(late[observed].notna().any(axis=None))


def _valid_state(job: Job, cursor: Cursor | None) -> _State:
    last = _State.model_validate(cursor or {})
    reading = _digest(fingerprint(job, "reading"))
    whole = _digest(fingerprint(job, "position"), _without_passwords(job.source))
    if last.reading and last.reading != reading:
        return _State(reading=reading, job=whole)
    return last if last.job == whole else last.model_copy(update={"reading": reading, "job": whole, "position": {}})


def _without_passwords(source: Source) -> list[str]:
    """A password can change without the rows changing, and must not be stored even as a digest."""
    secrets = [secret.get_secret_value() for secret in (source.url, source.database, source.query) if secret]
    return [re.sub(r"//.*@|(?i:password|pwd)=[^&;]*", "", secret) for secret in secrets]


def _digest(*settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
