"""Near copies: columns so alike that a model can lean on any one of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.arrays import Floats, Ints

NEAR = 0.95  # the correlation, of either sign, from which two columns are near copies


@dataclass(frozen=True)
class Copies:
    """Standard scores split into what a group of near copies shares, and what each follower has of its own.

    Shuffling one copy alone misleads both ways: its twins cover for it, or large coefficients that cancelled stop
    cancelling. Shuffling a leader's part moves its whole group, and shuffling a follower's moves only what it adds.
    """

    leader: Ints  # [columns]; a column with no copy leads itself
    slope: Floats  # [columns]; of a follower on its leader, and 0 for a leader

    @classmethod
    def among(cls, correlation: Floats, priority: Floats) -> Self:
        """Columns lead in order of priority. Likeness is to the leader, so a chain of neighbours is not one group."""
        columns = np.arange(len(correlation))
        alike = np.abs(correlation) >= NEAR
        leader, free = columns.copy(), alike.sum(axis=1) > 1
        for column in columns[free][np.argsort(-priority[free], kind="stable")]:
            if free[column]:
                leader[free & alike[column]] = column
                free &= ~alike[column]
        return cls(leader, np.where(leader == columns, 0, correlation[columns, leader]))

    def split(self, x: Floats) -> Floats:
        return x - x[:, self.leader] * self.slope

    def join(self, parts: Floats) -> Floats:
        return parts + parts[:, self.leader] * self.slope

    def on_parts(self, coefficients: Floats) -> Floats:
        """Coefficients [..., columns] that do to the parts what the given ones do to the columns."""
        total = coefficients.copy()
        followers = np.flatnonzero(self.slope)
        np.add.at(total.T, self.leader[followers], (coefficients[..., followers] * self.slope[followers]).T)
        return total
