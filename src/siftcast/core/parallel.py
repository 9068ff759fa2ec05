"""How independent pieces of work are spread. Each piece runs on one thread, so results never depend on the spread."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


def cores() -> int:
    """The cores that this process may use; ``OMP_THREAD_LIMIT`` lowers it."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, int(os.environ.get("OMP_THREAD_LIMIT") or allowed))


def local_map(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Map on threads: NumPy and LightGBM release the interpreter lock, and the arrays need no copying."""
    with threadpool_limits(1), ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))
