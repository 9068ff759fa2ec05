"""What reading costs: each kind of file beside pandas, or with --sql a first and a routine pull from SQLite.

python -m benchmarks.ingest
python -m benchmarks.ingest --sql SERIES DAYS
"""

import argparse
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measure import markdown, measure
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import Calendar
from siftcast.sources.pull import pull, pull_file

AS_OF = datetime(2026, 1, 1)


def time_files(folder: Path) -> str:
    from benchmarks.validation import TASK, least_cpu, made_up  # which brings Great Expectations

    frame = made_up(1000, 1000, "D")
    european: dict[str, Any] = {"sep": ";", "decimal": ","}
    dated: dict[str, Any] = {"parse_dates": ["time"]}
    # How each file is written, and how someone who knows its format reads it with pandas.
    kinds: dict[str, tuple[Callable[[Path], object], Callable[[Path], object]]] = {
        "plain.csv": (partial(frame.to_csv, index=False), partial(pd.read_csv, **dated)),
        "european.csv": (
            partial(frame.to_csv, index=False, date_format="%d.%m.%Y", **european),
            partial(pd.read_csv, date_format="%d.%m.%Y", **european, **dated),
        ),
        "rows.parquet": (frame.to_parquet, pd.read_parquet),
        "rows.jsonl": (
            partial(frame.to_json, orient="records", lines=True, date_format="iso"),
            partial(pd.read_json, lines=True, convert_dates=["time"]),
        ),
        "50,000 rows.xlsx": (
            partial(frame[:50_000].to_excel, index=False),
            partial(pd.read_excel, engine="openpyxl"),
        ),
    }
    rows = []
    for name, (write, read) in kinds.items():
        write(path := folder / name)
        rows.append((name, least_cpu(partial(pull_file, path, TASK)), least_cpu(partial(read, path))))
    return markdown(["a million rows", "siftcast, CPU s", "pandas, CPU s"], rows)


def pull_twice(path: str) -> None:
    """Runs in a process of its own, so that its peak memory is the pull's."""
    job = Job.model_validate(
        {"name": "sales", "horizon": 14, "source": {"database": f"sqlite:///{path}", "table": "sales"}}
    )
    cursor = None
    for _ in range(2):
        started = time.process_time()
        pulled = pull(job, cursor, AS_OF, Calendar(unit="day"))
        cursor = pulled.cursor
        print(len(pulled.frame), time.process_time() - started)


def time_sql(folder: Path, series: int, days: int) -> str:
    with closing(sqlite3.connect(folder / "sales.db")) as database, database:
        database.executescript(f"""
            create table sales (series text, time date, y real);
            with recursive n(i) as (select 0 union all select i + 1 from n limit {max(series, days)}),
                ids as materialized (select printf('sku%06d', i) as id from n limit {series}),
                times as materialized (select date('2025-12-31', (i + 1 - {days}) || ' days') day from n limit {days})
            insert into sales select id, day, abs(random() % 50) from ids cross join times;
            create index sales_time on sales (time);
        """)
    script = "import gc, sys, benchmarks.ingest as b; gc.set_threshold(1_000_000); b.pull_twice(sys.argv[1])"
    cost = measure([sys.executable, "-c", script, folder / "sales.db"])
    (first, first_cpu), (routine, routine_cpu) = (line.split() for line in cost.output.splitlines())
    row = (int(first), float(first_cpu), cost.gigabytes, int(routine), float(routine_cpu))
    return markdown(["first pull, rows", "CPU s", "peak GB", "routine pull, rows", "CPU s"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sql", nargs=2, type=int, metavar=("SERIES", "DAYS"))
    size = parser.parse_args().sql
    with tempfile.TemporaryDirectory() as folder:
        print(time_sql(Path(folder), *size) if size else time_files(Path(folder)))


if __name__ == "__main__":
    main()
