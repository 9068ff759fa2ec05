"""What share of a pull's new rows is bad.

A whole file brings all its old rows again each night. Measured against those, a ruined night would look harmless, and
an old bad row would be reported for ever. So rows dated after the last pull's are counted apart from the rest, and
among the rest only a growth in the number of bad rows counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from siftcast.core.arrays import Ints, Mask
from siftcast.core.data.intake.findings import Memory

FEW = 3  # once a job is running, so few bad rows beside good ones never reject a pull


@dataclass
class Tally:
    """The bad rows that one round of checks found."""

    tolerated: dict[str, int]
    due: Mask  # rows after ``as_of`` decide nothing
    counted: Mask  # the rows with a target, good or bad
    fresh: Mask
    undated: Mask
    excused: Mask  # these already caused a rejection, which the feed has since moved past
    fresh_bad: int = 0
    undated_bad: int = 0
    old_bad: int = 0

    @classmethod
    def of(cls, rows: pd.DataFrame, due: Mask, memory: Memory | None, newest: pd.Timestamp | None) -> Self:
        """``newest`` is the pull's last time. One that has not moved past a rejected pull is judged as that was."""
        times, counted = rows["time"], due & rows["value"].notna().to_numpy()
        none = np.zeros(len(rows), bool)
        if memory is None:
            return cls({}, due, counted, ~none, none, none)
        refused = memory.refused_until or memory.judged_until
        after = refused if newest and newest > refused > memory.judged_until else memory.judged_until
        fresh = ((times > after) & (times <= (newest or after))).to_numpy()
        excused = ((times > memory.judged_until) & (times <= after)).to_numpy()
        return cls(memory.tolerated, due, counted, fresh, times.isna().to_numpy(), excused)

    def is_news(self, check: str, faulty: Ints) -> bool:
        return bool(self.fresh[faulty].any()) or len(faulty) > self.tolerated.get(check, 0)

    def set_aside(self, check: str, faulty: Ints) -> None:
        faulty = faulty[self.due[faulty]]
        self.counted[faulty] = True
        self.fresh_bad += int(self.fresh[faulty].sum())
        others = faulty[~self.fresh[faulty] & ~self.excused[faulty]]
        growth = max(0, len(others) - self.tolerated.get(check, 0))
        undated = min(growth, int(self.undated[others].sum()))  # most likely new rows, in a new date format
        self.undated_bad += undated
        self.old_bad += growth - undated

    def shares(self, changed: int) -> tuple[float, float]:
        """The bad share of the fresh rows, and of the rest."""
        bad, fresh = self.fresh_bad + self.undated_bad, int((self.counted & self.fresh).sum()) + self.undated_bad
        return bad / max(fresh, changed + bad, 1), self.old_bad / max(int((self.counted & ~self.fresh).sum()), 1)


def bad_share(tallies: Sequence[Tally], changed: int, first_run: bool) -> float:
    """The worse of the two shares, over rounds of checks applied in turn.

    ``changed`` counts good values unlike those stored.
    """
    passing = [1 - np.array(tally.shares(changed)) for tally in tallies]
    failing = 1 - np.prod(passing, axis=0)
    fresh, old = np.round(failing, 9)
    fresh_counts = first_run or fresh == 1 or sum(tally.fresh_bad + tally.undated_bad for tally in tallies) > FEW
    old_counts = sum(tally.old_bad for tally in tallies) > FEW
    return float(max(fresh * fresh_counts, old * old_counts))
