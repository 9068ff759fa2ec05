"""The engine's pieces of work, spread over Dask through prefect-dask.

They go as plain Dask tasks inside the step that needs them, so a worker needs siftcast and nothing else: no access to
Prefect, the source or the database.
"""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from siftcast.core.errors import PassingFault, UsageError
from siftcast.core.parallel import Mapper, cores

NO_WORKER_SECONDS = 60.0


@contextmanager
def dask_workers(setting: str) -> Iterator[Mapper]:
    """A mapper on a scheduler's workers, or on a ``local`` cluster that listens on loopback alone."""
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise UsageError("The job sets dask, which is not installed. Install siftcast[dask].") from None
    if setting == "local":
        private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
        size = {"n_workers": cores(), "threads_per_worker": 1, "memory_limit": 0}
        runner = DaskTaskRunner(cluster_kwargs=private | size | {"scheduler_kwargs": {"dashboard": False}})
    else:
        runner = DaskTaskRunner(address=setting, client_kwargs={"timeout": 10})
    with runner:
        yield partial(_map, runner)


def _map(runner: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Inputs travel inside the tasks. Scattered data would be lost with its worker; a task is simply run again."""
    from distributed import CancelledError, KilledWorker

    try:
        client = runner.client  # connects on first use, and so within a step that is retried
        shared = client.submit(bytes, cloudpickle.dumps(function), pure=False)
        futures = [client.submit(_apply, shared, cloudpickle.dumps(item), pure=False) for item in items]
        _wait(client, futures)
        return list(client.gather(futures))
    except (OSError, CancelledError, KilledWorker) as error:
        raise PassingFault(
            f"The Dask cluster failed ({type(error).__name__}). Check its scheduler and workers."
        ) from None


def _wait(client: Any, futures: list[Any]) -> None:
    """Dask itself would wait for ever on a cluster that has lost all its workers."""
    staffed = time.monotonic()
    for future in futures:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=min(5, NO_WORKER_SECONDS))
            if future.done() or client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > NO_WORKER_SECONDS:
                raise PassingFault("The Dask cluster has no workers. Start some, or remove dask from the job.")


def _apply(function: bytes, item: bytes) -> Any:
    with threadpool_limits(1):
        return pickle.loads(function)(pickle.loads(item))
