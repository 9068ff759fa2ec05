"""Reading and validating a million CSV rows, beside ``pandas.read_csv`` and a bare Great Expectations suite."""

import gc
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from benchmarks.measure import markdown
from siftcast.core.data.intake.findings import Context
from siftcast.core.spec.job import Task
from siftcast.quality.validate import validate
from siftcast.sources.pull import pull_file

TASK = Task.model_validate({"horizon": 14, "columns": {"id": "series", "time": "time", "target": "y"}})
REPEATS = 3


def made_up(series: int, periods: int, frequency: str) -> pd.DataFrame:
    times = pd.date_range(end="2025-12-31", periods=periods, freq=frequency)
    values = np.random.default_rng(0).gamma(20, 5, series * periods).round(2)
    ids = np.repeat([f"sku{i:05}" for i in range(series)], periods)
    return pd.DataFrame({"series": ids, "time": np.tile(times, series), "y": values})


def bare(path: Path) -> None:
    """Six expectations, with their failing rows."""
    frame = pd.read_csv(path, parse_dates=["time"])
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    rows = context.data_sources.add_pandas("file").add_dataframe_asset("rows")
    expectations = [
        gx.expectations.ExpectTableColumnsToMatchSet(column_set=["series", "time", "y"]),
        gx.expectations.ExpectTableRowCountToBeBetween(min_value=1),
        gx.expectations.ExpectColumnValuesToBeOfType(column="y", type_="float64"),
        gx.expectations.ExpectColumnValuesToNotBeNull(column="time"),
        gx.expectations.ExpectColumnValuesToBeBetween(column="y", min_value=0),
        gx.expectations.ExpectCompoundColumnsToBeUnique(column_list=["series", "time"]),
    ]
    batch = rows.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    assert batch.validate(gx.ExpectationSuite("bare", expectations), result_format="COMPLETE").success


def ours(path: Path) -> None:
    assert len(validate(pull_file(path, TASK), TASK, Context(), datetime(2026, 1, 1)).accepted) == 1_000_000


def least_cpu(work: Callable[[], None]) -> float:
    seconds = []
    for _ in range(REPEATS):
        gc.collect()
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return min(seconds)


def main() -> None:
    files = {
        "1,000 daily series, in order": lambda: made_up(1000, 1000, "D"),
        "the same, shuffled": lambda: made_up(1000, 1000, "D").sample(frac=1, random_state=0),
        "one series of minutes": lambda: made_up(1, 1_000_000, "min"),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for name, make in files.items():
            make().to_csv(path, index=False)
            theirs, own = least_cpu(partial(bare, path)), least_cpu(partial(ours, path))
            rows.append((name, theirs, own, own / theirs))
    print(markdown(["a million rows", "read_csv and the bare suite, CPU s", "siftcast, CPU s", "ratio"], rows))


if __name__ == "__main__":
    main()
