"""Forecasts that run unattended, and choose their variables again when the world changes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from siftcast.api import forecast, totals
    from siftcast.api_backtest import backtest
    from siftcast.api_planning import explain, whatif
    from siftcast.api_reduce import reduce
    from siftcast.core.selection.selector import BackwardElimination

__all__ = ["BackwardElimination", "backtest", "explain", "forecast", "reduce", "totals", "whatif"]

# Loaded on first use: every command imports this package, and most need none of them.
_MODULES = {
    "BackwardElimination": "siftcast.core.selection.selector",
    "backtest": "siftcast.api_backtest",
    "explain": "siftcast.api_planning",
    "forecast": "siftcast.api",
    "reduce": "siftcast.api_reduce",
    "totals": "siftcast.api",
    "whatif": "siftcast.api_planning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'siftcast' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
