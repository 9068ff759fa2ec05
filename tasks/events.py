"""Read the job's events, where they come from a source."""

from dataclasses import replace

from siftcast.sources.events import with_events
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("pull events")
def pull_events(host: Host, run: Run) -> Run:
    """The run, with the events' dates in its job."""
    host.log("Reading the events")
    return replace(run, job=with_events(run.job))
