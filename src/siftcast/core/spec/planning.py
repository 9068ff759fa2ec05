"""The settings for what is published beside the forecasts: extra quantiles and totals."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator

from siftcast.core.spec.base import Settings, as_list
from siftcast.core.spec.source import Names

MAX_QUANTILES = 100
SMALLEST_TAIL = 0.0001

CalendarSpan = Literal["day", "week", "month", "quarter", "year"]


def _check_quantiles(levels: tuple[float, ...]) -> tuple[float, ...]:
    if not all(SMALLEST_TAIL <= level <= 1 - SMALLEST_TAIL for level in levels):
        raise ValueError(f"write each as a share from {SMALLEST_TAIL} to {1 - SMALLEST_TAIL}, such as 0.98 for 98%")
    if len(levels) > MAX_QUANTILES:
        raise ValueError(f"give {MAX_QUANTILES} at most")
    return tuple(sorted({round(level, 8) for level in levels}))


def _read_spans(items: Any) -> list[int | str]:
    spans = [str(item).strip().lower() for item in as_list(items)]
    for span in spans:
        if span not in get_args(CalendarSpan) and not (span.isdecimal() and int(span)):
            raise ValueError(f"'{span}' is neither a number of steps nor one of {', '.join(get_args(CalendarSpan))}")
    return list(dict.fromkeys(int(span) if span.isdecimal() else span for span in spans))


Quantiles = Annotated[tuple[float, ...], BeforeValidator(as_list), AfterValidator(_check_quantiles)]


class Totals(Settings):
    """Sums of forecasts. The whole job's total always comes too."""

    by: Names = ()  # id or static columns
    over: Annotated[tuple[int | CalendarSpan, ...], BeforeValidator(_read_spans)] = ()  # a number is the first steps
