"""Before a pull is judged: see that it is this job's data, and join it to the stored rows that it needs."""

from dataclasses import replace
from functools import cache
from typing import Any, cast

import pandas as pd
from sqlalchemy import Connection, select

from siftcast.core.data.history import with_levels
from siftcast.core.data.intake.findings import Memory
from siftcast.core.data.intake.pull import Pull, Transactions
from siftcast.core.data.intake.transactions import after_rows, matched, observed, with_stored_rows
from siftcast.core.errors import UsageError
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import from_micros, micros
from siftcast.core.time.zones import on_wall_clock
from siftcast.store import blocks, bulk, tables, transactions
from siftcast.store.jobs import JobRow, recall, update_job
from siftcast.store.meaning import changed_meaning, renamed_roles
from siftcast.store.runs import Run
from siftcast.store.series import find_series
from siftcast.store.times import to_times

_SAME_DATA = 0.8  # the share of shared rows that must agree; the rest may be corrections
_MARGIN = 4  # periods; whether the last is unfinished is judged from how those before it ended


def origin(job: Job, pull: Pull) -> dict[str, Any]:
    """Where the stored rows came from and the rules that they passed, for the next pull to be compared with."""
    rules = job.model_dump(mode="json", include={"min": True, "max": True, "checks": {"bounds", "expectations"}})
    return {
        "place": pull.place,
        "rules": rules,
        "timetable": job.model_dump(include={"schedule", "timezone", "horizon"}),
    }


def complete(run: Run, pull: Pull) -> Pull:
    job = run.job
    if pull.unchanged or (pull.frame.empty and pull.since is None and not pull.fresh):
        return pull
    with run.reading() as (connection, row):
        if not (checks := recall(connection, row.job_id, "checks")):
            return _combined(pull, None, None, run) if job.aggregate else pull
        memory = Memory.model_validate(checks)
        ids = cache(lambda: find_series(connection, row.job_id)["name"].tolist())  # of years, so only where needed
        before = recall(connection, row.job_id, "origin") or origin(job, pull)
        changed = changed_meaning(connection, row, job, pull)
        same_series = not {"id", "target"} & set(changed)
        if same_series and not pull.columns.id and len(pull.frame):  # the one series keeps its first name
            pull = replace(pull, frame=pull.frame.assign(series=pull.frame["series"].cat.rename_categories(ids())))
        moved = before["place"] != pull.place or renamed_roles(connection, row, pull)
        if not moved or job.source.moved or _is_same_data(connection, row, job, pull, memory, ids()):
            new_rules = before["rules"] != origin(job, pull)["rules"]
            if job.aggregate:
                since = None if changed or new_rules else _first_needed(pull, memory)
                stored = transactions.load_rows(connection, row, pull.frame, since) if same_series else (None, None)
                pull = _combined(pull, *stored, run)
            elif new_rules and not changed:
                pull = after_rows(pull, _older_rows(connection, row, pull, memory))
            return _with_series(pull, ids()) if job.future and same_series else pull
    with run.writing() as (connection, row):
        update_job(connection, row.job_id, **before["timetable"])  # this run had registered its own
    raise UsageError(
        f"The database has a job named '{job.name}' with other data, from another source or column. Give this job "
        "another `name`; or, if it is the same job and these rows should replace its own, set source.moved: true."
    )


def _combined(pull: Pull, stored: pd.DataFrame | None, start: pd.Timestamp | None, run: Run) -> Pull:
    if stored is not None:
        pull = replace(with_stored_rows(pull, stored, run.job.source.only_new_rows, run.as_of), since=start, earlier=())
    return replace(pull, transactions=Transactions(observed(pull.frame), start, continued=stored is not None))


def _first_needed(pull: Pull, memory: Memory) -> pd.Timestamp | None:
    """The time from which stored rows share a period with the pull's, or bear on whether the last is finished."""
    starts = [pull.frame["time"].min(), pull.since, *(start for start, _ in pull.earlier), memory.newest]
    first = min(pd.Timestamp(time).tz_localize(None) for time in starts if pd.notna(time))
    margin = pd.Timedelta(days=1) + pd.Timedelta(_MARGIN * memory.calendar.length, "us")
    return None if first < pd.Timestamp(memory.oldest) + margin else cast(pd.Timestamp, first - margin)


def _is_same_data(connection: Connection, row: JobRow, job: Job, pull: Pull, memory: Memory, ids: list[str]) -> bool:
    """Whether the pull repeats the stored values where the two overlap, or else carries on the stored series."""
    rows, stored = observed(pull.frame), None
    if recall(connection, row.job_id, "meaning")["aggregate"]:
        stored, _ = transactions.load_rows(connection, row, pull.frame, None)
    if stored is None:
        stored = blocks.load_rows(connection, row, ["value"])
        stored["time"] = stored["time"].dt.tz_localize(None)
        wall = pd.DatetimeIndex(on_wall_clock(rows, memory.zone, bool(row.zone))["time"])
        rows = rows.assign(time=from_micros(memory.calendar.snap(micros(wall))) if memory.calendar.loose else wall)
    # Zeros agree by chance.
    new, old = (
        one[one["time"].between(other["time"].min(), other["time"].max()) & (one["value"] != 0)]
        for one, other in ((rows, stored), (stored, rows))
    )
    shared, late = min(len(new), len(old)), job.source.only_new_rows and len(new) < len(rows) / 2
    if shared and not late:
        return bool(matched(new, old).sum() >= _SAME_DATA * shared)
    return rows.empty or bool(rows["series"].isin(ids).mean() > 0.5)


def _older_rows(connection: Connection, row: JobRow, pull: Pull, memory: Memory) -> pd.DataFrame:
    """The rows that the source no longer has, to be judged by new rules. Those that old rules failed come too."""
    rows = blocks.load_rows(connection, row, [name for name in pull.frame.columns if name not in ("series", "time")])
    removal = tables.removal.c
    query = select(removal.series_key, removal.moment, removal.old_value, removal.set_aside)
    removed = pd.DataFrame(bulk.fetch(connection, query.filter_by(job_id=row.job_id).order_by(removal.run_id)))
    removed = removed.drop_duplicates(["series_key", "moment"], keep="last").query("set_aside == 1")
    ids = pd.Index(find_series(connection, row.job_id)["name"].to_numpy(), dtype="str")
    series, moments = pd.Categorical.from_codes(removed["series_key"].astype(int), ids), removed["moment"].to_numpy()
    failed = pd.DataFrame(
        {"series": series, "time": to_times(moments, row.zone), "old": removed["old_value"].to_numpy()}
    )
    rows = rows.assign(series=rows["series"].cat.set_categories(ids)).merge(failed, "outer", ["series", "time"])
    rows["value"] = rows["value"].fillna(rows.pop("old"))
    rows = with_levels(rows.dropna(subset="value"), recall(connection, row.job_id, "levels") or {})

    pulled = observed(pull.frame)
    times, zone = rows["time"].dt.tz_localize(None), pulled["time"].dt.tz
    if zone and row.zone:
        times = rows["time"].dt.tz_convert(zone)
    elif zone:  # dates with an offset belong to no zone
        dates = (pulled["time"].dt.normalize() == pulled["time"]).all()
        times = times.dt.tz_localize(zone if dates else memory.zone, "NaT", "NaT").dt.tz_convert(zone)
    first = pulled.groupby(pulled["series"].astype("str"))["time"].min().reindex(rows["series"].astype("str"))
    older: pd.Series[bool] = times.notna() & ~(times >= first.set_axis(rows.index))
    return rows.assign(time=times)[older]


def _with_series(pull: Pull, ids: list[str]) -> Pull:
    """Name every stored series, so that a plan also serves those that have no row in this pull."""
    series = pull.frame["series"]
    absent = pd.Index(ids, dtype="str").difference(series.cat.categories)
    return replace(pull, frame=pull.frame.assign(series=series.cat.add_categories(absent)))
