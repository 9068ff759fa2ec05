"""`siftcast init`."""

import os
import re
from pathlib import Path

from siftcast.cli.options import NO_FORECAST_OPTIONS, ForecastOptions
from siftcast.cli.terminal import note, say
from siftcast.core.errors import UsageError


def init(
    file: str, /, *, horizon: int | None = None, out: Path | None = None, options: ForecastOptions = NO_FORECAST_OPTIONS
) -> None:
    """Look at a file, check that it can be forecast, and write a commented job file for it.

    Parameters
    ----------
    file
        A CSV, Parquet, xlsx or JSON file, or a quoted pattern such as 'sales/*.csv'.
    horizon
        How many periods to forecast. The default suits the data's frequency.
    out
        The job file to write. The default is the data's name with .yaml, in the working folder.
    """
    from siftcast.api import prepare
    from siftcast.cli.scaffold import job_text, look_at, usual_horizon
    from siftcast.sources.settings import split_settings

    name = _name(str(out or file))
    out = out or Path(f"{name}.yaml")
    if out.exists():
        raise UsageError(f"{out} exists already, and is left alone; name another file with --out")
    given = options.settings()
    least = max([1, *(int(span) for span in given.get("over", ()) if span.isdecimal())])  # the horizon that totals need
    task, reading = split_settings(horizon=horizon or least, **given)
    look = look_at(file, task, reading)
    prepared = prepare(look.pull, look.task)
    panel = prepared.dataset.panel
    task = look.task.model_copy(update={"horizon": horizon or max(least, usual_horizon(panel, look.periods_ahead))})
    if options.events:
        given["events"] = _seen_from(out, options.events)
    try:
        out.write_text(job_text(name, _seen_from(out, file), task, reading, look, panel, given), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {out} ({error.strerror}); name another file with --out") from None
    for remark in (*look.pull.notes, *prepared.warnings):
        note(remark)
    say(f"Wrote {out}: {panel.size:,} series, a value each {panel.calendar.name}, horizon {task.horizon}.")
    say(f"Look it over, then: siftcast run {out}")


def _seen_from(job_file: Path, file: str) -> str:
    return file if Path(file).is_absolute() else Path(os.path.relpath(file, job_file.parent.resolve())).as_posix()


def _name(file: str) -> str:
    """A job name from a file's name or, for a pattern such as ``sales/*.csv``, its folder's."""
    for part in (Path(file).name.partition(".")[0], Path(file).parent.name):
        if name := re.sub(r"\W+", "-", part).strip("-"):
            return name[:100]
    return "job"
