"""The rows that are set aside now, and those that once were."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, delete, insert, select

from siftcast.core.data.intake.findings import Validation
from siftcast.store import tables
from siftcast.store.jobs import JobRow
from siftcast.store.reports import Record
from siftcast.store.times import to_moments

_LONGEST_TEXT = 1000


def list_rejections(connection: Connection, job: JobRow, run_id: int, validation: Validation, whole: bool) -> None:
    """List the rows set aside, in place of earlier entries that this pull repeats. Mended ones move to the past."""
    table, aside = tables.rejection, validation.set_aside
    rows = aside[["series", "time", "value", "reason"]].astype("str")
    # PostgreSQL's text cannot hold a NUL.
    rows = rows.apply(lambda texts: texts.str[:_LONGEST_TEXT].str.replace("\0", "\ufffd")).astype(object)
    rows["moment"] = pd.Series(to_moments(aside["moment"]), aside.index, object).where(aside["moment"].notna())
    entries = rows.where(rows.notna(), None).to_dict("records")

    connection.execute(delete(table).filter_by(run_id=run_id))  # what an earlier attempt of this run listed
    first_runs = {}
    if earlier := connection.execute(select(table).filter_by(job_id=job.job_id)).all():
        received = {_identity(entry) for entry in entries}
        repeated = [row for row in earlier if _identity(row._asdict()) in received]
        others = [row for row in earlier if _identity(row._asdict()) not in received]
        first_runs = {_identity(row._asdict()): row.first_run_id for row in repeated}
        if past := others if whole else _mended(others, validation.accepted):
            connection.execute(insert(tables.past_rejection), [row._asdict() for row in past])
        if closed := [{"run": row.run_id, "place": row.position} for row in (*repeated, *past)]:
            connection.execute(delete(table).filter_by(run_id=bindparam("run"), position=bindparam("place")), closed)
    if entries:
        listed = [
            {"position": position, "first_run_id": first_runs.get(_identity(entry), run_id), **entry}
            for position, entry in enumerate(entries)
        ]
        connection.execute(insert(table).values(job_id=job.job_id, run_id=run_id), listed)


def _identity(entry: Mapping[Any, Any]) -> tuple[str | None, ...]:
    return entry["series"], entry["time"], entry["value"]


def _mended(rows: list[Record], accepted: pd.DataFrame) -> list[Record]:
    """The rows whose series and time now have an accepted value."""
    accepted = accepted[np.isin(to_moments(accepted["time"]), [row.moment for row in rows if row.moment is not None])]
    accepted = accepted[accepted["value"].notna()]
    filled = set(zip(accepted["series"], to_moments(accepted["time"]).tolist(), strict=True))
    return [row for row in rows if (row.series, row.moment) in filled]
