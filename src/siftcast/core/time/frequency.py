"""Work out a grid of periods from the times that rows carry."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Ints
from siftcast.core.errors import DataRejected
from siftcast.core.spec.frequency import Frequency
from siftcast.core.time.calendar import DAY, LENGTHS, MINUTE, MONTH_END, Calendar, distinct, month_starts, months_of
from siftcast.core.time.uneven import MONDAY, MOST, half_months, uneven_grid

NEWEST_TIMES = 400  # a frequency is judged on these, since old history is often kept more coarsely
LATELY = 30  # times; so many in step make a calendar, however irregular the older ones are
WOBBLE = 0.3  # of a period; times that stray further from their grid keep to no calendar

_USUAL = (
    *(Frequency("month", months) for months in (12, 6, 3, 1)),
    *(Frequency("day", days) for days in (7, 1)),
    *(Frequency("minute", minutes) for minutes in (720, 360, 240, 180, 120, 60, 30, 20, 15, 10, 5, 2, 1)),
)


@dataclass(frozen=True)
class Spacing:
    """Wall-clock times with values, and each pair that follow one another in a series."""

    times: Ints
    earlier: Ints
    later: Ints

    @classmethod
    def of(cls, series: Ints, wall: Ints) -> Self:
        times = distinct(wall)
        newest = wall >= times[-NEWEST_TIMES:][0]
        order = np.lexsort((wall[newest], series[newest]))
        series, wall = series[newest][order], wall[newest][order]
        follows = (series[1:] == series[:-1]) & (wall[1:] != wall[:-1])
        if not follows.any():
            return cls(wall, times[:-1], times[1:])
        return cls(wall, wall[:-1][follows], wall[1:][follows])

    @property
    def gaps(self) -> Ints:
        return self.later - self.earlier


def infer_grid(spacing: Spacing) -> Calendar:
    """The coarsest grid that the times keep to, exactly or with a wobble."""
    gaps = spacing.gaps
    if not len(gaps):
        raise DataRejected("All rows have the same time, so the frequency is unknown. Add more history, or set it.")
    if uneven := uneven_grid(spacing.times, gaps):
        return uneven
    months, commonest = _mode(months_of(spacing.later) - months_of(spacing.earlier)), _mode(gaps)
    guesses = [Frequency("month", months)] if months else []
    if commonest % MINUTE == 0:
        whole_days = commonest % DAY == 0
        guesses.append(Frequency("day", commonest // DAY) if whole_days else Frequency("minute", commonest // MINUTE))
    for fits, choices in ((_is_exact, guesses), (_wobbles, _USUAL), (_is_exact, _USUAL)):
        for frequency in choices:
            if fits(spacing, frequency):
                return anchor(spacing, frequency)
    raise _irregular(spacing)


def stated_grid(spacing: Spacing, frequency: Frequency, aggregated: bool) -> Calendar:
    """The grid of a job that names its frequency. The times say where periods start, if they agree on it."""
    if frequency.unit == "half_month":
        times = distinct(spacing.times)
        found = half_months(times, int(times[-1] % DAY // 1_000_000)) or Calendar(
            unit="half_month", loose=not aggregated
        )
    else:
        found = anchor(spacing, frequency)
    if aggregated and not (len(distinct(spacing.times)) > 2 and _share_on(found, spacing.times) == 1):
        start = MONDAY if frequency.unit == "day" and frequency.every % 7 == 0 else 0
        found = Calendar(unit=frequency.unit, every=frequency.every, offset=start)
    if not aggregated and len(spacing.gaps) and np.median(spacing.gaps) < 0.6 * found.length:
        raise DataRejected(f"A series has several rows in each {found.name}. Set 'aggregate' to say how they combine.")
    return found if frequency.offset is None else found.model_copy(update={"offset": frequency.offset})


def refuse_scattered(calendar: Calendar, spacing: Spacing, gaps_are_zero: bool) -> None:
    """Any dates lie on a grid of days, and any events on one of minutes. Such a grid is nearly empty."""
    steps = calendar.numbers(spacing.later) - calendar.numbers(spacing.earlier)
    times = distinct(spacing.times)
    if calendar.unit == "minute":
        scattered = len(steps) >= 20 and np.median(steps) > 4
    elif calendar.loose:
        near = np.abs(calendar.snap(times) - times)[-LATELY:] <= WOBBLE * calendar.length
        scattered = calendar.length > DAY and near.mean() < MOST
    else:
        together = np.diff(calendar.numbers(times))
        sparse = min(np.median(together), np.median(together[-LATELY:])) > 2
        # Where periods are missing by chance, however many, neighbours are still the commonest pair.
        by_chance = len(steps) / max(steps.mean(), 1)
        scattered = not gaps_are_zero and (sparse or (by_chance >= 5 and (steps <= 1).sum() < by_chance / 4))
    if scattered:
        raise _irregular(spacing)


def _irregular(spacing: Spacing) -> DataRejected:
    size, word = next(
        (size, word)
        for size, word in (
            (DAY, "days"),
            (60 * MINUTE, "hours"),
            (MINUTE, "minutes"),
            (MINUTE // 60, "seconds"),
            (1, "microseconds"),
        )
        if np.median(spacing.gaps) >= size
    )
    low, high = np.quantile(spacing.gaps, [0.05, 0.95], method="nearest") / size
    apart = f"{low:,.0f} {word}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f} {word}"
    return DataRejected(
        f"The times are not regular periods of a minute or more: rows are {apart} apart. Say how to gather them, "
        "such as 'frequency: monthly' with 'aggregate: sum', or set 'frequency: daily' if the other days are missing."
    )


def still_fits(calendar: Calendar, spacing: Spacing, stated: bool) -> bool:
    """Whether a grid found earlier explains the newest times."""
    if calendar.loose:
        return not len(spacing.gaps) or bool(np.median(spacing.gaps) > 0.6 * calendar.length)
    # A first 53rd week moves one time only, and all later ones with it. A grid of days explains any dates.
    uneven = None if stated else uneven_grid(spacing.times, spacing.gaps)
    if uneven and (
        uneven.unit != calendar.unit or _share_on(uneven, spacing.times) > _share_on(calendar, spacing.times)
    ):
        return False
    if calendar.unit in ("half_month", "fiscal"):
        return _share_on(calendar, spacing.times) >= MOST
    frequency = Frequency(calendar.unit, calendar.every)
    regular = not len(spacing.gaps) or _is_exact(spacing, frequency)
    return _share_on(calendar, spacing.times) >= MOST or (regular and _share_on(calendar, _newest(spacing)) >= 0.4)


def anchor(spacing: Spacing, frequency: Frequency) -> Calendar:
    """Place a grid where the newest times fall."""
    unit, every, times = frequency.unit, frequency.every, _newest(spacing)
    exact = not len(spacing.gaps) or _is_exact(spacing, frequency)
    if unit == "month":
        calendar = _anchor_months(times, every)
    else:
        length = LENGTHS[unit] * every
        phase = _mode(times % length) if exact else _middle_phase(times, length)
        offset, rest = divmod(phase, LENGTHS[unit])
        calendar = Calendar(unit=unit, every=every, offset=offset, second=rest // 1_000_000)
    # Moving a time loses what was received, so it takes many rows to prove that the wobble is the source's habit.
    loose = len(spacing.gaps) >= 8 and (not exact or _share_on(calendar, times) < 0.4)
    return calendar.model_copy(update={"loose": loose})


def _anchor_months(times: Ints, every: int) -> Calendar:
    months = months_of(times)
    days = (times - month_starts(months)) // DAY + 1
    last_days = months_of(times + DAY) > months
    day = _mode(days)
    if last_days.mean() >= (days == day).mean() or (np.median(days) >= 26 and (days == day).mean() < 0.5):
        day = MONTH_END
    second = _mode(times % DAY) if (times % DAY == times[0] % DAY).all() else 0
    return Calendar(unit="month", every=every, offset=_mode(months % every), day=day, second=second // 1_000_000)


def _middle_phase(times: Ints, length: int) -> int:
    """The round time that wobbling times cluster about."""
    angle = np.angle(np.exp(2j * np.pi * (times % length) / length).mean())
    grain = DAY if length > DAY else 60 * MINUTE if length == DAY else max(MINUTE, length // 4 // MINUTE * MINUTE)
    return int(round(angle / (2 * np.pi) * length / grain) * grain % length)


def _is_exact(spacing: Spacing, frequency: Frequency) -> bool:
    if frequency.unit != "month":
        return bool((spacing.gaps % (LENGTHS[frequency.unit] * frequency.every) == 0).mean() >= MOST)
    first, second = months_of(spacing.earlier), months_of(spacing.later)
    shift = (spacing.later - month_starts(second)) - (spacing.earlier - month_starts(first))
    cut_short = (months_of(spacing.later + DAY) > second) & (shift < 0)
    was_cut_short = (months_of(spacing.earlier + DAY) > first) & (shift > 0)
    same_day = (shift == 0) | ((cut_short | was_cut_short) & (np.abs(shift) <= 3 * DAY))
    return bool((same_day & (second > first) & ((second - first) % frequency.every == 0)).mean() >= MOST)


def _wobbles(spacing: Spacing, frequency: Frequency) -> bool:
    steps = spacing.gaps / (LENGTHS[frequency.unit] * frequency.every)
    return len(steps) >= 8 and bool((np.abs(steps - 1) < 0.2).mean() >= 0.7 and (steps > 0.5).mean() >= 0.95)


def _share_on(calendar: Calendar, times: Ints) -> float:
    return float((calendar.snap(times) == times).mean())


def _newest(spacing: Spacing) -> Ints:
    """The last dozen or so times of each series."""
    if not len(spacing.gaps):
        return spacing.times
    usual_gap = int(np.median(spacing.gaps))
    return spacing.times[spacing.times >= int(spacing.times.max()) - 12 * usual_gap]


def _mode(numbers: Ints) -> int:
    """The commonest number, and the least of those that tie."""
    values, counts = np.unique(numbers, return_counts=True)
    return int(values[counts.argmax()])
