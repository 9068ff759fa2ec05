"""A history cut into training, validation and test periods."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.spec.study import Study

_FEWEST_TRAINING_PERIODS = 8


@dataclass(frozen=True)
class Split:
    """Columns of the fleet. Every series is cut at the same times, so none can tell another its future."""

    validation: int  # the first column of that window
    test: int
    stop: int

    @classmethod
    def of(cls, panel: Panel, horizon: int, study: Study) -> Self:
        stop = int(np.median(panel.origins)) + 1
        firsts = (~np.isnan(panel.y)).argmax(axis=1)
        length = stop - int(np.quantile(firsts, 0.25))
        test = study.test or max(min(max(horizon, min(length // 10, 1000)), length // 4), 1)
        validation = study.validation or max(min(max(3 * horizon, min(length // 5, 2000)), (length - test) // 3), 1)
        if length - test - validation < _FEWEST_TRAINING_PERIODS:
            cure = "shorten study.validation or study.test" if study.test or study.validation else "add history"
            raise UsageError(
                f"The history has {length:,} periods. After {validation:,} for validation and {test:,} for the test, "
                f"the study needs {_FEWEST_TRAINING_PERIODS} to train on; {cure}."
            )
        return cls(stop - test - validation, stop - test, stop)
