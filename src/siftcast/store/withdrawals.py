"""Taking values out of the history, so that it holds what the source does and nothing that is set aside."""

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object
from sqlalchemy import Connection

from siftcast.core.arrays import Mask
from siftcast.core.data.dataset import gaps_are_zero
from siftcast.core.data.intake.findings import Memory, Validation
from siftcast.core.data.intake.observations import select
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.intake.withdrawals import PullDifference
from siftcast.core.time.calendar import micros
from siftcast.store import blocks, observations, transactions
from siftcast.store.blocks import ERASE
from siftcast.store.jobs import JobRow, recall, remember, update_job
from siftcast.store.observations import Kept
from siftcast.store.runs import Run
from siftcast.store.times import to_moments

_DAY = 86_400


def update_history(
    connection: Connection, row: JobRow, run: Run, pull: Pull, validation: Validation, memory: Memory
) -> Kept:
    """Store the accepted values, and take out those that the pull withdraws."""
    job, incoming, aside = run.job, validation.accepted, validation.set_aside
    names = list(incoming.columns.drop(["series", "time"]))
    listed = aside[aside["moment"].dt.tz_localize(None) >= memory.oldest]
    starts = [*to_moments(listed["moment"]), _moment(memory.newest) - _DAY]
    starts += [_moment(incoming["time"].min())] if len(incoming) else []
    stored = blocks.load_rows(connection, row, names, int(min(starts)))
    begin = transactions.rows_begin(connection, row)
    if begin is not None:
        incoming = _without_cut_periods(incoming, stored, begin)
    comparison = PullDifference(pull, observations.in_stored_terms(connection, row, incoming), stored)
    kept = observations.write(connection, row, run.run_id, select(comparison.incoming, comparison.is_news()), Kept())
    if gaps_are_zero(job) and len(listed):
        kept.changed |= observations.annotate(connection, row, validation.set_aside_marks())
    repeats = _repeated_columns(connection, row, pull)
    if stored.empty or pull.frame.empty:
        return kept

    def withdraw(name: str, rows: Mask, value: float = ERASE, set_aside: bool = False) -> None:
        if rows.any():
            cells = stored.loc[rows, ["series", "time"]].assign(**{name: float(value)})
            observations.write(connection, row, run.run_id, cells, kept, set_aside)

    # A series that is sent again in another unit has not had its stored values shown to be wrong.
    held = comparison.of_series(memory.held)
    failed = comparison.set_aside(listed, validation.set_aside_count == len(aside)) & ~held
    withdraw("value", failed, set_aside=True)
    if pull.transactions:
        emptied = comparison.emptied() & ~failed & ~held
        if begin is not None:
            emptied &= comparison.wall > begin
        withdraw("value", emptied, 0 if job.aggregate in ("sum", "count") and gaps_are_zero(job) else ERASE)

    for name in names:
        regressor = name.removeprefix(REGRESSOR)
        spared = held | comparison.of_series(memory.held_inputs.get(regressor, {}))
        explained = failed | spared
        if name != "value" and regressor in job.columns.known:
            explained |= comparison.wall > pd.Timestamp(memory.newest)
            if job.future or not job.source.only_new_rows:
                served = comparison.present("value") | comparison.present(name) | bool(job.future)
                withdraw(name, comparison.dropped_plans(name, memory.newest, run.as_of) & served & ~spared)
        if not (job.source.only_new_rows or name in repeats or (name == "value" and pull.transactions)):
            withdraw(name, comparison.deleted(name, explained))
    return kept


def forget_the_future(connection: Connection, row: JobRow, run: Run, memory: Memory) -> None:
    """Undo what a cycle with a mistaken, later ``as_of`` saw too early, and have this one read and publish again."""
    now = pd.Timestamp(run.as_of).tz_localize(None)
    names = ["value", *(REGRESSOR + name for name in run.job.columns.past)]
    rows = blocks.load_rows(connection, row, names)
    wall = rows["time"].dt.tz_localize(None)
    observations.write(connection, row, run.run_id, rows[wall > now].assign(**dict.fromkeys(names, ERASE)), Kept())
    valued = wall[(wall <= now) & rows["value"].notna()]
    newest = min(memory.newest, (valued.max() if len(valued) else now).to_pydatetime())
    changes = {"newest": newest, "judged_until": newest, "refused_until": None}
    remember(connection, row.job_id, "checks", memory.model_copy(update=changes).model_dump(mode="json"))
    remember(connection, row.job_id, "cursor", (recall(connection, row.job_id, "cursor") or {}) | {"position": {}})
    update_job(connection, row.job_id, data_run_id=run.run_id)


def _moment(time: object) -> int:
    return int(to_moments(pd.DatetimeIndex([time]))[0])


def _without_cut_periods(incoming: pd.DataFrame, stored: pd.DataFrame, begin: pd.Timestamp) -> pd.DataFrame:
    """Leave out the periods that opened before rows were first kept, of which the pull may hold only a part."""
    times, totals = (
        pd.DatetimeIndex(incoming["time"]),
        pd.DatetimeIndex(stored["time"][stored["value"].notna()].unique()),
    )
    wall, has_total = times.tz_localize(None), np.isin(micros(times), micros(totals))
    return select(incoming, ~((wall < begin.normalize()) | ((wall <= begin) & has_total)))


def _repeated_columns(connection: Connection, row: JobRow, pull: Pull) -> set[str]:
    """The columns that are just as in the last pull. Reading late rows twice does not show them to be all there is."""
    frame = pull.frame
    keys = hash_pandas_object(frame[["series", "time"]], index=False).to_numpy()
    digests = {name: str(keys[frame[name].notna()].sum()) for name in frame.columns.drop(["series", "time"])}
    before = recall(connection, row.job_id, "pulled") or {}
    remember(connection, row.job_id, "pulled", digests)
    return {name for name, digest in digests.items() if before.get(name) == digest}
