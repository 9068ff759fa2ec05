"""A search: reduce the variables, backtest the models, and write down the best blend as a recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from siftcast.core.arrays import Floats
from siftcast.core.data.panel import Panel
from siftcast.core.engine.backtest import Backtest, Windows, searchable
from siftcast.core.engine.blend import centre_of, combine, fit_weights
from siftcast.core.engine.catalogue import catalogue
from siftcast.core.engine.distribution import UNCALIBRATED, calibrate
from siftcast.core.engine.members import EFFORT, SMOOTHING, Prepared, candidate_models, kind_of
from siftcast.core.engine.parallel import Mapper, local_map
from siftcast.core.engine.recipe import Calibration, Candidate, Member, Recipe, Score
from siftcast.core.engine.sift import sift
from siftcast.core.engine.training import error_weights
from siftcast.core.spec.modelling import Model, Modelling


@dataclass(frozen=True)
class Search:
    recipe: Recipe
    leaderboard: tuple[Score, ...]  # best first; empty when the history was too short for a backtest


@dataclass(frozen=True)
class Entry:
    members: tuple[Member, ...]
    calibration: Calibration
    score: Score


def quiet(_: str) -> None:
    """Report no progress."""


def search(
    panel: Panel,
    modelling: Modelling,
    *,
    since: int | None = None,
    mapper: Mapper = local_map,
    progress: Callable[[str], None] = quiet,
) -> Search:
    """``since`` is the period of a suspected break; discounting the history before it is then tried as well."""
    panel = searchable(panel)
    variables, effort = catalogue(panel, modelling), EFFORT[modelling.effort]
    windows = Windows.of(panel, since)
    if windows is None:
        members = (Member(model=SMOOTHING, weight=1),)
        unused = tuple(Candidate(variable=variable, kept=False, importance=0) for variable in variables)
        return Search(Recipe(candidates=unused, members=members, calibration=UNCALIBRATED, steps=panel.steps), ())

    progress(f"Sifting {len(variables)} variables")
    earlier = Prepared.of(panel, variables, windows.cutoff).training(variables, effort, since)
    candidates = sift(earlier, modelling.features.keep, reduce=modelling.reduction)
    test = Backtest(panel, windows, tuple(c.variable for c in candidates if c.kept))
    models = candidate_models(modelling)
    progress(f"Backtesting {len(models)} models on {len(test.variables)} variables")
    testable = since is not None and since - panel.start < windows.cutoff
    results = []
    for start in [since, None] if testable else [since]:
        winner, entries = _compete(test, models, test.run(models, effort, start, mapper))
        read = {variable for member in winner.members for variable in kind_of(member.model).reads(test.variables)}
        recipe = Recipe(
            candidates=tuple(c.model_copy(update={"kept": c.variable in read}) for c in candidates),
            members=winner.members,
            calibration=winner.calibration,
            steps=panel.steps,
            effort=effort,
            promise=winner.score,
            since=start,
        )
        results.append(
            (winner.score.mase, Search(recipe, tuple(sorted((e.score for e in entries), key=lambda s: s.mase))))
        )
    return min(results, key=lambda result: result[0])[1]


def _compete(test: Backtest, models: Sequence[Model], forecasts: Sequence[Floats]) -> tuple[Entry, list[Entry]]:
    """The winner, and every entry: each model alone, and their blend. The first model is seasonal naive."""

    def enter(weights: dict[int, float]) -> Entry:
        blend = combine([forecasts[i] for i in weights], list(weights.values()))
        calibration = calibrate(test.rows, blend, test.windows.evidence)
        name = "blend" if len(weights) > 1 else models[next(iter(weights))].name
        members = tuple(Member(model=models[i], weight=weight) for i, weight in weights.items())
        return Entry(members, calibration, test.score(name, blend, calibration))

    entries = [enter({i: 1.0}) for i in range(len(models))]
    favourite = entries[-1]
    if len(models) > 2:
        favourite = enter(_blend_weights(test, models, forecasts))
        if len(favourite.members) > 1:
            entries.append(favourite)
    # A single model has to beat the blend by more than luck would explain.
    best = min(entries, key=lambda entry: entry.score.pinball)
    luck = 0.02 + 1 / np.sqrt(test.windows.evidence)
    return (best if best.score.pinball < favourite.score.pinball * (1 - luck) else favourite), entries


def _blend_weights(test: Backtest, models: Sequence[Model], forecasts: Sequence[Floats]) -> dict[int, float]:
    """By position. Seasonal naive, the first, takes part only when no other model beats it."""
    actual = test.rows.actual()
    scored = np.isfinite(actual)
    errors = np.array([(centre_of(forecast) - actual)[scored] for forecast in forecasts]).clip(-50, 50)
    importance = np.broadcast_to(error_weights(test.rows)[:, None], actual.shape)[scored]
    first = int((np.abs(errors) @ importance).argmin() > 0)
    sturdy = np.array([model == SMOOTHING for model in models[first:]])
    weights = fit_weights(errors[first:], importance, test.windows.evidence, sturdy)
    return {i: float(weight) for i, weight in enumerate(weights, first) if weight > 0}
