"""Rows and columns of a wide table that only add up the others. Forecast as series, they would double every sum."""

import numpy as np
import pandas as pd

from siftcast.core.arrays import Floats

_WORDS = (
    r"(?:grand|sub)?[ -]?tota(?:ls?|le|al|ux)|sum(?:me|a)?|somme|soma|(?:ins)?gesamt\w*|zwischensumme|ensemble"
    r"|all|overall|combined|average|mean|итого|всего|合計|合计|总计"
)
_NAMED = rf"(?i)^$|(?:^|[\W_])(?:{_WORDS})(?:$|[\W_])"  # a row of sums often has no label at all
_BARE = r"(?i)[\W_]*(?:grand )?totals?[\W_]*"
_ROUNDING = 0.01  # published parts are rounded, so they need add up only to within this share
_MOST_PERIODS = 0.8  # a sum may be stale in a few periods


def total_series(frame: pd.DataFrame) -> tuple[str, ...]:
    """The series that are named like a total and are one: of all others, or of its neighbours.

    ``frame`` is in the table's order. The name alone is no proof, since a customer may be called Total.
    """
    ids = frame["series"].cat.categories
    named = np.asarray(ids.str.contains(_NAMED))
    if named.all() or not named.any():
        return ()
    rows, order = pd.factorize(frame["series"].cat.codes)
    periods, _ = pd.factorize(frame["time"], use_na_sentinel=False)
    values = np.full((len(order), periods.max() + 1), np.nan)
    values[rows, periods] = frame["value"]
    named, bare = named[order], np.asarray(ids.str.fullmatch(_BARE))[order]
    block, is_total = np.cumsum(named), np.zeros(len(order), bool)
    for row in np.flatnonzero(named):
        above, below = (~named & (block == block[row] - step) for step in (1, 0))
        is_total[row] = any(_adds_up(values[row], values[parts], bare[row]) for parts in (~named, above, below))
    return tuple(ids[order[is_total]])


def _adds_up(total: Floats, parts: Floats, may_exceed: bool) -> bool:
    """Whether this is the parts' sum or mean. A plain "Total" may also cover parts that the table leaves out."""
    seen = ~np.isnan(total) & ~np.isnan(parts).all(axis=0)
    if not seen.any():
        return False
    total, parts = total[seen], parts[:, seen]
    summed, slack = np.nansum(parts, axis=0), _ROUNDING * np.nansum(np.abs(parts), axis=0)
    fits = [np.abs(total - summed) <= slack, np.isclose(total, np.nanmean(parts, axis=0), rtol=_ROUNDING)]
    if may_exceed and len(parts) > 1:
        fits.append(total >= summed - slack)
    return any(fit.mean() >= _MOST_PERIODS for fit in fits)
