"""The cost of hourly fleets whose series differ in length, or come and go.

python -m benchmarks.ragged memory   an even, a ragged and a mostly dead fleet of as many rows, whole process
python -m benchmarks.ragged ageing   three years in which each series lasts a week; cycles without Prefect
"""

import argparse
import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import ONE_THREAD, SIFTCAST, markdown, measure

START, WEEK, HORIZON = pd.Timestamp("2015-01-05"), 168, 24
TEN_YEARS = 87_600
AGES = (90, 180, 360, 720, 1095)  # days


def rows_of(series: np.ndarray, hours: np.ndarray) -> pd.DataFrame:
    """A daily cycle with noise, at a level of each series' own."""
    noise = np.random.default_rng(int(hours[0])).normal(0, 0.05, len(hours))
    y = (20 + series % 50) * (1 + 0.3 * np.sin(2 * np.pi * hours / 24) + noise)
    times = (START + pd.to_timedelta(np.arange(hours.max() + 1), "h")).strftime("%Y-%m-%d %H:%M")
    return pd.DataFrame({"series": "s" + pd.Index(series).astype("str"), "time": times[hours], "y": y.round(2)})


def lives(firsts: np.ndarray, lengths: np.ndarray) -> pd.DataFrame:
    series = np.repeat(np.arange(len(lengths)), lengths)
    return rows_of(series, np.arange(len(series)) - (lengths.cumsum() - lengths - firsts)[series])


def churn(live: int, first: int, stop: int) -> pd.DataFrame:
    """The hours from ``first`` up to ``stop``. Each place goes to a new id after a week, at an hour of its own."""
    hours, places = np.divmod(np.arange(first * live, stop * live), live)
    return rows_of((hours + places * WEEK // live) // WEEK * live + places, hours)


def memory(folder: Path, series: int, commands: list[str]) -> str:
    ragged = np.r_[TEN_YEARS, np.full(series, 200)]
    even = np.full(series + 1, ragged.sum() // (series + 1))
    fleets = {
        "Even": lambda: lives(TEN_YEARS - even, even),
        "Ragged": lambda: lives(TEN_YEARS - ragged, ragged),
        "Mostly dead": lambda: churn(50, 0, int(ragged.sum()) // 50),
    }
    table = []
    for name, make in fleets.items():
        (home := folder / name).mkdir()
        rows = make()
        rows.to_csv(home / "rows.csv", index=False)
        (home / "job.yaml").write_text(json.dumps({"name": "fleet", "source": "rows.csv", "horizon": HORIZON}))
        lines = {
            "forecast": ["forecast", "rows.csv", "--horizon", str(HORIZON), "--out", "forecasts.csv"],
            "run": ["run", "job.yaml", "--as-of", rows["time"].max()],
        }
        for command in commands:
            cost = measure([SIFTCAST, *lines[command]], home, ONE_THREAD | {"SIFTCAST_HOME": str(home)})
            table.append((name, len(rows), rows["series"].nunique(), command, cost.cpu, cost.gigabytes))
            print(*table[-1], file=sys.stderr)
    return markdown(("fleet", "rows", "series", "command", "CPU s", "peak GB"), table)


def ageing(folder: Path, live: int) -> str:
    from siftcast.core.spec.job import Job
    from siftcast.flows.cycle import run_cycle
    from siftcast.store.database import open_database

    source = {"database": f"sqlite:///{folder}/source.db", "table": "rows", "overlap": 7}
    job = Job.model_validate({"name": "fleet", "source": source, "horizon": HORIZON})
    database, table, reached = open_database(f"sqlite:///{folder}/store.db"), [], 0

    def cycle(day: int) -> tuple[float, str]:
        nonlocal reached
        with closing(sqlite3.connect(folder / "source.db")) as connection, connection:
            churn(live, reached * 24, day * 24).to_sql("rows", connection, if_exists="append", index=False)
            connection.execute("create index if not exists rows_time on rows (time)")
        reached, started = day, time.process_time()
        outcome = run_cycle(job, database, START + pd.Timedelta(days=day))
        assert outcome.status == "published", outcome.error
        return time.process_time() - started, outcome.search_reason or "none"

    for day in AGES:
        cycle(day - 1)  # catches up, and searches if it is time to
        seconds, search = cycle(day)
        with closing(sqlite3.connect(folder / "store.db")) as store:
            ((series,),) = store.execute("select count(*) from siftcast_series_key")
            ((packed,),) = store.execute("select sum(length(data) + length(series)) from siftcast_block")
        table.append((day, series, packed / 1e6, seconds, search))
        print(*table[-1], file=sys.stderr)
    return markdown(("day", "series so far", "packed history, MB", "one new day, CPU s", "search"), table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["memory", "ageing"])
    parser.add_argument("--series", type=int, help="2,000 short ones for memory, and 100 live ones for ageing")
    parser.add_argument("--commands", nargs="+", choices=["forecast", "run"], default=["forecast", "run"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.part == "memory":
            print(memory(Path(name), arguments.series or 2000, arguments.commands))
        else:
            print(ageing(Path(name), arguments.series or 100))


if __name__ == "__main__":
    main()
