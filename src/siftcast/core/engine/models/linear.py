"""A pooled ridge regression for each step ahead, on the whole window."""

from collections.abc import Sequence

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.engine.features import Rows, split_by_timing
from siftcast.core.engine.models.ridge import LIMIT, Inputs, solve, with_intercept
from siftcast.core.engine.recipe import Variable
from siftcast.core.engine.training import Predictor, Training, error_weights


def fit(training: Training) -> Predictor:
    fixed, moving = split_by_timing(training.variables)
    count = int(np.clip(training.effort * 300_000 / training.steps, 2500, 20_000 * training.effort))
    series, origins, weights = training.origins(count, np.random.default_rng(1))
    rows = Rows.ahead(training.stats, series, origins)
    window = rows.at_origin(fixed)
    scale_window = Inputs.of(window, fixed)
    x = with_intercept(scale_window(window))
    y = rows.actual().clip(-LIMIT, LIMIT).astype(np.float32)
    scored = ~np.isnan(y)
    y[~scored] = 0
    weights = weights * error_weights(rows)

    # A first pass on the window alone finds the origins with outlying futures, and the size of each step's errors.
    weighted = x * (weights / weights.mean()).astype(np.float32)[:, None]
    error = np.abs(y - x @ solve(weighted.T @ x, weighted.T @ y, 0.05 * x.shape[1])) * scored
    by_origin = error.sum(axis=1) / np.maximum(scored.sum(axis=1), 1)
    weights = weights / np.maximum(by_origin / (np.average(by_origin, weights=weights) + 1e-9), 0.5)
    weights = (weights / weights.mean()).astype(np.float32)
    typical = weights @ error / np.maximum(weights @ scored, 1e-9)

    weighted = x * weights[:, None]
    gram, moments = weighted.T @ x, weighted.T @ y
    scale_step = Inputs.of(training.long(3000)[0].matrix(moving), moving)
    # Neighbouring origins share most of their future, so they are worth less than their number.
    overlap = np.sqrt(1 + training.steps * len(series) / training.size)
    coefficients = []
    for step in range(training.steps):
        z = scale_step(Rows(rows.stats, rows.series, rows.origins, np.array([[step + 1]])).matrix(moving))
        unscored = ~scored[:, step]
        weighted_z = z * (weights * scored[:, step])[:, None]
        cross = weighted_z.T @ x
        # Taking a few rows out of the shared Gram matrix is quick; taking most of them out would leave rounding.
        few = weights[unscored].sum() < 0.5 * weights.sum()
        own = gram - weighted[unscored].T @ x[unscored] if few else weighted[~unscored].T @ x[~unscored]
        full = np.block([[own, cross.T], [cross, weighted_z.T @ z]])
        penalty = len(full) * overlap * typical[step] ** 2
        coefficients.append(solve(full, np.concatenate([moments[:, step], weighted_z.T @ y[:, step]]), penalty))
    on_window, on_step = np.split(np.array(coefficients), [x.shape[1]], axis=1)

    def predict(rows: Rows) -> Floats:
        z = scale_step(rows.matrix(moving)).reshape(*rows.shape, len(moving))
        x = with_intercept(scale_window(rows.at_origin(fixed)))
        forecast: Floats = x @ on_window.T + np.einsum("rsv,sv->rs", z, on_step)
        return forecast

    return predict


def reads(variables: Sequence[Variable]) -> list[Variable]:
    """A calendar field that wraps round means nothing to a line; its Fourier terms stand in for it."""
    return [v for v in variables if v.kind != "calendar" or v.source == "year"]
