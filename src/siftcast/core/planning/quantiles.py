"""The names of quantiles' columns."""

from collections.abc import Sequence

from siftcast.core.data.distribution import QUANTILE_LEVELS


def quantile_columns(extra: Sequence[float]) -> dict[str, float]:
    """The usual seven and then the extra ones, by their names: ``q02``, ``q98`` or ``q99_5``."""
    return {_name(level): level for level in (*QUANTILE_LEVELS, *extra)}


def extra_columns(extra: Sequence[float]) -> dict[str, float]:
    """Those that are not among the usual seven."""
    return {_name(level): level for level in extra if level not in QUANTILE_LEVELS}


def _name(level: float) -> str:
    return "q" + f"{100 * level:09.6f}".rstrip("0").rstrip(".").replace(".", "_")
