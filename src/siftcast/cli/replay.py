"""siftcast replay"""

import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from siftcast.cli.terminal import number, progress, say, table

if TYPE_CHECKING:
    from siftcast.store.runs import Outcome


def replay(
    job_file: Path,
    /,
    *,
    first: Annotated[str, Parameter(name="--from")],
    last: Annotated[str, Parameter(name="--to")],
    every: int = 1,
    database: str | None = None,
) -> None:
    """Run the cycles that would have run between two times, into a database of their own.

    Parameters
    ----------
    job_file
        The job's YAML file.
    first
        The time of the first cycle.
    last
        The time up to which cycles run, itself included.
    every
        Periods from one cycle to the next.
    database
        The URL of a database that has no runs of this job. The default is replays/JOB.db in SIFTCAST_HOME, which each
        replay of the job replaces.
    """
    from siftcast.flows import replay as flow
    from siftcast.sources.jobfile import load_job
    from siftcast.sources.settings import read_as_of
    from siftcast.store.accuracy import live_accuracy
    from siftcast.store.database import describe
    from siftcast.store.scratch import scratch_database

    job, start, stop = load_job(job_file), read_as_of(first), read_as_of(last)
    assert start and stop
    store, outcomes = scratch_database(database, job.name), []
    for outcome in flow.replay(job, store, start, stop, every):
        progress(_line(outcome))
        outcomes.append(outcome)
    say(_summary(outcomes, live_accuracy(store, job.name)))
    say(f"The runs are in {describe(store)}")
    store.dispose()


def _line(outcome: Outcome) -> str:
    parts = [outcome.status.replace("_", " "), outcome.error, "drift" if outcome.drift else None]
    if outcome.search_reason:
        parts.append(f"search ({outcome.search_reason}): {outcome.model if outcome.promoted else 'the recipe stays'}")
    return f"{outcome.as_of:%Y-%m-%d %H:%M}  {', '.join(filter(None, parts))}"


def _summary(outcomes: list[Outcome], sums: dict[str, float]) -> str:
    def tally(words: list[str]) -> str:
        return ", ".join(f"{count:,} {word}" for word, count in Counter(words).items())

    reasons = [outcome.search_reason for outcome in outcomes if outcome.search_reason]
    routine = [one.cpu_seconds for one in outcomes if one.status == "published" and not one.search_reason]
    usual = f"; {sum(routine) / len(routine):.2f} s for a cycle without a search" if routine else ""
    lines = [
        f"Cycles: {len(outcomes):,} ({tally([outcome.status for outcome in outcomes])})",
        f"Searches: {len(reasons)} ({tally(reasons)}); {sum(bool(one.promoted) for one in outcomes)} promoted",
        f"CPU time: {time.process_time():.1f} s{usual}",
    ]
    if not (points := sums["points"]):
        return "\n".join([*lines, "Accuracy: no forecast has an actual yet"])
    rows = [
        (name, sums[f"{prefix}absolute_error"] / points, sums[f"{prefix}scaled_error"] / points)
        for name, prefix in (("published", ""), ("seasonal naive", "naive_"))
    ]
    covered, bias = sums["covered"] / points, number(sums["scaled_bias"] / points)
    lines.append(f"Accuracy of {points:,.0f} forecasts: {covered:.0%} within the 80% interval, scaled bias {bias}")
    return "\n".join([*lines, "", table(("forecasts", "MAE", "MASE"), rows), ""])
