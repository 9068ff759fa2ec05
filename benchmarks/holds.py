"""What the checks hold back from real data, as a first pull of every test window of the accuracy tasks."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.measure import data_folder, markdown
from siftcast.api import prepare
from siftcast.core.errors import DataRejected
from siftcast.core.spec.job import Task
from siftcast.sources.pull import pull_frame

AS_OF = pd.Timestamp("2100-01-01")  # some tasks have made-up dates


def windows(folder: Path) -> Iterator[tuple[pd.DataFrame, Task]]:
    """Each window's history, followed by the future values of any known-ahead columns."""
    settings = json.loads((folder / "task.json").read_text())
    horizon, known = settings["horizon"], settings["known"]
    task = Task(horizon=horizon, columns={"id": "series", "time": "time", "target": "y", "known": known})
    data = pd.read_csv(folder / "data.csv.gz", dtype={"series": str}, parse_dates=["time"], date_format="ISO8601")
    from_end = data.groupby("series").cumcount(ascending=False)
    for window in range(settings["windows"]):
        end = window * settings["stride"]
        rows = data.assign(y=data["y"].mask(from_end < end + horizon))
        yield rows[from_end >= end + (0 if known else horizon)], task


def holds(folder: Path) -> list[int]:
    """Windows, windows with a hold, and series that a hold leaves without a forecast."""
    count = held = lost = 0
    for rows, task in windows(folder):
        count += 1
        try:
            prepared = prepare(pull_frame(rows, task), task, AS_OF)
        except DataRejected as rejection:
            print(f"{folder.name}: {rejection}")
            held, lost = held + 1, lost + rows["series"].nunique()
            continue
        found = [
            one
            for one in prepared.validation.findings
            if not one.passed and one.check.startswith(("unit_change", "frozen("))
        ]
        for finding in found:
            print(f"{folder.name}: {finding.message}")
        held += bool(found)
        lost += int((prepared.dataset.states["state"] == "failed").sum())
    return [count, held, lost]


def main() -> None:
    rows = [[task.parent.name, *holds(task.parent)] for task in sorted(data_folder().glob("bench/*/*/task.json"))]
    totals = ["all", *(sum(column) for column in list(zip(*rows, strict=True))[1:])]
    print(markdown(["task", "windows", "with a hold", "forecasts lost"], [*(row for row in rows if row[2]), totals]))


if __name__ == "__main__":
    main()
