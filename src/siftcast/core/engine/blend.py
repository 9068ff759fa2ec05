"""Members' forecasts, combined and turned back into the data's units."""

from collections.abc import Sequence

import numpy as np

from siftcast.core.arrays import Floats, Mask
from siftcast.core.engine.distribution import MEDIAN, Blend, offsets
from siftcast.core.engine.features import Rows
from siftcast.core.engine.recipe import Calibration
from siftcast.core.engine.stats import FLAT
from siftcast.core.engine.transform import Power

# The share of the distribution that each quantile stands for.
_MASS = np.array([0.085, 0.08, 0.2, 0.27, 0.2, 0.08, 0.085])


def centre_of(forecast: Floats) -> Floats:
    return forecast if forecast.ndim == 2 else forecast[..., MEDIAN]


def combine(forecasts: Sequence[Floats], weights: Sequence[float]) -> Blend:
    centre = np.tensordot(weights, [centre_of(forecast) for forecast in forecasts], axes=1)
    own = [forecast - forecast[..., MEDIAN, None] for forecast in forecasts if forecast.ndim == 3]
    return Blend(centre, own[0] if own else None)


def in_data_units(rows: Rows, blend: Blend, calibration: Calibration, power: Power) -> Floats:
    """[rows, steps, 8], within the fleet's bounds, with the quantiles in order."""
    scale = np.where(rows.scale > FLAT, rows.scale, 0)  # a series that has never moved stays where it is
    z = rows.level[..., None] + scale[..., None] * (blend.centre[..., None] + offsets(rows, blend, calibration))
    z[..., 1:].sort(axis=-1)
    power = power.take(rows.series[:, 0])
    values = power.undo(z)
    # Undoing a transform bends the distribution, which moves its mean but none of its quantiles.
    values[..., 0] += values[..., 1:] @ _MASS - power.undo(z[..., 1:] @ _MASS)
    # Nothing lies between zero and the smallest amount of a series that is often zero.
    lower = values[..., 1 : MEDIAN + 1]
    lower[np.abs(lower) < power.smallest[:, None, None] / 2] = 0
    values[..., 1:].sort(axis=-1)
    return values.clip(*rows.stats.panel.bounds)


def fit_weights(errors: Floats, importance: Floats, evidence: float, sturdy: Mask) -> Floats:
    """Weights on members, from their errors [members, rows].

    A short backtest ranks members mostly by luck. Its verdict is then softened, in favour of the ``sturdy`` ones,
    which have little to learn and so hold up on a short history.
    """
    count = len(errors)
    alone = np.abs(errors) @ importance + 1e-12
    doubt = 10 / (10 + evidence)
    prior = (alone.min() / alone) ** (5 - 4 * doubt) * (1 + 12 * doubt**2 * sturdy)
    prior /= prior.sum()
    weights = prior
    for _ in range(40):  # exponentiated gradient descent on the absolute error
        blended = weights @ errors
        slope = errors @ (np.sign(blended) * importance) / (np.abs(blended) @ importance + 1e-12)
        weights = weights * np.exp(-2 * (slope - slope @ weights).clip(-1, 1))
        weights /= weights.sum()
    trust = 0.9 * evidence / (evidence + 100)
    weights = trust * weights + (1 - trust) * prior
    weights[weights < min(0.04, 1 / count)] = 0
    shares: Floats = weights / weights.sum()
    return shares
