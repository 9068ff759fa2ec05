"""Check a pull with Great Expectations, and store what passes."""

from datetime import UTC, datetime, timedelta

from siftcast.core.data.intake.pull import Pull
from siftcast.core.errors import DataRejected
from siftcast.quality import validate as quality
from siftcast.store.intake import context_for, take_in
from siftcast.store.publishing import is_stale
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("validate")
def validate(host: Host, run: Run, pulled: Pull, requested: bool) -> bool:
    """Returns whether there is anything new to publish, which rows stored by a run that died also are."""
    live = run.as_of.tzinfo is not None and datetime.now(UTC) - run.as_of < timedelta(hours=1)
    validation = quality.validate(pulled, run.job, context_for(run, pulled), run.as_of, live=live)
    kept = take_in(run, pulled, validation)
    summary = validation.rejection or f"{kept.new_rows:,} new rows stored, {validation.set_aside_count:,} set aside"
    host.show("Data checks", summary, [finding.model_dump(mode="json") for finding in validation.findings])
    if validation.rejection:
        raise DataRejected(validation.rejection)
    host.log(summary)
    for finding in validation.findings:
        if not finding.passed:
            host.log(finding.message)
    return is_stale(run, requested)
