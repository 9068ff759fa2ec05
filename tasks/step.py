"""What makes a function a step: a name, and a host that runs it and hears its reports.

Under `run` and `serve` the host is Prefect (see orchestrated.py). A replay runs the same steps on this plain host,
without importing Prefect at all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Concatenate

from pydantic import JsonValue

from siftcast.core.parallel import Mapper, local_map

Rows = list[dict[str, JsonValue]]


class Host:
    """Runs steps directly, and keeps nothing but the store's own records."""

    def __init__(self, progress: Callable[[str], None] | None = None) -> None:
        self._progress = progress

    def run[T](self, name: str, call: partial[T]) -> T:
        """Run a step's function on its arguments."""
        return call()

    def log(self, text: str) -> None:
        if self._progress:
            self._progress(text)

    def show(self, title: str, summary: str, rows: Rows) -> None:
        """Present a table to whoever watches the run."""

    def announce(self, event: str, **details: JsonValue) -> None:
        """Tell automations of something that happened."""

    @contextmanager
    def workers(self) -> Iterator[Mapper]:
        """Where the engine's independent pieces of work run."""
        yield local_map


def step[**P, T](name: str) -> Callable[[Callable[Concatenate[Host, P], T]], Callable[Concatenate[Host, P], T]]:
    def decorate(function: Callable[Concatenate[Host, P], T]) -> Callable[Concatenate[Host, P], T]:
        @wraps(function)
        def hosted(host: Host, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return host.run(name, partial(function, host, *args, **kwargs))

        return hosted

    return decorate
