"""`siftcast export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from siftcast.cli.terminal import note
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd


def export(
    job: str,
    what: Literal["forecasts", "totals", "features", "observations"],
    /,
    *,
    out: Path | None = None,
    wide: bool = False,
    value: str | None = None,
    database: str | None = None,
) -> None:
    """Write a job's latest forecasts or totals, its candidate variables or its observations to a file.

    Parameters
    ----------
    job
        The job's name.
    what
        What to write.
    out
        A .csv, .xlsx or .parquet file. Without it, CSV goes to standard output.
    wide
        Write a column for each period.
    value
        What the periods' columns hold, such as q90, if not the forecast.
    database
        The URL of another database than the live one, such as a replay's.
    """
    from siftcast.cli import output
    from siftcast.store import exports
    from siftcast.store.database import existing_database

    if wide and what == "features":
        raise UsageError("features have no periods; leave out --wide")
    if value and not wide:
        raise UsageError("--value chooses what the columns of --wide hold; add --wide, or leave it out")
    if out:
        output.check_destination(out)
    with existing_database(database) as engine:
        frame = exports.export(engine, job, what)
    if wide:
        frame = _by_period(frame, value or ("value" if what == "observations" else "forecast"))
    if out:
        output.write_table(frame, out)
        note(f"Wrote {len(frame):,} rows to {out}.")
    else:
        output.print_csv(frame)


def _by_period(frame: pd.DataFrame, value: str) -> pd.DataFrame:
    """A row for each series or kind of total, and a column for each time. A total stands under its first time."""
    from siftcast.cli.output import time_texts

    numbers = [name for name in frame.columns if frame[name].dtype.kind == "f"]
    if value not in numbers:
        raise UsageError(f"there is no column '{value}' to spread over the periods; name one of {', '.join(numbers)}")
    names = [name for name in frame if frame[name].dtype.kind == "O"]
    rows = frame.groupby(names, sort=False, dropna=False, observed=True).ngroup()
    wide = frame.assign(_row=rows).pivot(
        index="_row", columns="time" if "series" in names[:1] else "first_time", values=value
    )
    wide.columns = list(time_texts(wide.columns.to_series()))
    return frame.loc[~rows.duplicated(), names].reset_index(drop=True).join(wide)
