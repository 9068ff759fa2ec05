"""Steps as Prefect tasks: retries, logs, artifacts and events."""

import gc
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from prefect import State, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.tasks import exponential_backoff
from prefect.utilities.annotations import opaque
from pydantic import JsonValue

from siftcast.core.errors import PassingFault
from siftcast.core.parallel import Mapper, local_map
from siftcast.core.spec.job import Job
from siftcast.tasks.step import Host, Rows

RETRIES = 5
FIRST_DELAY_SECONDS = 2.0  # it doubles each time, so the retries span about a minute
LONGEST_RETRY_AFTER_SECONDS = 600

_log = logging.getLogger(__name__)


class PrefectHost(Host):
    def __init__(self, job: Job) -> None:
        super().__init__(_log.info)
        self._job = job

    def run[T](self, name: str, call: partial[T]) -> T:
        """The step's function is the task. Prefect links each input to the task that made it, and stores no value.

        Inputs are opaque, or Prefect would walk every series' name in them.
        """
        hosted = task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=RETRIES,
            retry_delay_seconds=exponential_backoff(FIRST_DELAY_SECONDS),
            retry_jitter_factor=0.5,
            retry_condition_fn=self._may_pass,
        )(call.func)
        return hosted(*map(opaque, call.args), **{key: opaque(value) for key, value in call.keywords.items()})

    def log(self, text: str) -> None:
        super().log(text)
        get_run_logger().info("%s", text)

    def show(self, title: str, summary: str, rows: Rows) -> None:
        key = re.sub("[^a-z0-9]+", "-", f"siftcast {self._job.name} {title}".lower())
        # The description is read as Markdown, and may quote a series' name.
        plain = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", summary)
        create_table_artifact(rows, key=key, description=f"**{title}.** {plain}")

    def announce(self, event: str, **details: JsonValue) -> None:
        resource = {"prefect.resource.id": f"siftcast.job.{self._job.name}", "prefect.resource.name": self._job.name}
        emit_event(f"siftcast.{event}", resource, payload=details)

    @contextmanager
    def workers(self) -> Iterator[Mapper]:
        gc.collect()  # Prefect leaves finished tasks' inputs, such as the pull, in reference cycles
        if not self._job.dask:
            yield local_map
            return
        from siftcast.tasks.cluster import dask_workers

        with dask_workers(self._job.dask) as mapper:
            yield mapper

    def _may_pass(self, task: Any, task_run: Any, state: State[Any]) -> bool:
        """Prefect's delays are fixed in advance, so a wait that the source asks for is served here, before them."""
        fault = state.data
        if not isinstance(fault, PassingFault) or (fault.retry_after or 0) > LONGEST_RETRY_AFTER_SECONDS:
            return False
        self.log(f"{fault} Trying again.")
        time.sleep(fault.retry_after or 0)
        return True
