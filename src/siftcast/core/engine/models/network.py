"""A small pooled network that learns the mean and every quantile at once."""

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.engine.features import STEP, Rows, split_by_timing
from siftcast.core.engine.models.layers import Batch, Lesson, forward, train
from siftcast.core.engine.models.ridge import LIMIT, RELATIVE, Inputs, robust_ridge, with_intercept
from siftcast.core.engine.training import Predictor, Training, error_weights

BATCH_ROWS, BATCH_STEPS = 128, 8
UPDATES, EPOCHS = 1_500, 6
INPUT_LIMIT = 8


def fit(training: Training) -> Predictor:
    rng = np.random.default_rng(2)
    fixed, moving = split_by_timing([*training.variables, STEP])
    sample, y, weights = training.long(8000)
    ahead = sample.matrix(moving)
    scale_window, scale_step = Inputs.of(sample.at_origin(fixed), fixed), Inputs.of(ahead, moving)

    # The network learns what a line through the seasonal variables leaves, in units of that line's typical error.
    seasonal = with_intercept(scale_step(ahead)) * np.array([True, *(v.kind in RELATIVE for v in moving)])
    line = robust_ridge(seasonal, y, weights, 10 * seasonal.shape[1])
    unit = float(np.average(np.abs(y.clip(-LIMIT, LIMIT) - seasonal @ line), weights=weights)) + 1e-6

    def inputs(rows: Rows) -> tuple[Batch, Floats]:
        layers = with_intercept(scale_window(rows.at_origin(fixed))), with_intercept(scale_step(rows.matrix(moving)))
        window, ahead = (np.ascontiguousarray(x.clip(-INPUT_LIMIT, INPUT_LIMIT)) for x in layers)
        return Batch(window, ahead, rows.steps[0] - 1), (layers[1] @ line).reshape(rows.shape)

    # A long horizon gives each origin more to teach, so it is seen more often, with other steps.
    sightings = EPOCHS * np.sqrt(max(training.steps / BATCH_STEPS, 1)) * training.size
    updates = int(max(min(sightings / BATCH_ROWS, UPDATES * training.effort), 60))
    rows, weights = _batched_rows(training, updates, rng)
    whole, base = inputs(rows)
    lessons = _lessons(rows, whole, (rows.actual().clip(-2 * LIMIT, 2 * LIMIT) - base) / unit, weights)
    layers = train(lessons, training.steps, updates, min(40_000 / training.size, 1), rng)

    def predict(rows: Rows) -> Floats:
        batch, base = inputs(rows)
        out = forward(layers, batch)[0]
        out[..., 1:].sort(axis=-1)
        forecast: Floats = base[..., None] + unit * out
        return forecast

    return predict


def _batched_rows(training: Training, updates: int, rng: np.random.Generator) -> tuple[Rows, Floats]:
    """Rows in runs of BATCH_ROWS that share their steps, and their weights. Each run serves about three updates."""
    runs_to_cover = -(-training.steps // BATCH_STEPS)
    count = min(updates * BATCH_ROWS // 3, training.size * runs_to_cover)
    series, origins, weights = training.origins(count, rng)
    runs = max(-(-count // BATCH_ROWS), runs_to_cover)
    picks = rng.permutation(np.resize(rng.permutation(len(series)), runs * BATCH_ROWS))
    steps = 1 + np.array([rng.permutation(training.steps)[:BATCH_STEPS] for _ in range(runs)])
    rows = Rows(training.stats, series[picks, None], origins[picks, None], steps.repeat(BATCH_ROWS, axis=0))
    return rows, weights[picks] * error_weights(rows)


def _lessons(rows: Rows, whole: Batch, y: Floats, weights: Floats) -> list[Lesson]:
    weights = weights[:, None] * ~np.isnan(y)
    reach = np.where(rows.near_zero, np.inf, 6)
    arrays = whole.window, whole.ahead, np.nan_to_num(y), weights, reach
    runs = zip(*(np.split(a.astype(np.float32, copy=False), len(y) // BATCH_ROWS) for a in arrays), strict=True)
    return [
        Lesson(Batch(window, ahead, steps - 1), *outcome)
        for (window, ahead, *outcome), steps in zip(runs, rows.steps[::BATCH_ROWS], strict=True)
    ]
