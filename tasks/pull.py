"""Read what is new in the source."""

from functools import partial

from siftcast.core.data.intake.pull import Pull
from siftcast.sources.pull import pull as read_source
from siftcast.store.continuity import complete
from siftcast.store.intake import bookmark
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("pull")
def pull(host: Host, run: Run) -> Pull:
    cursor, calendar = bookmark(run)
    pulled = read_source(run.job, cursor, run.as_of, calendar, partial(complete, run))
    host.log("The source is unchanged" if pulled.unchanged else f"Pulled {len(pulled.frame):,} rows")
    run.notes.extend(pulled.notes)
    return pulled
