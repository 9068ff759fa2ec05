"""Recognise periods of unequal length: two a month, and the fiscal periods of a year of 52 or 53 weeks."""

from collections.abc import Iterator

import numpy as np

from siftcast.core.arrays import Ints
from siftcast.core.time.calendar import DAY, MONTH_END, Calendar, distinct, month_starts, months_of

MOST = 0.9  # the share of times that a grid must explain
MOVED_DAYS = 4  # the furthest that a payday moves to avoid a long weekend
FEWEST_HALVES, FEWEST_MOVED_HALVES, FEWEST_FISCAL = 4, 12, 7  # fewer times fit by chance
FISCAL_YEARS = ((4, 4, 5) * 4, (4,) * 13, (13,) * 4, (12, 12, 12, 16))  # in weeks, from any of their periods
# The 7 days in which a year may turn, by their start in days from the 1st of a month, and whether a period is then
# dated by its last day. The year ends on a weekday nearest to a month's end or last in it, or starts on the first.
USUAL_TURNS = {-4: True, -3: False, -7: True, -6: False, 0: False}
SUNDAY, MONDAY = 3, 4  # 1970 began on a Thursday


def uneven_grid(times: Ints, gaps: Ints) -> Calendar | None:
    """The calendar of unequal periods that the times keep to, if any. ``gaps`` are those within a series."""
    if not len(gaps) or (gaps == gaps[0]).all() or (usual := np.median(gaps) / DAY) < 12:
        return None
    times = distinct(times)
    second = int(times[-1] % DAY // 1_000_000)
    if usual < 19:
        return None if (gaps % (14 * DAY) == 0).mean() >= MOST else half_months(times, second)
    return _fiscal(times, second)


def half_months(times: Ints, second: int) -> Calendar | None:
    """The two days of the month that most times fall on. The rest may have been moved off a weekend."""
    months = months_of(times)
    days = (times - month_starts(months)) // DAY + 1
    last = (month_starts(months + 1) - month_starts(months)) // DAY
    pairs = [(first, other) for first in range(1, 19) for other in range(min(first + 18, MONTH_END), first + 12, -1)]
    shares = [((days == first) | (days == np.minimum(other, last))).mean() for first, other in pairs]
    first, other = pairs[int(np.argmax(shares))]
    grid = Calendar(unit="half_month", day=first, other_day=other, second=second, dated_by_end=other >= 30)
    moved = np.abs(grid.snap(times) - times)
    if len(times) >= FEWEST_HALVES and (moved == 0).mean() >= MOST:
        return grid
    if len(times) >= FEWEST_MOVED_HALVES and max(shares) >= 0.5 and (moved <= MOVED_DAYS * DAY).mean() >= MOST:
        return grid.model_copy(update={"loose": True})
    return None


def _fiscal(times: Ints, second: int) -> Calendar | None:
    weekdays = times // DAY % 7
    on_weekday = times[weekdays == np.bincount(weekdays).argmax()]
    if len(on_weekday) < max(FEWEST_FISCAL, MOST * len(times)):
        return None
    for grid in _fiscal_grids(on_weekday, second):
        steps = np.diff(grid.numbers(on_weekday))
        if np.median(steps) == 1 and (grid.snap(on_weekday) == on_weekday).all():
            is_even = len(set(grid.weeks)) == 1 and grid.turn is None  # plain steps of four weeks, with one missing
            return None if is_even else grid
    return None


def _fiscal_grids(times: Ints, second: int) -> Iterator[Calendar]:
    """Every fiscal calendar that may fit, the likeliest first. No 53rd week is assumed until the times show one."""
    days = times // DAY
    weekday, usual = int(days[-1] % 7), np.median(np.diff(days)) / 7
    years = [year for year in FISCAL_YEARS if min(year) <= usual <= max(year)]
    grids = [
        Calendar(
            unit="fiscal", weeks=weeks, offset=weekday, second=second, dated_by_end=weekday not in (SUNDAY, MONDAY)
        )
        for weeks in dict.fromkeys(year[place:] + year[:place] for year in years for place in range(len(year)))
    ]
    for grid in grids:
        yield grid.model_copy(update={"offset": int(days[-1] % 364)})
    # The period with the 53rd week ends at one of the last year's times, which lies somewhere in its 7 days.
    month, turns = months_of(times[-13:] + 15 * DAY), []
    for day, first, march in zip(days[-13:], month_starts(month) // DAY, month - (month - 2) % 12, strict=True):
        for start in range(day - 6, day + 1):
            # Counted from the March before or after, a day differs by the leap day in between.
            for rank, origin in enumerate(month_starts(march + np.array([0, 12, -12])) // DAY):
                turns.append((rank, [*USUAL_TURNS, start - first].index(start - first), start - origin, start - first))
    for *_, turn, from_first in sorted(turns):
        for grid in grids:
            by_end = USUAL_TURNS.get(from_first, grid.dated_by_end)
            yield grid.model_copy(update={"turn": int(turn), "dated_by_end": by_end})
