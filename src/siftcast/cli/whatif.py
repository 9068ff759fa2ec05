"""`siftcast whatif`."""

import sys
from itertools import product
from pathlib import Path

from siftcast.cli.terminal import note, number, say


def whatif(job_file: Path, /, *, future: str, out: Path | None = None, database: str | None = None) -> None:
    """Forecast on a job's published recipe under other future values, beside the baseline. Nothing is stored.

    Parameters
    ----------
    job_file
        The job file.
    future
        A file with the time, any of the id columns, and the known-ahead columns to change.
    out
        A .csv, .xlsx or .parquet file for the forecasts. Without it they go to standard output.
    database
        The URL of another database than the live one, such as a replay's.
    """
    from siftcast.api_planning import run_whatif
    from siftcast.cli import output
    from siftcast.cli.forecast import preview
    from siftcast.core.spec.source import Source
    from siftcast.sources.jobfile import load_job
    from siftcast.sources.pull import read_whole

    job = load_job(job_file)
    sources = [future, *(value.path for _, value in job if isinstance(value, Source))]
    for destination, source in product(filter(None, [out]), sources):
        output.check_destination(destination, source)
    table, notes = run_whatif(job, read_whole(Source(path=future)), database)

    moved = table[table["series"].isin(table["series"][table["forecast"] != table["baseline"]])]
    if out:
        output.write_table(table, out)
    elif sys.stdout.isatty():
        say(preview(moved[["series", "time", "baseline", "forecast", "q10", "q90"]]))
    else:
        output.print_csv(table)
    if len(moved):
        before, after = moved["baseline"].sum(), moved["forecast"].sum()
        share = f" ({after / before - 1:+.1%})" if before > 0 else ""
        notes.append(
            f"{moved['series'].nunique():,} series moved, in sum from {number(before)} to {number(after)}{share}."
        )
    note("\n".join(notes))
