"""What totals add to a routine cycle, and what `explain` and `whatif` cost, on a made-up retail fleet.

    python -m benchmarks.planning [SERIES]

The fleet comes from bench/fleet.py in SIFTCAST_TEST_DATA. It gains 20 regions and a promotion flag.
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from benchmarks.fleet import LAST_DAY, ask, make
from benchmarks.measure import ONE_THREAD, SIFTCAST, Cost, markdown, measure

HORIZON, GROUPS, DAYS = 14, 20, 365
TOTALS = {"by": ["region"], "over": [7, "month"]}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = make(folder, int(sys.argv[1]) if sys.argv[1:] else 10_000, DAYS)
        with closing(sqlite3.connect(source)) as database, database:
            database.executescript(
                f"""alter table sales add region; alter table sales add promo;
                update sales set region = (rowid - 1) / {DAYS} % {GROUPS}, promo = rowid * 2654435761 / 128 % 10 = 0;
                update sales set y = round(1.5 * y) where promo"""
            )
        columns = {"id": "series", "time": "time", "target": "y", "static": "region", "known": "promo"}
        job = {"name": "fleet", "source": {"database": f"sqlite:///{source}", "table": "sales"}, "columns": columns}

        def siftcast(*arguments: str) -> Cost:
            return measure([SIFTCAST, *arguments], folder, ONE_THREAD | {"SIFTCAST_HOME": str(folder / "home")})

        def routine_cycle(days_before_the_end: int, **more: object) -> Cost:
            """The second of two cycles, since the first after any change to a job reads its whole source."""
            (folder / "job.yaml").write_text(json.dumps(job | {"horizon": HORIZON} | more))
            for days in (days_before_the_end + 1, days_before_the_end):
                cost = siftcast("run", "job.yaml", "--as-of", str(LAST_DAY - timedelta(days=days)))
            assert "search   none" in cost.output, "a cycle that searched is not a routine one"
            return cost

        series = ask(source, "select series from sales limit 1")["series"][0]
        (folder / "future.csv").write_text(f"series,time,promo\n{series},{LAST_DAY},1\n")
        costs = {
            "Routine cycle": routine_cycle(HORIZON + 2),
            "Routine cycle with totals": routine_cycle(HORIZON, totals=TOTALS),
            "`explain`": siftcast("explain", "fleet", series),
            "`whatif`": siftcast("whatif", "job.yaml", "--future", "future.csv", "--out", "out.csv"),
        }
    rows = [(name, cost.cpu, cost.cpu / costs["Routine cycle"].cpu, cost.gigabytes) for name, cost in costs.items()]
    print(markdown(("", "CPU s", "of a routine cycle", "peak GB"), rows))


if __name__ == "__main__":
    main()
