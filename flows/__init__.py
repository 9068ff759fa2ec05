"""The order of a cycle's steps. ``forecast_cycle`` is the Prefect flow; Prefect is imported when it is asked for."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from siftcast.flows.live import forecast_cycle

__all__ = ["forecast_cycle"]


def __getattr__(name: str) -> Any:
    if name != "forecast_cycle":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from siftcast.flows.settings import configure_for_import

    configure_for_import()
    from siftcast.flows.live import forecast_cycle

    return forecast_cycle


def __dir__() -> list[str]:
    return __all__
