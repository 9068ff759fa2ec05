"""`siftcast explain`."""

import json as json_text
from typing import TYPE_CHECKING

from siftcast.cli.terminal import number, say, table
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    from siftcast.core.planning.explanation import Explanation


def explain(job: str, series: str, /, *, json: bool = False, database: str | None = None) -> None:
    """Split a series' newest forecast into parts that add up to it, and say what moved since the run before.

    Parameters
    ----------
    job
        The job's name.
    series
        The series' name. One from several id columns joins them with "/".
    json
        Print the parts as JSON.
    database
        The URL of another database than the live one, such as a replay's.
    """
    from siftcast.core.planning.comparison import records
    from siftcast.core.planning.explanation import lengthen_parts
    from siftcast.monitor.explanations import explain_series
    from siftcast.store import reports_series
    from siftcast.store.database import existing_database, reading
    from siftcast.store.jobs import find_job

    with existing_database(database) as engine, reading(engine) as connection:
        row = find_job(connection, job)
        if (one := reports_series.find_series(connection, row.job_id, series)) is None:
            alike = reports_series.worst_first(connection, row.job_id, 1, text=series)
            example = alike or reports_series.series_after(connection, row.job_id, 0, 1)
            cure = f"name one such as '{example[0].name}'" if example else "see `siftcast status`"
            raise UsageError(f"{job} has no series '{series}'; {cure}.")
        found = explain_series(connection, row, one)
    if not json:
        say(_in_words(found))
        return
    runs = {"job": job, "series": series, "run_id": found.run_id, "previous_run_id": found.previous_run_id}
    parts = {"parts": records(lengthen_parts(found.parts)), "changes": records(lengthen_parts(found.changes))}
    say(json_text.dumps(runs | parts | {"why": found.reasons}, indent=2))


def _in_words(found: Explanation) -> str:
    from siftcast.cli.output import time_texts

    parts, moves = found.parts, found.changes.sum()
    # Six digits of the largest forecast, so that rounding error does not show as a part.
    tiny = 1e-6 * float(abs(parts.to_numpy()).max())
    shown = parts.mask(parts.abs() < tiny, 0.0)
    # A job can keep dozens of calendar rules, and few of them fall in any one forecast.
    idle = [name for name in shown.columns[1:] if not shown[name].any()]
    shown = shown.drop(columns=idle)
    rows = zip(time_texts(parts.index.to_series()), parts.sum(axis=1), *(shown[name] for name in shown), strict=True)
    lines = [table(("time", "forecast", *shown.columns), [*rows, ("sum", float(parts.sum().sum()), *shown.sum())])]
    if idle:
        lines.append(f"No effect in these periods: {', '.join(idle)}.")
    if found.reasons:
        lines.append(f"Overridden for: {'; '.join(found.reasons)}.")
    if found.previous_run_id:
        largest = moves[moves.abs() > tiny].sort_values(key=abs, ascending=False)
        causes = ", ".join(f"{name} {'+' * (value > 0)}{number(value)}" for name, value in largest.items())
        change = (
            f"{'rose' if moves.sum() > 0 else 'fell'} by {number(abs(moves.sum()))}: {causes}"
            if causes
            else "is the same"
        )
        lines.append(f"Since run {found.previous_run_id}, the sum of the {len(found.changes)} shared periods {change}.")
    return "\n\n".join(lines)
