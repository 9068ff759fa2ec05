"""An incumbent recipe against a challenger, on windows that neither was tuned on."""

from dataclasses import dataclass

import numpy as np

from siftcast.core.data.distribution import Distribution
from siftcast.core.ensemble.calibration import distribution
from siftcast.core.ensemble.recipe import Recipe, Score
from siftcast.core.ensemble.weights import Blend
from siftcast.core.evaluate.backtest import Backtest
from siftcast.core.features.prepared import Prepared
from siftcast.core.parallel import Mapper, local_map


@dataclass(frozen=True)
class Comparison:
    incumbent: Score
    challenger: Score
    standard_error: float  # of the difference in pinball loss


def compare(
    incumbent: Recipe, challenger: Recipe, test: Backtest, unseen: Distribution, mapper: Mapper = local_map
) -> Comparison | None:
    """``unseen`` is the challenger's cross-fitted forecast of ``test``. None if the incumbent has seen every actual."""
    panel, targets = test.prepared.raw, test.rows.targets
    cells = ~np.isnan(test.y_true)
    if incumbent.tuned_until is not None:
        cells &= panel.start + targets > incumbent.tuned_until
    if not cells.any():
        return None
    own = Backtest(Prepared.fit(panel, incumbent.variables, incumbent.holidays, test.windows.cutoff), test.windows)
    models, weights = zip(*((member.model, member.weight) for member in incumbent.members), strict=True)
    forecasts = own.run(models, incumbent.variables, incumbent.effort, incumbent.since, mapper)
    old = distribution(own.prepared, own.rows, Blend.of(forecasts, weights), incumbent.calibration)

    # Errors of one period are shared by the series and the origins, so periods are the independent cases.
    gains = np.nan_to_num(test.losses(old) - test.losses(unseen))[cells]
    periods = np.unique(targets[cells], return_inverse=True)[1]
    sums = np.bincount(periods, gains - gains.mean())
    block_length = max(round(np.sqrt(min(len(sums), panel.steps))), 1)
    blocks = np.add.reduceat(sums, np.arange(0, len(sums), block_length))
    # Few blocks underestimate the spread; this factor is about Student's t over the normal quantile.
    error = np.sqrt(blocks @ blocks) / len(gains) * (len(blocks) + 1) / (len(blocks) - 1) if len(blocks) > 2 else np.inf
    return Comparison(
        test.score(incumbent.label, old, cells), test.score(challenger.label, unseen, cells), float(error)
    )
