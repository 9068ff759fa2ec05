"""Each period repeats the one a season before: the mark that every other model has to beat."""

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.engine.features import Rows


def predict(rows: Rows) -> Floats:
    filled = rows.stats.filled
    repeated = rows.read(filled, rows.targets - rows.cycles_back((*rows.stats.panel.calendar.seasons, 1)[0]))
    return rows.relative(np.where(np.isnan(repeated), rows.read(filled, rows.origins), repeated))
