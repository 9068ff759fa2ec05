"""Dask runs in a process of its own here, since importing Prefect fixes its settings for good."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest


def drive(folder):
    import pandas as pd
    import psutil
    from distributed import LocalCluster

    from siftcast.core.ensemble import fitted, forecast
    from siftcast.core.errors import PassingFault
    from siftcast.tasks import cluster
    from siftcast.tasks.step import Host
    from tests.store.helpers import Store, sales

    def die_once(function, item):
        """End the worker that gets the first piece of the fleet, with the work undone."""
        try:
            (folder / "killed").touch(exist_ok=False)
        except FileExistsError:
            return function(item)
        os.kill(os.getpid(), 9)

    class OnDask(Host):
        def __init__(self, mapper):
            super().__init__()
            self.mapper = mapper

        @contextmanager
        def workers(self):
            yield lambda function, items: self.mapper(
                partial(die_once, function) if len(items) > 5 else function, items
            )

    def forecasts(name, host=None):
        store = Store(f"sqlite:///{folder}/{name}.db", models=["linear", "smoothing", "boosted_trees"])
        store.run(sales(120, [f"shop{n}" for n in range(24)]), host=host)
        return store.sql("select * from siftcast_latest")

    fitted.TRAINING_CELLS, fitted.FEWEST_SAMPLED = 0, 20  # a fleet that is all in the sample is one partition
    whole = forecasts("whole")
    forecast.PARTITION_CELLS = 500
    local = forecasts("local")
    pd.testing.assert_frame_equal(local, whole, rtol=1e-5)  # a product of matrices rounds by their shape
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    outside = LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **private)
    with outside, cluster.dask_workers(outside.scheduler_address) as mapper:
        pd.testing.assert_frame_equal(forecasts("dask", OnDask(mapper)), local, check_exact=True)
        outside.scale(0)
        while outside.scheduler.workers:
            time.sleep(0.1)
        cluster.NO_WORKER_SECONDS = 0.1
        with pytest.raises(PassingFault, match="no workers"):
            mapper(abs, [-1])
    with cluster.dask_workers("local") as mapper:
        assert mapper(abs, [-1, -2]) == [1, 2]
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        print(json.dumps([c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]))


def test_forecasts_equal_the_local_ones_though_a_worker_is_killed_and_only_loopback_listens(tmp_path):
    pytest.importorskip("distributed")
    code = f"from tests.tasks.test_cluster import Path, drive; drive(Path({str(tmp_path)!r}))"
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect"), "DO_NOT_TRACK": "1", "OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=env,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "killed").exists()
    assert set(json.loads(done.stdout)) == {"127.0.0.1"}
