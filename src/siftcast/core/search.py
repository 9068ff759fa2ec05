"""A search: reduce the variables, backtest the models, and write down the best blend as a recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from siftcast.core.data.distribution import Distribution
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.calibration import UNCALIBRATED
from siftcast.core.ensemble.fitted import LONGEST_HISTORY, TRAINING_CELLS, recent, sample_of
from siftcast.core.ensemble.recipe import Candidate, Member, Recipe, Score, kept_variables
from siftcast.core.evaluate.backtest import Backtest, Windows
from siftcast.core.evaluate.comparison import Comparison, compare
from siftcast.core.evaluate.competition import Competition
from siftcast.core.features.catalogue import catalogue
from siftcast.core.features.prepared import Prepared
from siftcast.core.features.rules import CalendarRule
from siftcast.core.models.registry import SMOOTHING, candidate_models, class_of
from siftcast.core.models.training import Training
from siftcast.core.parallel import Mapper, local_map
from siftcast.core.selection.calendar import select_rules
from siftcast.core.selection.study.run import adopted_subset
from siftcast.core.selection.variables import select_variables
from siftcast.core.spec.job import Task

EFFORT = {"low": 0.25, "normal": 1.0, "high": 4.0}
MOST_SERIES = 3_000
# More training pays only where trees or the network clearly beat the line.
NONLINEAR, MORE_TRAINING = 0.92, 2.5


@dataclass(frozen=True)
class Search:
    recipe: Recipe
    leaderboard: tuple[Score, ...] = ()  # best first; empty when the history was too short for a backtest
    backtest: tuple[Backtest, Distribution] | None = None  # with the recipe's out-of-sample forecast

    def against(self, incumbent: Recipe, mapper: Mapper = local_map) -> Comparison | None:
        return compare(incumbent, self.recipe, *self.backtest, mapper) if self.backtest else None


def search(
    panel: Panel,
    task: Task,
    *,
    since: int | None = None,
    mapper: Mapper = local_map,
    progress: Callable[[str], None] = lambda _: None,
) -> Search:
    """``since`` is the period of a suspected break; discounting the history before it is then tried as well."""
    now, effort, keep = panel.now, EFFORT[task.effort], task.features.keep
    panel = sample_of(recent(panel, LONGEST_HISTORY), TRAINING_CELLS * max(effort, 1), MOST_SERIES)
    offered = catalogue(panel, task)
    variables = tuple(variable for variable in offered if variable.inputs)
    rules = [variable for variable in offered if isinstance(variable, CalendarRule)]
    progress(f"Reducing {len(variables)} variables and {len(rules)} calendar rules")
    calendar = select_rules(panel, rules, task.holidays, keep)
    known = {"steps": panel.steps, "holidays": task.holidays, "tuned_until": now}
    windows = Windows.of(panel, since)
    if windows is None:
        unused = tuple(Candidate(variable=variable, kept=False, importance=0) for variable in variables)
        members = (Member(model=SMOOTHING, weight=1),)
        return Search(Recipe(candidates=unused + calendar, members=members, calibration=UNCALIBRATED, **known))

    # The recipe's rules are chosen on every occurrence there is. The backtest's must not have seen its windows.
    earlier = select_rules(panel.between(0, windows.cutoff), rules, task.holidays, keep) if calendar else ()
    test = Backtest(Prepared.fit(panel, kept_variables(earlier), task.holidays, windows.cutoff), windows)
    training = Training(test.earlier, variables, effort, since)
    candidates = select_variables(training, keep, reduce=task.reduction is True)
    if isinstance(task.reduction, str):
        subset = adopted_subset(panel, task, task.reduction)
        candidates = tuple(c.model_copy(update={"kept": c.variable.name in subset}) for c in candidates)
    kept, models = kept_variables(candidates), candidate_models(task)
    progress(f"Backtesting {len(models)} models on {len(kept)} variables")
    results = []
    for start in [since, None] if since is not None and since - panel.start < windows.cutoff else [since]:
        winner, scores = Competition(test, models, test.run(models, kept, effort, start, mapper)).result()
        read = {column for member in winner.members for column in class_of(member.model).reads(kept)}
        recipe = Recipe(
            candidates=(*(c.model_copy(update={"kept": c.kept and c.variable in read}) for c in candidates), *calendar),
            members=winner.members,
            calibration=winner.calibration,
            effort=effort * (MORE_TRAINING if _is_nonlinear(scores) else 1),
            expected=scores[0],
            since=start,
            **known,
        )
        leaderboard = tuple(sorted(scores, key=lambda score: score.mase))
        results.append((scores[0].mase, Search(recipe, leaderboard, (test, winner.forecast))))
    return min(results, key=lambda result: result[0])[1]


def _is_nonlinear(scores: list[Score]) -> bool:
    mase = {score.model: score.mase for score in scores}
    return min(mase.get("boosted_trees", inf), mase.get("network", inf)) < NONLINEAR * mase.get("linear", 0)
