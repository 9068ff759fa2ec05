"""What validation needs from the store, and the one transaction that keeps what it found."""

from datetime import timedelta

from sqlalchemy import Connection, delete, insert

from siftcast.core.data.intake.findings import Context, Memory, Validation
from siftcast.core.data.intake.pull import Cursor, Pull
from siftcast.core.errors import UsageError
from siftcast.core.time.calendar import Calendar
from siftcast.store import blocks, observations, tables, transactions
from siftcast.store.continuity import origin
from siftcast.store.issues import keep_issues
from siftcast.store.jobs import JobRow, find_job, recall, remember, start_afresh, update_job
from siftcast.store.keys import keep_keys
from siftcast.store.loading import load_history, load_memory
from siftcast.store.meaning import changed_meaning, follow_regressors, meaning
from siftcast.store.rejections import list_rejections
from siftcast.store.runs import Run
from siftcast.store.withdrawals import forget_the_future, update_history


def bookmark(run: Run) -> tuple[Cursor | None, Calendar | None]:
    """Where the last stored pull left off, and the calendar that sizes the next one's overlap."""
    if run.rewound:
        with run.writing() as (connection, job):
            if memory := load_memory(connection, job):
                forget_the_future(connection, job, run, memory)
        run.notes.append("The last cycle was as of a time in the future, so what it saw too early was taken out.")
    with run.reading() as (connection, job):
        return recall(connection, job.job_id, "cursor"), job.calendar and Calendar.model_validate(job.calendar)


def context_for(run: Run, pull: Pull) -> Context:
    with run.reading() as (connection, job):
        memory = load_memory(connection, job)
        if memory is None or changed_meaning(connection, job, run.job, pull):
            return Context()
    return Context(memory, load_history(run, periods=0)[0])


def take_in(run: Run, pull: Pull, validation: Validation) -> observations.Kept:
    """Keep the accepted rows, the rows set aside, the findings and the cursor: all of them, or none."""
    kept, memory = observations.Kept(), validation.memory
    usable = not (validation.rejection or pull.unchanged)
    whole = usable and pull.since is None
    with run.writing() as (connection, job):
        changed = changed_meaning(connection, job, run.job, pull)
        if memory and usable:
            if changed:
                job = _start_afresh(connection, job, run, memory, changed)
            names = validation.accepted["series"].cat.categories.tolist()
            job = _adopt_calendar(connection, job, memory, len(names))
            follow_regressors(connection, job, run.job, pull)
            if pull.transactions:
                transactions.keep_rows(connection, job, pull.transactions, has_history=bool(job.data_run_id))
            kept = update_history(connection, job, run, pull, validation, memory)
            kept.changed |= keep_issues(connection, job, run.job, pull, memory, kept.revised)
            kept.changed |= keep_keys(
                connection, job.job_id, names, pull.columns.id, pull.static, run.job.columns.static
            )
            remember(connection, job.job_id, "cursor", pull.cursor)
            remember(connection, job.job_id, "meaning", meaning(run.job, pull))
            remember(connection, job.job_id, "origin", origin(run.job, pull))
        if memory and job.calendar and not (changed and validation.rejection):
            remember(connection, job.job_id, "checks", memory.model_dump(mode="json"))
        if kept.changed:
            update_job(connection, job.job_id, data_run_id=run.run_id)
        _write_findings(connection, run.run_id, validation)
        list_rejections(connection, job, run.run_id, validation, whole)
        run.update(
            connection,
            pulled_rows=len(pull.frame),
            rejected_rows=validation.set_aside_count,
            new_rows=tables.run.c.new_rows + kept.new_rows,
            corrected_rows=tables.run.c.corrected_rows + kept.corrected_rows,
        )
    return kept


def _start_afresh(connection: Connection, job: JobRow, run: Run, memory: Memory, changed: list[str]) -> JobRow:
    """Build the history again from the source, provided that the source still holds it."""
    old, what = load_memory(connection, job), " and ".join(changed)
    slack = timedelta(days=1, microseconds=2 * memory.calendar.length)  # a new zone or grid moves the first time
    if old and memory.oldest > old.oldest + slack:
        raise UsageError(
            f"The job's {what} changed, so its history must be read again, but the source now starts on "
            f"{memory.oldest:%Y-%m-%d} and the stored history on {old.oldest:%Y-%m-%d}. "
            "Undo the change, or give the job a new name to start from what the source has."
        )
    run.notes.append(f"The job's {what} changed, so its history was read again from the start.")
    return start_afresh(connection, run.job, run.run_id)


def _adopt_calendar(connection: Connection, job: JobRow, memory: Memory, series_count: int) -> JobRow:
    calendar = memory.calendar
    update_job(connection, job.job_id, calendar=calendar.model_dump(mode="json"))
    if job.block_seconds is None:
        seconds = blocks.block_seconds(calendar, series_count)
        update_job(connection, job.job_id, zone=calendar.zone, block_seconds=seconds)
    return find_job(connection, job.name)


def _write_findings(connection: Connection, run_id: int, validation: Validation) -> None:
    connection.execute(delete(tables.finding).filter_by(run_id=run_id))
    rows = [
        {"run_id": run_id, "position": position, "name": finding.check, "rows": finding.count}
        | finding.model_dump(include={"passed", "action", "alert"})
        | {"message": finding.message.replace("\0", "\ufffd")}
        for position, finding in enumerate(validation.findings)
    ]
    if rows:
        connection.execute(insert(tables.finding), rows)
