"""Taking values out of the history, so that it holds what the source does and nothing that is set aside."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object
from sqlalchemy import Connection

from siftcast.core.arrays import Mask
from siftcast.core.data.dataset import gaps_are_zero
from siftcast.core.data.history import History
from siftcast.core.data.intake.findings import Memory, Validation
from siftcast.core.data.intake.pull import REGRESSOR, Pull
from siftcast.core.data.intake.withdrawals import Comparison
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
    job, incoming, aside = run.job, History.from_frame(validation.accepted), validation.set_aside
    listed = aside[aside["moment"].dt.tz_localize(None) >= memory.oldest]
    starts = [*to_moments(incoming.times[:1]), *to_moments(listed["moment"]), _moment(memory.newest) - _DAY]
    stored = blocks.load_history(connection, row, list(incoming.values), int(min(starts)))
    begin = transactions.rows_begin(connection, row)
    if begin is not None:
        incoming = _without_cut_periods(incoming, stored, begin)
    names, incoming = list(incoming.values), observations.in_stored_terms(connection, row, incoming)
    kept = observations.write(connection, row, run.run_id, incoming, Kept())
    if gaps_are_zero(job) and len(listed):
        kept.changed |= observations.annotate(connection, row, History.from_frame(validation.set_aside_marks()))
    repeats = _repeated_columns(connection, row, pull)
    if stored.times.empty or pull.frame.empty:
        return kept

    def withdraw(name: str, cells: Mask, value: float = ERASE, set_aside: bool = False) -> None:
        if len(times := np.flatnonzero(cells.any(axis=0))):
            values = {name: np.where(cells[:, times], value, np.nan)}
            history = History(stored.ids, stored.times[times], values)
            observations.write(connection, row, run.run_id, history, kept, set_aside)

    comparison = Comparison(pull, incoming, stored)
    # A series that is sent again in another unit has not had its stored values shown to be wrong.
    held = pd.Index(stored.ids).isin(memory.held)[:, None]
    failed = comparison.set_aside(listed, validation.set_aside_count == len(aside)) & ~held
    withdraw("value", failed, set_aside=True)
    if pull.transactions:
        emptied = comparison.emptied() & ~failed & ~held
        if begin is not None:
            emptied &= stored.times.tz_localize(None) > begin
        withdraw("value", emptied, 0 if job.aggregate in ("sum", "count") and gaps_are_zero(job) else ERASE)

    future = stored.times.tz_localize(None) > memory.newest
    for name in names:
        regressor = name.removeprefix(REGRESSOR)
        spared = held | pd.Index(stored.ids).isin(memory.held_inputs.get(regressor, {}))[:, None]
        explained = failed | spared
        if name != "value" and regressor in job.columns.known:
            explained |= future
            if job.future or not job.source.only_new_rows:
                served = comparison.present("value") | comparison.present(name) | bool(job.future)
                withdraw(name, comparison.dropped_plans(name, future, run.as_of) & served[:, None] & ~spared)
        if not (job.source.only_new_rows or name in repeats or (name == "value" and pull.transactions)):
            withdraw(name, comparison.deleted(name, explained))
    return kept


def forget_the_future(connection: Connection, row: JobRow, run: Run, memory: Memory) -> None:
    """Undo what a cycle with a mistaken, later ``as_of`` saw too early, and have this one read and publish again."""
    now = pd.Timestamp(run.as_of).tz_localize(None)
    history = blocks.load_history(connection, row, ["value", *(REGRESSOR + name for name in run.job.columns.past)])
    wall = history.times.tz_localize(None)
    erased = {name: np.full((len(history.ids), (wall > now).sum()), ERASE) for name in history.values}
    observations.write(connection, row, run.run_id, History(history.ids, history.times[wall > now], erased), Kept())
    valued = wall[(wall <= now) & ~np.isnan(history.values["value"]).all(axis=0)]
    newest = min(memory.newest, (valued.max() if len(valued) else now).to_pydatetime())
    changes = {"newest": newest, "judged_until": newest, "refused_until": None}
    remember(connection, row.job_id, "checks", memory.model_copy(update=changes).model_dump(mode="json"))
    remember(connection, row.job_id, "cursor", (recall(connection, row.job_id, "cursor") or {}) | {"position": {}})
    update_job(connection, row.job_id, data_run_id=run.run_id)


def _moment(time: object) -> int:
    return int(to_moments(pd.DatetimeIndex([time]))[0])


def _without_cut_periods(incoming: History, stored: History, begin: pd.Timestamp) -> History:
    """Blank the periods that opened before rows were first kept, of which the pull may hold only a part."""
    wall = incoming.times.tz_localize(None)
    has_total = np.isin(micros(incoming.times), micros(stored.times[~np.isnan(stored.values["value"]).all(axis=0)]))
    cut = (wall < begin.normalize()) | ((wall <= begin) & has_total)
    return replace(incoming, values={name: np.where(cut, np.nan, values) for name, values in incoming.values.items()})


def _repeated_columns(connection: Connection, row: JobRow, pull: Pull) -> set[str]:
    """The columns that are just as in the last pull. Reading late rows twice does not show them to be all there is."""
    frame = pull.frame
    keys = hash_pandas_object(frame[["series", "time"]], index=False).to_numpy()
    digests = {name: str(keys[frame[name].notna()].sum()) for name in frame.columns.drop(["series", "time"])}
    before = recall(connection, row.job_id, "pulled") or {}
    remember(connection, row.job_id, "pulled", digests)
    return {name for name, digest in digests.items() if before.get(name) == digest}
