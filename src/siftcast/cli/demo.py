"""`siftcast demo`"""

import textwrap
from datetime import datetime
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from siftcast.cli.terminal import number, say, table
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    from siftcast.store.database import Database
    from siftcast.store.runs import Outcome

_FOLDER = "siftcast-demo"


class _Story(NamedTuple):
    text: str
    first: datetime
    last: datetime
    explained: str | None = None  # the series whose calendar effects are shown


# Each replay stops short of its data's end, which leaves something new for `siftcast run`.
_STORIES = {
    "road_casualties": _Story(
        "Road casualties in Great Britain. Seat belts became compulsory on 31 January 1983; siftcast is not told.",
        datetime(1982, 7, 1),
        datetime(1984, 6, 1),
    ),
    "airline": _Story(
        "Airline passengers. Growth and seasons are no drift, so one search serves throughout.",
        datetime(1959, 6, 1),
        datetime(1960, 6, 1),
    ),
    "footfall": _Story(
        "Daily footfall in Auckland. The job names its region, and the search finds which days of the calendar matter.",
        datetime(2020, 2, 2),
        datetime(2020, 2, 2),
        explained="45 Queen Street",
    ),
}


def demo(*, files_only: bool = False) -> None:
    """Run real cycles on bundled data, through a regime change and a public holiday.

    Everything goes into a new folder, siftcast-demo (then siftcast-demo-2, and so on), with a database of its own.

    Parameters
    ----------
    files_only
        Write the data and the job files, and run nothing.
    """
    folder = _unpack()
    if files_only:
        say(f"Wrote the demo's job files, data and credits to {folder}/")
    else:
        _run(folder)


def _run(folder: Path) -> None:
    from siftcast.flows.replay import replay
    from siftcast.monitor.report import write_report
    from siftcast.sources.jobfile import load_job
    from siftcast.store.database import connect

    url = f"sqlite:///{folder}/siftcast.db"
    database = connect(url)
    for name, story in _STORIES.items():
        when = (
            f"One cycle, as of {story.first:%Y-%m-%d}"
            if story.first == story.last
            else f"Monthly cycles from {story.first:%Y-%m} to {story.last:%Y-%m}"
        )
        say(f"{story.text}\n{when}:\n")
        for outcome in replay(load_job(folder / f"{name}.yaml"), database, story.first, story.last):
            say(_account(database, name, outcome))
        result = _calendar_effects(database, name, story.explained) if story.explained else _accuracy(database, name)
        say(f"\n{result}\n")
        write_report(database, name, folder / f"{name}.html")
    database.dispose()

    job = next(iter(_STORIES))
    places = [
        ("the report, in a browser", (folder / f"{job}.html").resolve().as_uri()),
        ("every job's state", f"siftcast status --database {url}"),
        ("the dashboard", f"siftcast dashboard --database {url}"),
        ("the next cycle, under Prefect", f"SIFTCAST_DATABASE_URL={url} siftcast run {folder}/{job}.yaml"),
        ("job files, data and credits", f"{folder}/"),
    ]
    say(table(("Where to look", ""), places))


def _unpack() -> Path:
    """A folder that did not exist before, holding the demo's jobs and data."""
    choices = (_FOLDER if n == 1 else f"{_FOLDER}-{n}" for n in count(1))
    folder = next(path for path in map(Path, choices) if not path.exists())
    try:
        folder.mkdir()
        for file in (files("siftcast.cli") / "demo_files").iterdir():
            (folder / file.name).write_bytes(file.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write {folder.absolute()}: {error.strerror}. Run the demo elsewhere.") from None
    return folder


def _account(database: Database, name: str, outcome: Outcome) -> str:
    """One cycle, told from what it stored."""
    from siftcast.monitor.wording import names
    from siftcast.store import reports
    from siftcast.store.database import reading
    from siftcast.store.jobs import find_job

    lines = ["retrained and published" if outcome.status == "published" else f"{outcome.status}: {outcome.error}"]
    with reading(database) as connection:
        job_id = find_job(connection, name).job_id
        flagged = [signal.message for signal in reports.signals(connection, job_id, outcome.run_id) if signal.flagged]
        search = reports.searches(connection, job_id, 1)[0]
    if outcome.search_reason:
        lines = [f"SEARCH ({outcome.search_reason}): {search.model}", search.decision]
        if search.promoted:
            changes = {"added": search.added, "dropped": search.dropped}
            lines += [f"Variables {verb}: {names(listed, 5)}" for verb, listed in changes.items() if listed]
    if flagged:
        lines.insert(0, f"DRIFT. {flagged[0]}")
    wrapped = [part for line in lines for part in textwrap.wrap(line, 105)]
    return f"  {outcome.as_of:%Y-%m}  " + "\n           ".join(wrapped)


def _accuracy(database: Database, name: str) -> str:
    from siftcast.store.accuracy import live_accuracy

    sums = live_accuracy(database, name)
    ours, naive = (sums[key] / sums["points"] for key in ("scaled_error", "naive_scaled_error"))
    return f"  Scaled error (MASE) of what was published: {ours:.2f}. Seasonal naive's: {naive:.2f}."


def _calendar_effects(database: Database, name: str, series: str) -> str:
    """The days on which a kept calendar rule moves one series' forecast."""
    from siftcast.monitor.explanations import explain_series
    from siftcast.store.database import reading
    from siftcast.store.jobs import find_job
    from siftcast.store.reports_series import find_series

    with reading(database) as connection:
        job = find_job(connection, name)
        found = find_series(connection, job.job_id, series)
        assert found
        parts = explain_series(connection, job, found).parts
    # The job has no regressors, so any other part is a calendar rule's.
    rules = [part for part in parts.columns if part not in ("level", "trend") and not part.startswith("season_")]
    lines = [
        f"  Calendar effect {rule}: on {day:%A %d %B}, the forecast for {series} is {number(total)}"
        f" in place of {number(total - effect)}."
        for rule in rules
        for day, effect, total in zip(parts.index, parts[rule], parts.sum(axis=1), strict=True)
        if round(effect)
    ]
    return "\n".join(lines) or "  No calendar effect falls in the forecast."
