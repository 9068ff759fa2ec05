"""The list of rows that are set aside now."""

import numpy as np
import pandas as pd
from sqlalchemy import Connection, bindparam, delete, insert, select

from siftcast.core.data.intake.findings import Validation
from siftcast.store import tables
from siftcast.store.jobs import JobRow
from siftcast.store.times import to_moments

_LONGEST_TEXT = 1000


def list_rejections(connection: Connection, job: JobRow, run_id: int, validation: Validation, whole: bool) -> None:
    """List the rows set aside, in place of earlier entries that this pull repeats or mends."""
    table, aside = tables.rejection, validation.set_aside
    rows = aside[["series", "time", "value", "reason"]].astype("str")
    # PostgreSQL's text cannot hold a NUL.
    rows = rows.apply(lambda texts: texts.str[:_LONGEST_TEXT].str.replace("\0", "\ufffd")).astype(object)
    rows["moment"] = pd.Series(to_moments(aside["moment"]), aside.index, object).where(aside["moment"].notna())
    entries = rows.where(rows.notna(), None).to_dict("records")

    connection.execute(delete(table).filter_by(**({"job_id": job.job_id} if whole else {"run_id": run_id})))
    if earlier := connection.execute(select(table).filter_by(job_id=job.job_id)).all():
        accepted = validation.accepted
        accepted = accepted[
            np.isin(to_moments(accepted["time"]), [row.moment for row in earlier if row.moment is not None])
        ]
        accepted = accepted[accepted["value"].notna()]
        mended = set(zip(accepted["series"], to_moments(accepted["time"]).tolist(), strict=True))
        repeated = {(entry["series"], entry["time"], entry["value"]) for entry in entries}
        closed = [
            {"run": row.run_id, "place": row.position}
            for row in earlier
            if (row.series, row.moment) in mended or (row.series, row.time, row.value) in repeated
        ]
        if closed:
            connection.execute(delete(table).filter_by(run_id=bindparam("run"), position=bindparam("place")), closed)
    if entries:
        statement = insert(table).values(job_id=job.job_id, run_id=run_id)
        connection.execute(statement, [{"position": position, **entry} for position, entry in enumerate(entries)])
