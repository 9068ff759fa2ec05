"""Break `siftcast run` at random moments, and check what a reader sees and what the next run does. Linux only.

Runs are forked from a process that has done the imports, and report to one Prefect server, so a fault costs seconds.
Most of a run writes nothing. So four faults in five follow a statement drawn from those of its write transactions,
and the fifth comes at a moment drawn from the whole run. A fault that comes too late is not counted.
"""

import argparse
import multiprocessing
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import forkserver
from pathlib import Path
from threading import Event
from unittest.mock import patch

import psutil
from sqlalchemy import Engine, event

from benchmarks.measure import ONE_THREAD, markdown
from siftcast.cli.app import call
from siftcast.core.errors import SiftcastError
from siftcast.flows.settings import configure_prefect
from siftcast.store.database import reading
from tests.postgres import running_postgres
from tests.processes import PATIENCE_SECONDS, environment, running_prefect
from tests.service.shop import Shop

SET_SIZE = 2 * 3  # series by horizon
DAYS_A_DATABASE = 5  # then a new one, so that migrations and first searches are struck too

_FORKS = multiprocessing.get_context("forkserver")
_WRITE = None  # what a run sends before each statement of a write transaction; all else that it sends is its output


@dataclass
class Tally:
    fault: str
    database: str
    faults: int = 0
    unfinished: int = 0  # the fault left the run's record open, or failed
    reads: int = 0
    breaches: list[str] = field(default_factory=list)


class Run:
    """One `siftcast run`, under way."""

    def __init__(self, shop: Shop) -> None:
        self._pipe, theirs = _FORKS.Pipe(duplex=False)
        self.process = _FORKS.Process(target=_run, args=(shop.folder, shop.url, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.started, self.writes, self.output = time.monotonic(), 0, ""

    def follow(self, writes: int = sys.maxsize) -> None:
        """Return when it has begun so many writes, or has ended."""
        with suppress(EOFError):
            while self.writes < writes:
                if not self._pipe.poll(PATIENCE_SECONDS):
                    raise TimeoutError(f"A run hangs:\n{self.output}")
                message = self._pipe.recv()
                self.writes += message is _WRITE
                self.output += message or ""

    def end(self) -> Run:
        self.follow()
        self.process.join()
        self.seconds, self.status = time.monotonic() - self.started, self.process.exitcode
        return self


def start_forks(prefect_url: str, home: Path) -> None:
    """Prefect reads its settings when it is imported, so the process that is forked must start with them."""
    ours = ["benchmarks.faults", "siftcast.flows.embedded", "siftcast.flows.live", "siftcast.quality.suite"]
    _FORKS.set_forkserver_preload([*ours, "siftcast.store.migrate", "prefect.flow_engine", "psycopg"])
    settings = {"PREFECT_API_URL": prefect_url, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
    with patch.dict(os.environ, environment(SIFTCAST_HOME=str(home), **settings, **ONE_THREAD), clear=True):
        configure_prefect()
        forkserver.ensure_running()


def _run(folder: Path, url: str, pipe) -> None:
    class Output:  # not a file, which a limit on file sizes would silence
        write = staticmethod(pipe.send)
        flush = isatty = staticmethod(bool)

    @event.listens_for(Engine, "before_cursor_execute")
    def announce(connection, *_) -> None:
        if connection.get_execution_options().get("writes"):
            pipe.send(_WRITE)

    os.chdir(folder)
    os.environ["SIFTCAST_DATABASE_URL"] = url
    sys.stdout = sys.stderr = Output()
    sys.exit(call(["run", "job.yaml"]))


def fill_disk(pid: int) -> None:
    """From now on, every write of the process to a file fails."""
    with suppress(ProcessLookupError):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0))


def fill_postgres_disk(postgres) -> None:
    """PostgreSQL gives up when it cannot write its log. It is started again with space."""
    server = psutil.Process(postgres.process.pid)
    # As their owner, since root in a container may not set another user's limits.
    owner = {"user": server.uids().real, "group": server.gids().real}
    for process in (server, *server.children()):  # a child may end meanwhile
        command = ["prlimit", "--fsize=0", f"--pid={process.pid}"]
        subprocess.run(command, capture_output=True, check=process is server, **owner)
    with suppress(subprocess.TimeoutExpired):
        postgres.process.wait(3)
    postgres.restart()


def watch(shop: Shop, stop: Event, tally: Tally) -> None:
    """Read as a user's program would. Every published run has its whole set, once, and no other run has any."""
    query = """
        select status,
               (select count(*) from siftcast_forecasts f where f.run_id = r.run_id) as forecasts,
               (select count(*) from siftcast_features f where f.run_id = r.run_id) as features,
               (select count(*) from siftcast_latest) as latest
        from siftcast_runs r"""
    while not stop.wait(0.05):
        # Until the first migration there are no views, and PostgreSQL may be away.
        with suppress(SiftcastError), reading(shop.database) as connection:
            runs = connection.exec_driver_sql(query).all()
            tally.reads += 1
            latest = SET_SIZE * any(run.status == "published" for run in runs)
            for run in runs:
                published = run.status == "published"
                if (run.forecasts, run.features > 0, run.latest) != (SET_SIZE * published, published, latest):
                    tally.breaches.append(f"A reader saw a partial or doubled set: {run}")


def stored(shop: Shop) -> list[tuple]:
    rows = shop.sql("select * from siftcast_observations")
    return sorted(zip(rows["time"], rows["series"], rows["value"], strict=True))


def aftermath(shop: Shop, struck: Run, kept: list[tuple], recovery: Run, days: int) -> list[str]:
    source, statuses = sorted(shop.rows.itertuples(index=False, name=None)), shop.statuses()
    promises = {
        "the struck run ends cleanly": "Traceback" not in struck.output,
        "earlier observations outlive the fault": days == 1 or kept[: len(source) - 2] == source[:-2],
        "the next run succeeds": recovery.status == 0,
        "the next run does not wait": "Waiting" not in recovery.output,
        "every observation is stored, once": stored(shop) == source,
        "the newest forecasts use the newest rows": shop.is_forecast_from_its_last_day(),
        "each day is published once": statuses.count("published") == days,
        "no run is left running": "running" not in statuses,
    }
    return [f"Broken: {words}\n{struck.output}\n{recovery.output}" for words, held in promises.items() if not held]


def campaign(prefect_url: str, postgres, folder: Path, kills: int, others: int, seed: int = 0) -> list[Tally]:
    """So many kills on each database, and so many of each other fault."""
    chance = random.Random(seed)
    start_forks(prefect_url, folder)

    def new_shop(database: str) -> Shop:
        return Shop(Path(tempfile.mkdtemp(dir=folder)), postgres.url() if database == "PostgreSQL" else None)

    def yardsticks(database: str) -> tuple[Run, Run]:
        """How long a first and a later run take, and how much they write."""
        shop = new_shop(database)
        first = Run(shop).end()
        shop.grow()
        later = Run(shop).end()
        if first.status or later.status:
            raise RuntimeError(f"A run fails with no fault:\n{first.output}\n{later.output}")
        return first, later

    def trial(shop: Shop, tally: Tally, day: int, strike: Callable[[Run], None]) -> None:
        usual, struck = usual_runs[tally.database][day > 1], Run(shop)
        if chance.random() < 0.8:
            struck.follow(chance.randint(1, usual.writes))
            time.sleep(chance.uniform(0, 0.003))
        else:
            time.sleep(chance.uniform(0, usual.seconds))
        strike(struck)
        tally.faults += bool(struck.end().status or "Trying again" in struck.output)
        kept = stored(shop) if day > 1 else []
        recovery = Run(shop).end()
        tally.breaches += aftermath(shop, struck, kept, recovery, day)

    def series(fault: str, database: str, count: int, strike: Callable[[Run], None]) -> Tally:
        tally = Tally(fault, database)
        while tally.faults < count:
            shop, stop = new_shop(database), Event()
            with ThreadPoolExecutor(1) as pool:
                reader = pool.submit(watch, shop, stop, tally)
                try:
                    for day in range(1, DAYS_A_DATABASE + 1):
                        if tally.faults < count:
                            trial(shop, tally, day, strike)
                            shop.grow()
                finally:
                    stop.set()
                reader.result()
            tally.unfinished += shop.statuses().count("failed")
            shop.database.dispose()
        return tally

    usual_runs = {database: yardsticks(database) for database in ("SQLite", "PostgreSQL")}
    return [
        series("SIGKILL", "SQLite", kills, lambda run: run.process.kill()),
        series("SIGKILL", "PostgreSQL", kills, lambda run: run.process.kill()),
        series("server crash and restart", "PostgreSQL", others, lambda run: postgres.restart()),
        series("no space", "SQLite", others, lambda run: fill_disk(run.process.pid)),
        series("no space", "PostgreSQL", others, lambda run: fill_postgres_disk(postgres)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="half on each database")
    parser.add_argument("--others", type=int, default=10, help="how many of each other fault")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, running_prefect(Path(name)) as prefect, running_postgres() as postgres:
        tallies = campaign(prefect.url, postgres, Path(name), options.kills // 2, options.others, options.seed)
    headers = ("fault", "database", "faults", "runs marked failed", "reads meanwhile", "broken promises")
    print(markdown(headers, [(t.fault, t.database, t.faults, t.unfinished, t.reads, len(t.breaches)) for t in tallies]))
    sys.exit("\n\n".join(breach for tally in tallies for breach in tally.breaches) or 0)


if __name__ == "__main__":
    main()
