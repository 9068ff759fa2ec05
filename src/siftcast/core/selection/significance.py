"""Which columns go with a target by more than chance would give among so many."""

import numpy as np

from siftcast.core.arrays import Floats, Mask


def _clear_slopes(x: Floats, y: Floats, bar: float) -> tuple[Mask, Floats]:
    """Columns whose t statistic clears the bar, and the residuals. Of two columns that say the same, one stays."""
    from scipy.special import ndtr, stdtrit

    gram, moments = x.T @ x + 1e-3 * np.eye(x.shape[1]), y @ x
    kept = np.ones(x.shape[1], dtype=bool)
    while kept.any():
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        slopes = inverse @ moments[kept]
        freedom = max(len(y) - len(slopes), 1)
        variance = max(float(y @ y - slopes @ moments[kept]), 1e-12) / freedom
        t = np.abs(slopes) / np.sqrt(variance * inverse.diagonal())
        if t.min() > stdtrit(freedom, ndtr(bar)):  # the bar is in normal deviations, and rows may be few
            return kept, y - x[:, kept] @ slopes
        kept[np.flatnonzero(kept)[t.argmin()]] = False
    return kept, y


def significant(x: Floats, y: Floats) -> Mask:
    """x is [rows, columns] and y is [rows], both centred.

    A column counts if it moves the target, or the size of what is left of it. The second finds an effect that is
    U-shaped, or that goes up at one hour and down at another.
    """
    if len(y) < 3:
        return np.zeros(x.shape[1], dtype=bool)
    log_count = np.log(x.shape[1])
    bar = 1.3 + np.sqrt(2 * log_count)
    linear, left = _clear_slopes(x, y, bar)
    sizes, left = np.abs(x), np.abs(left)
    return linear | _clear_slopes(sizes - sizes.mean(axis=0), left - left.mean(), bar + 1.5)[0]
