"""Read the planner's overrides."""

from siftcast.core.planning.overrides import Override
from siftcast.sources.overrides import read_overrides
from siftcast.sources.pull import read_whole
from siftcast.store.plans import key_columns
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("pull overrides")
def pull_overrides(host: Host, run: Run) -> tuple[Override, ...]:
    assert run.job.overrides
    overrides = read_overrides(read_whole(run.job.overrides), key_columns(run), run.job.overrides)
    host.log(f"Read {len(overrides):,} overrides")
    return overrides
