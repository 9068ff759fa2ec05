"""How often the checks for changed units and frozen feeds fire on real data, untouched and with a fault planted."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import data_folder, markdown
from siftcast.api import prepare
from siftcast.core.data.history import periods_to_check
from siftcast.core.data.intake.feeds import frozen_series
from siftcast.core.data.intake.recent import Recent
from siftcast.core.data.intake.units import unit_changes
from siftcast.core.spec.job import Task
from siftcast.sources.pull import pull_file

TASK = Task.model_validate({"horizon": 1, "columns": {"id": "series", "time": "time", "target": "y"}})
CYCLES = 300
STUCK_FOR = 5


def cycles(path: Path) -> Iterator[Recent]:
    """The newest cycles of a job on this file, each bringing one period."""
    panel = prepare(pull_file(path, TASK), TASK).dataset.panel
    width = periods_to_check(panel.calendar) + 1
    for stop in range(max(width, panel.width - CYCLES), panel.width + 1):
        window = panel.y[:, stop - width : stop]
        stored = np.where(np.arange(width) < width - 1, window, np.nan)
        yield Recent(pd.Index(panel.ids), panel.calendar, panel.start + stop - width, stored, window)


def with_newest(recent: Recent, values: np.ndarray) -> Recent:
    pulled = recent.pulled.copy()
    pulled[:, -values.shape[1] :] = values
    return replace(recent, pulled=pulled)


def rates(path: Path) -> list[object]:
    judged = held = frozen = planted = 0
    caught = np.zeros(3)
    for number, recent in enumerate(cycles(path)):
        newest = recent.pulled[:, -1:]
        judged += int(np.isfinite(newest).sum())
        held += len(unit_changes(recent, {}))
        frozen += len(frozen_series(recent, {}))
        if number % 10 == 0:
            planted += int((np.abs(newest) > 0).sum())
            caught[:2] += [len(unit_changes(with_newest(recent, newest * factor), {})) for factor in (1e3, 1e-2)]
            caught[2] += len(frozen_series(with_newest(recent, np.tile(newest, STUCK_FOR + 1)), {}))
    return [judged, held, frozen, *(f"{share:.0%}" for share in caught / planted)]


def main() -> None:
    folder = data_folder()
    files = {path.parent.name: path for path in sorted(folder.glob("bench/*/*/data.csv.gz"))}
    files |= {path.stem: path for path in sorted(folder.glob("data/regimes/*.csv"))}
    headers = [
        "data",
        "values",
        "held",
        "called frozen",
        "x 1,000 caught",
        "/ 100 caught",
        f"{STUCK_FOR} repeats caught",
    ]
    print(markdown(headers, [[name, *rates(path)] for name, path in files.items()]))


if __name__ == "__main__":
    main()
