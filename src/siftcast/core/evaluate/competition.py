"""Models alone and blended, on one backtest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.data.distribution import Distribution
from siftcast.core.ensemble.calibration import calibrate, distribution
from siftcast.core.ensemble.recipe import Calibration, Member, Score
from siftcast.core.ensemble.weights import Blend, centre_of, fit_weights
from siftcast.core.evaluate.backtest import Backtest
from siftcast.core.models.registry import class_of
from siftcast.core.models.training import error_weights
from siftcast.core.spec.modelling import Model

LARGEST_ERROR = 8  # in a window's scales; no model foresees a shock, so it must not decide the weights
MOST_BUDGETED = 0.8  # of the weight; the other members must be there for the series that it leaves out


@dataclass(frozen=True)
class Entry:
    members: tuple[Member, ...]
    calibration: Calibration
    forecast: Distribution


@dataclass(frozen=True)
class Competition:
    """``forecasts`` are those of ``models``, the first of which is seasonal naive."""

    test: Backtest
    models: Sequence[Model]
    forecasts: Sequence[Floats]

    def result(self) -> tuple[Entry, list[Score]]:
        """The winner, and the leaderboard with the winner's score first.

        The winner's forecast is cross-fitted: each half of the windows is forecast with the weights and the
        calibration of the other half. So its score is out of sample.
        """
        test, evidence = self.test, self.test.windows.evidence
        tried = [{i: 1.0} for i in range(len(self.models))]
        if len(self.models) > 2 and len(blend := self._weights(test.actual, evidence)) > 1:
            tried.append(blend)
        entries = [self._enter(weights, test.actual, evidence) for weights in tried]
        names = [*(model.name for model in self.models), "blend"]
        heard = {name for name, entry in zip(names, entries, strict=False) if np.isfinite(entry.forecast.mean).any()}
        scores = [test.score(name, entry.forecast) for name, entry in zip(names, entries, strict=False)]
        # A single model has to beat the blend by more than chance would explain.
        losses = [
            np.inf if np.isnan(entry.forecast.mean).any() else s.pinball
            for entry, s in zip(entries, scores, strict=True)
        ]
        best, blended = int(np.argmin(losses)), len(tried[-1]) > 1 or len(self.models) <= 2
        if blended and (np.isinf(losses[-1]) or losses[best] >= losses[-1] * (0.98 - 1 / np.sqrt(evidence))):
            best = len(scores) - 1

        second = test.windows.halves(test.rows.shape[1])
        halves = []
        for cells in (~second, second):
            other = np.where(cells, np.nan, test.actual)
            weights = self._weights(other, evidence / 2) if len(tried[best]) > 1 else tried[best]
            halves.append(self._enter(weights, other, evidence / 2).forecast)
        knots, mean = (
            np.where(second[..., None], halves[1].knots, halves[0].knots),
            np.where(second, halves[1].mean, halves[0].mean),
        )
        unseen = replace(halves[0], knots=knots, mean=mean)
        own = test.score(scores.pop(best).model, unseen)
        return replace(entries[best], forecast=unseen), [own, *(score for score in scores if score.model in heard)]

    def _enter(self, weights: dict[int, float], actual: Floats, evidence: float) -> Entry:
        blend = Blend.of([self.forecasts[i] for i in weights], list(weights.values()))
        calibration = calibrate(self.test.rows, actual, blend, evidence)
        members = tuple(Member(model=self.models[i], weight=weight) for i, weight in weights.items())
        return Entry(members, calibration, distribution(self.test.prepared, self.test.rows, blend, calibration))

    def _weights(self, actual: Floats, evidence: float) -> dict[int, float]:
        """By position. A budgeted member is weighed against the blend of the others, on the cells that it has."""
        kinds = [class_of(model) for model in self.models]
        errors = np.array([centre_of(forecast) - actual for forecast in self.forecasts])
        errors -= np.sign(errors) * (np.fmin.reduce(np.abs(errors)) - LARGEST_ERROR).clip(0)
        importance = np.broadcast_to(error_weights(self.test.rows)[:, None], actual.shape)

        def weigh(errors: Floats, local: list[bool]) -> Floats:
            scored = np.isfinite(errors).all(axis=0)
            actuals = max(int(np.isfinite(actual).sum()), 1)
            share = np.sqrt(scored.sum() / actuals)
            return fit_weights(errors[:, scored].clip(-50, 50), importance[scored], evidence * share, np.array(local))

        whole = [i for i, kind in enumerate(kinds) if i and not kind.budgeted] or [0]  # seasonal naive, if nothing else
        weights = np.zeros(len(kinds))
        weights[whole] = weigh(errors[whole], [not kinds[i].pooled for i in whole])
        blend = np.tensordot(weights[whole], errors[whole], axes=1)
        for i in np.flatnonzero([kind.budgeted for kind in kinds]):
            share = min(weigh(np.array([blend, errors[i]]), [False, False])[1], MOST_BUDGETED)
            weights *= 1 - share
            weights[i] = share
        return {i: float(weight) for i, weight in enumerate(weights) if weight > 0}
