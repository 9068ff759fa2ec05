"""The drift loop, measured through real replays.

python -m benchmarks.drift changes [SEED...]   planted changes, judged by bench/drift.py in SIFTCAST_TEST_DATA
python -m benchmarks.drift steady [KIND...]    false alarms on made-up data that never changes
python -m benchmarks.drift modes [NAME...]     the three `search` settings through the collapse of travel in 2020
python -m benchmarks.drift scale               the cost of one check on large fleets
"""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.measure import SIFTCAST, data_folder, markdown, measure
from siftcast.core.data.panel import Panel
from siftcast.core.drift.policy import SearchHistory
from siftcast.core.drift.signals import Published, assess
from siftcast.core.spec.drift import Drift
from siftcast.core.time.calendar import Calendar

# kind: frequency, season, history, horizon
STEADY = {
    "monthly": ("MS", 12, 120, 12),
    "daily": ("D", 7, 730, 7),
    "hourly": ("h", 24, 1008, 24),
    "intermittent": ("D", 7, 730, 7),
    "heavy-tailed": ("D", 7, 730, 7),
}
STEADY_RUNS, STEADY_CYCLES = 4, 125
# name: job settings, first and last cycle, periods between cycles
REGIMES = {
    "cta": ({"horizon": 14, "columns": {"known": ["day_type"]}}, "2019-06-02", "2021-12-26", 7),
    "houston_air": ({"horizon": 12, "columns": {}}, "2018-01-01", "2021-09-01", 1),
}
COLUMNS = {"id": "series", "time": "time", "target": "y"}
Row = Sequence[object]


def replay(data: pd.DataFrame, settings: dict[str, Any], first: str, last: str, every: int) -> dict[str, Any]:
    """The runs, the scored forecasts and the cost of a replay in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        job = {"name": "job", "source": {"path": "data.csv"}, **settings}
        Path(folder, "job.yaml").write_text(json.dumps(job | {"columns": COLUMNS | job.get("columns", {})}))
        options = ["--from", first, "--to", last, "--every", str(every), "--database", "sqlite:///replay.db"]
        cost = measure([SIFTCAST, "replay", "job.yaml", *options], Path(folder))
        with closing(sqlite3.connect(Path(folder, "replay.db"))) as database:
            views = {view: pd.read_sql(f"select * from siftcast_{view}", database) for view in ("runs", "accuracy")}
    return views | {"cost": cost}


def changes(*seeds: str) -> Iterator[Row]:
    yield "scenario", "holds", "day of each drift search, by seed"
    results = defaultdict(list)
    for seed in seeds or "01234":
        command = [sys.executable, data_folder() / "bench/drift.py", "--seed", seed, "--", SIFTCAST]
        report = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
        print(report, file=sys.stderr, flush=True)
        for outcome, name, days in re.findall(r"^(holds|SHORT) +(\w+) .*?\[(.*?)\]", report, re.MULTILINE):
            results[name].append((outcome == "holds", days or "none"))
    for name, runs in results.items():
        yield name, f"{sum(holds for holds, _ in runs)} of {len(runs)}", "; ".join(days for _, days in runs)


def steady_values(kind: str, season: int, length: int, rng: np.random.Generator) -> np.ndarray:
    t = np.arange(length)
    if kind == "intermittent":
        return (rng.random(length) < rng.uniform(0.1, 0.3)) * rng.geometric(0.25, length)
    shocks = rng.standard_t(3, length) if kind == "heavy-tailed" else rng.normal(size=length)
    noise = lfilter([1], [1, -0.7 if kind == "hourly" else -0.4], 3 * shocks)
    return 200 + 0.01 * t + rng.normal(0, 10, season)[t % season] + noise


def steady(*kinds: str) -> Iterator[Row]:
    yield "data", "cycles", "searches started by drift", "CPU s a cycle without a search"
    for kind in kinds or STEADY:
        frequency, season, history, horizon = STEADY[kind]
        times = pd.date_range("1990-01-01", periods=history + STEADY_CYCLES, freq=frequency)
        reasons, seconds = [], []
        for seed in range(STEADY_RUNS):
            y = steady_values(kind, season, len(times), np.random.default_rng([seed, *kind.encode()]))
            data = pd.DataFrame({"series": "a", "time": times, "y": y})
            result = replay(data, {"horizon": horizon}, str(times[history - 1]), str(times[-1]), 1)
            runs = result["runs"]
            seconds += map(float, re.findall(r"([\d.]+) s for a cycle", result["cost"].output))
            reasons += runs.query("status == 'published' and search_reason != 'first_run'")["search_reason"].tolist()
        yield kind, len(reasons), reasons.count("drift"), np.mean(seconds)


def modes(*names: str) -> Iterator[Row]:
    yield "data", "search", "MAE", "searches", "CPU s", "searches started by drift"
    for name in names or REGIMES:
        settings, *span = REGIMES[name]
        data = pd.read_csv(data_folder() / f"data/regimes/{name}.csv")
        for mode in ("on_drift", "never", "always"):
            result = replay(data, settings | {"search": mode}, *span)
            runs, scored = result["runs"], result["accuracy"]
            error = (scored["actual"] - scored["q50"]).abs().mean()
            flags = ", ".join(runs.loc[runs["search_reason"] == "drift", "as_of"].str[:10])
            yield name, mode, error, runs["search_reason"].count(), result["cost"].cpu, flags


def scale() -> Iterator[Row]:
    yield "series", "CPU s a check", "stored state, MB"
    days, rng = 200, np.random.default_rng(0)
    for size in (1, 10_000, 100_000):
        y = rng.standard_normal((size, days + 1), np.float32)
        ids, memory = tuple(map(str, range(size))), None
        for first, stop in ((days - 100, days), (days, days + 1)):  # fill the memory, then time one more day
            panel = Panel(ids, Calendar(unit="day"), 0, y[:, :stop], np.full(size, stop - 1), 7)
            series, periods = (a.ravel() for a in np.meshgrid(np.arange(size), np.arange(first, stop)))
            quantiles = (np.full(len(series), q, np.float32) for q in (-1.28, 0, 1.28))
            published = Published(series, periods, np.ones_like(series), *quantiles)
            started = time.process_time()
            _, memory = assess(panel, published, memory, SearchHistory(), Drift())
        yield size, time.process_time() - started, len(memory) / 1e6


def main() -> None:
    parts = {part.__name__: part for part in (changes, steady, modes, scale)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    headers, *rows = parts[sys.argv[1]](*sys.argv[2:])
    print(markdown(headers, rows))


if __name__ == "__main__":
    main()
