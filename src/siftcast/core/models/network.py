"""A small pooled network that learns every quantile at once."""

from collections.abc import Sequence

import numpy as np

from siftcast.core.arrays import Floats, as_array
from siftcast.core.features.clock import Step
from siftcast.core.features.rows import Rows
from siftcast.core.features.target import Lag
from siftcast.core.features.variable import Variable
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.layers import Batch, Examples, forward, train
from siftcast.core.models.linear import Linear
from siftcast.core.models.ridge import LIMIT, Inputs, robust_ridge, with_intercept
from siftcast.core.models.training import Training, error_weights, step_groups

BATCH_ROWS, BATCH_STEPS = 128, 8
UPDATES, EPOCHS = 700, 6  # whichever ends first
INPUT_LIMIT = 8
MOST_LAGS = 6  # that are also counted from the target; each costs a value for every step
RUNS_AT_ONCE = 16  # so that their columns stay in the processor's cache
FULL_DECAY = 40_000  # origins; with more, weight decay is relaxed in proportion


class Network(Forecaster):
    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        lags = [v for v in variables if isinstance(v, Lag)]
        spare = set(Linear.reads(lags)) - set(Linear.reads(lags[:MOST_LAGS])) - set(variables)
        return [*(column for column in Linear.reads(variables) if column not in spare), Step()]

    def fit(self, training: Training) -> None:
        rng = np.random.default_rng(2)
        self.fixed, self.moving = ([v for v in self.inputs if v.at_origin == fixed] for fixed in (True, False))
        self.groups = step_groups(training.steps)
        sample, y, weights = training.long(8000)
        ahead = sample.matrix(self.moving)
        self.scales = Inputs.of(sample.at_origin(self.fixed), self.fixed), Inputs.of(ahead, self.moving)

        # The network learns what a line through the seasonal variables leaves, in units of that line's typical error.
        seasonal = with_intercept(self.scales[1](ahead)) * np.array([True, *(v.relative for v in self.moving)])
        self.line = robust_ridge(seasonal, y, weights, 10 * seasonal.shape[1])
        misses = np.abs(y.clip(-LIMIT, LIMIT) - seasonal @ self.line)
        self.unit = float(np.average(misses, weights=weights)) + 1e-6

        # A long horizon gives each origin more to teach, so it is seen more often, with other steps.
        sightings = EPOCHS * np.sqrt(max(training.steps / BATCH_STEPS, 1)) * training.size
        updates = int(max(min(sightings / BATCH_ROWS, UPDATES * training.effort), 60))
        rows, weights = _batched_rows(training, updates, rng)
        size = RUNS_AT_ONCE * BATCH_ROWS
        parts = (slice(first, first + size) for first in range(0, len(weights), size))
        examples = [each for part in parts for each in self._examples(rows.take(part), weights[part])]
        self.layers = train(examples, self.groups[-1] + 1, updates, min(FULL_DECAY / training.size, 1), rng)

    def predict(self, rows: Rows) -> Floats:
        batch, base = self._batch(rows)
        return as_array(base[..., None] + self.unit * np.sort(forward(self.layers, batch)[0], axis=-1))

    def _examples(self, rows: Rows, weights: Floats) -> list[Examples]:
        whole, base = self._batch(rows)
        y = (rows.actual().clip(-2 * LIMIT, 2 * LIMIT) - base) / self.unit
        arrays = whole.window, whole.ahead, np.nan_to_num(y), weights[:, None] * ~np.isnan(y)
        runs = zip(*(np.split(a.astype(np.float32, copy=False), len(y) // BATCH_ROWS) for a in arrays), strict=True)
        return [
            Examples(Batch(window, ahead, self.groups[steps - 1]), y, weights)
            for (window, ahead, y, weights), steps in zip(runs, rows.steps[::BATCH_ROWS], strict=True)
        ]

    def _batch(self, rows: Rows) -> tuple[Batch, Floats]:
        raw = rows.at_origin(self.fixed), rows.matrix(self.moving)
        layers = [with_intercept(scale(x)) for scale, x in zip(self.scales, raw, strict=True)]
        window, ahead = (x.clip(-INPUT_LIMIT, INPUT_LIMIT) for x in layers)
        return Batch(window, ahead, self.groups[rows.steps[0] - 1]), (layers[1] @ self.line).reshape(rows.shape)


def _batched_rows(training: Training, updates: int, rng: np.random.Generator) -> tuple[Rows, Floats]:
    """Rows in runs of BATCH_ROWS that share their steps, and their weights. Each run serves about three updates."""
    count = min(updates * BATCH_ROWS // 3, training.size * -(-training.steps // BATCH_STEPS))
    series, origins, weights = training.origins(count, rng)
    runs = max(-(-count // BATCH_ROWS), min(-(-training.steps // BATCH_STEPS), updates))
    picks = rng.permutation(np.resize(rng.permutation(len(series)), runs * BATCH_ROWS))
    steps = 1 + np.array([rng.choice(training.steps, min(BATCH_STEPS, training.steps), False) for _ in range(runs)])
    rows = Rows(training.stats, series[picks, None], origins[picks, None], steps.repeat(BATCH_ROWS, axis=0))
    return rows, weights[picks] * error_weights(rows)
