"""Forward selection of the calendar rules whose effects recur.

A rule is scored by a moderated t statistic: its mean residual, against the noise and against the scatter between its
occurrences. A one-off scatters as much as it adds, so it scores little however large it is. The tests are made on each
series, on the fleet's mean and on its main components, and the bar allows for their number.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from siftcast.core.arrays import Floats
from siftcast.core.data.gappy import median
from siftcast.core.data.panel import Panel
from siftcast.core.data.windows import known_mean
from siftcast.core.ensemble.fitted import recent
from siftcast.core.ensemble.recipe import Candidate
from siftcast.core.features.effects import ByDay, is_dense
from siftcast.core.features.residuals import log_shift, spread
from siftcast.core.features.rules import ANY_HOLIDAY, CalendarRule, Event, rule_matrix
from siftcast.core.features.shapes import closed_by_flag

FALSE_RATE = 0.01  # of searches that keep any rule, on data with no calendar effect
PRIOR_OCCURRENCES = 8  # what the series' noise counts for, in the scatter between occurrences
SOFT_LIMIT = 4.0  # standard deviations beyond which residuals are compressed
HOLIDAY_RATE = 0.1
PASSES = 3
FEW_GUESSES = 20  # what the bar allows for among counts of days, and among the neighbours of a special day
LATER_RULES = 0.3  # the last rule in the catalogue must explain this much more than the first to be preferred
ROUNDING = 1e-5  # residuals that are no larger are those of an exact series
YEARS = 10  # of the newest history, or 240 periods if that is more; habits change
COMPONENTS = 3
MOST_SERIES = 300  # that are tested alone
MOST_RULES = 40


def select_rules(
    panel: Panel, rules: Sequence[CalendarRule], country: str | None, keep: Sequence[str]
) -> tuple[Candidate, ...]:
    """The kept rules, and every event. Importance is the share of the residual variance that a rule explains."""
    if not rules:
        return ()
    panel = recent(panel, max(round(YEARS * panel.calendar.per_year), 240))
    closed = closed_by_flag(panel, panel.width)[:, : panel.width]
    y = np.where(closed, np.nan, panel.y)
    days = ByDay.of(panel, y, log_shift(y))
    counts = rule_matrix(panel, rules, country, days.columns)
    events = np.array([isinstance(rule, Event) for rule in rules])
    x = days.deseasonalised(counts)
    dense = is_dense(x)
    # The user vouches for an event, so it is not one guess among hundreds.
    guesses = np.where(events, 1, np.where(dense, FEW_GUESSES, len(rules)))
    chosen: dict[int, float] = {}
    for _ in range(PASSES):
        # A run of special days distorts the level around it, so the days found so far are hidden from the level.
        # Their neighbours are likelier than other days to be special too.
        found = np.isin(np.arange(len(rules)), list(chosen)) & ~dense
        near = np.convolve(counts[:, found].any(axis=1), np.ones(5))[2:-2] > 0
        neighbours = near @ (x != 0) > 0.9 * (x != 0).sum(axis=0)
        signals, tests = _signals(days.residuals(hidden=days.during(counts[:, events | found])))
        few = np.minimum(guesses, FEW_GUESSES)
        rates = FALSE_RATE / tests[:, None] / np.where(neighbours, few, guesses)
        # Once holidays are known to matter, it would be strange if all of them mattered alike.
        for i in chosen:
            if rules[i].rule == ANY_HOLIDAY:
                rates[:, counts[:, i] @ (x != 0) == (x != 0).sum(axis=0)] = HOLIDAY_RATE / tests[:, None]
        earlier, chosen = chosen, _forward(signals, x, rates) if len(signals) else {}
        if chosen.keys() == earlier.keys():
            break
    return tuple(
        Candidate(variable=rule, kept=i in chosen or rule.name in keep, importance=chosen.get(i, 0))
        for i, rule in enumerate(rules)
        if i in chosen or events[i] or rule.name in keep
    )


def _signals(residuals: Floats) -> tuple[Floats, Floats]:
    """Standardised series [signals, time] to test, and among how many like tests each one is."""
    scores = _standardised(residuals)
    alone = scores[:MOST_SERIES]
    if len(scores) < 2:
        return alone, np.ones(len(alone))
    filled, seen = np.nan_to_num(scores), (~np.isnan(scores)).sum(axis=0)
    loadings = np.linalg.eigh(filled[:MOST_SERIES] @ filled[:MOST_SERIES].T)[1][
        :, -min(COMPONENTS, len(scores) // 4 + 1) :
    ]
    pooled = np.vstack([filled.sum(axis=0), loadings.T @ filled[:MOST_SERIES]])
    pooled /= np.sqrt(np.where(seen > 0, seen, np.nan))
    pooled = _standardised(pooled - median(pooled)[:, None])
    return np.vstack([pooled, alone]), 2.0 * np.repeat([len(pooled), len(alone)], [len(pooled), len(alone)])


def _standardised(residuals: Floats) -> Floats:
    noise = spread(residuals)
    overall = np.sqrt(known_mean(residuals**2))
    noise = np.where(np.isnan(noise), overall[:, None], noise)  # of a sparse series
    scores = residuals[noise[:, 0] > ROUNDING] / noise[noise[:, 0] > ROUNDING]
    scores = SOFT_LIMIT * np.arcsinh(scores / SOFT_LIMIT)
    # Skewed residuals have a mean away from their median, which every common rule would seem to explain.
    return np.asarray(scores - known_mean(scores.clip(-SOFT_LIMIT, SOFT_LIMIT))[:, None], np.float32)


def _forward(signals: Floats, x: Floats, false_rates: Floats) -> dict[int, float]:
    """``x`` is [time, rules], and ``false_rates`` [signals, rules]."""
    known, left = (~np.isnan(signals)).astype(np.float32), np.nan_to_num(signals)
    on = (x != 0).astype(np.float32)
    sizes, occurrences = known @ x**2 + 1e-9, known @ on
    rates, which = np.unique(false_rates, return_inverse=True)
    freedom = PRIOR_OCCURRENCES + np.arange(-1, 60)
    bars = -stdtrit(freedom, rates[:, None] / 2)[which, occurrences.clip(max=len(freedom) - 1).astype(int)]
    bars[occurrences < 2] = np.inf
    total = (left**2).sum(axis=1) + 1e-9
    live = np.arange(x.shape[1])
    chosen: dict[int, float] = {}
    while len(live) and len(chosen) < MOST_RULES:
        slopes = left @ x[:, live] / sizes[:, live]
        explained = slopes**2 * sizes[:, live]
        scatter = (left**2 @ on[:, live] - explained).clip(0)
        variance = (PRIOR_OCCURRENCES + scatter) / (PRIOR_OCCURRENCES + occurrences[:, live] - 1)
        margins = np.sqrt(explained / variance) / bars[:, live]
        if margins.max() < 1:
            break
        best = int((np.where(margins >= 1, explained, 0).max(axis=0) * (1 - LATER_RULES * live / x.shape[1])).argmax())
        chosen[int(live[best])] = float((explained[:, best] / total).max())
        left -= slopes[:, best, None] * x[:, live[best]] * known
        live = live[(margins.max(axis=0) > 0.5) & (live != live[best])]
    return chosen
