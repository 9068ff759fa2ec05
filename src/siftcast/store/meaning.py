"""The settings that decide what a stored series, time and value stand for, and columns that only changed their name."""

from typing import Any

from sqlalchemy import Connection, select, update

from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.issues import column_of
from siftcast.core.spec.fingerprint import fingerprint
from siftcast.core.spec.job import Job
from siftcast.store import tables
from siftcast.store.jobs import JobRow, recall, remember


def meaning(job: Job, pull: Pull) -> dict[str, Any]:
    roles = {"id": list(pull.columns.id), "target": pull.columns.target}
    return roles | fingerprint(job, "history")


def changed_meaning(connection: Connection, row: JobRow, job: Job, pull: Pull) -> list[str]:
    stored = {} if pull.unchanged else recall(connection, row.job_id, "meaning") or {}
    if stored and row.calendar["unit"] != "minute" and not job.aggregate and pull.frame["time"].dt.tz is None:
        del stored["timezone"]  # plain dates are the same in every zone
    renamed = renamed_roles(connection, row, pull)
    return [
        name for name, value in meaning(job, pull).items() if stored.get(name, value) != value and name not in renamed
    ]


def renamed_roles(connection: Connection, row: JobRow, pull: Pull) -> list[str]:
    """Of the id and the target, those whose column has gone from the source and has another in its place."""
    stored = recall(connection, row.job_id, "meaning")
    if not stored:
        return []
    roles = {"id": (stored["id"], pull.columns.id), "target": ([stored["target"]], [pull.columns.target])}
    return [
        role
        for role, (old, new) in roles.items()
        if len(old) == len(new)
        and (changes := [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]])
        and all(after and _is_gone(before, pull) for before, after in changes)
    ]


def follow_regressors(connection: Connection, row: JobRow, job: Job, pull: Pull) -> None:
    """Give a regressor the history of the one whose place it takes in the job, if that has gone from the source."""
    block, names = tables.block.c, [list(job.columns.known), list(job.columns.past)]
    stored, levels = recall(connection, row.job_id, "regressors"), recall(connection, row.job_id, "levels") or {}
    remember(connection, row.job_id, "regressors", names)
    for old, new in zip(stored or names, names, strict=True):
        for before, after in zip(old, new, strict=True) if len(old) == len(new) else ():
            was, now = REGRESSOR + before, REGRESSOR + after
            if before not in new and was in levels and now not in levels and _is_gone(before, pull):
                for name in connection.scalars(select(block.name).filter_by(job_id=row.job_id).distinct()).all():
                    if column_of(name) == was:
                        blocks = update(tables.block).filter_by(job_id=row.job_id, name=name)
                        connection.execute(blocks.values(name=name.removesuffix(was) + now))
                levels[now] = levels.pop(was)
                remember(connection, row.job_id, "levels", levels)


def _is_gone(name: str | None, pull: Pull) -> bool:
    return bool(name and pull.header) and name not in pull.header
