"""The study: each method reduces the variables, then every subset meets the full set under one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from siftcast.core.arrays import Floats, Mask
from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.features.catalogue import catalogue
from siftcast.core.features.encoding import with_holidays
from siftcast.core.features.variable import Variable
from siftcast.core.models.estimators import BUILT_IN, Regressor, regressor
from siftcast.core.selection.elimination import eliminate, held_out, predictors
from siftcast.core.selection.lasso import lasso_subsets
from siftcast.core.selection.study.split import Split
from siftcast.core.selection.study.window import MAX_ROWS, Forecasts, Window
from siftcast.core.selection.subsets import Selection, Trail, choose, sample
from siftcast.core.selection.tuning import tune
from siftcast.core.spec.job import Task
from siftcast.core.spec.modelling import Model
from siftcast.core.spec.study import Study

FULL_SET, CHOSEN = "all", "chosen"
_JUDGES = {"l1": "linear"}  # any other method is named after its model
_MAX_SERIES = 1_000
_ORIGINS = 12
_VALIDATED_VALUES = 4_000


@dataclass(frozen=True)
class Findings:
    """``comparison`` has the full set and then each method's subset; the test forecasts are in the same order."""

    panel: Panel  # the series that were studied
    variables: tuple[Variable, ...]
    holidays: str | None
    split: Split
    methods: dict[str, Selection]
    model: str  # the one under which the subsets are compared
    comparison: Selection
    one_step: Forecasts
    dynamic: Forecasts

    @property
    def names(self) -> list[str]:
        return [FULL_SET, *self.methods]


def run_study(
    panel: Panel,
    task: Task,
    *,
    estimators: Sequence[Model | Regressor] = (),
    progress: Callable[[str], None] = lambda text: None,
) -> Findings:
    """``estimators`` replace the task's own, and may be scikit-learn objects. Nothing is chosen on the test window."""
    study = task.study
    estimators = (estimators or study.estimators) if "pfi" in study.methods else ()
    named = study.compare_with or next((model for model in task.models if _is_regressor(model)), None)
    for model in (*estimators, named):
        if isinstance(model, Model):
            regressor(model)  # refuses a wrong setting before the long part
    panel, variables, split, forced = _setting(panel, task)
    methods = _methods(task.study, estimators, split, forced)
    with threadpool_limits(1):
        validation = Window(panel, variables, split.validation, split.test, panel.size)
        validate = partial(_validate, validation, task.horizon if study.dynamic else 1)
        trails, selections = {}, {}
        for name, method in methods.items():
            progress(f"Reducing {len(variables)} variables: {name}")
            trails[name] = method(validation.x, validation.y)
            selections[name] = validate(trails[name])

        best = min(selections, key=lambda name: selections[name].error)
        judge, model = (regressor(named), _label(named)) if named else (trails[best].estimator, _JUDGES.get(best, best))
        progress(f"Comparing the subsets under {model}")
        subsets: Mask = np.array([np.ones_like(forced), *(selection.kept for selection in selections.values())])
        comparison = validate(Trail(subsets, judge, [{}] * len(subsets)))

        length = split.stop - split.test
        test = Window(panel, variables, split.test, split.stop, max(MAX_ROWS // length, 1))
        models = predictors(judge, subsets, test.x, test.y)
        steps = min(task.horizon, length)
        one_step = test.one_step(models)
        dynamic = test.dynamic(models, np.arange(split.test - 1, split.stop - 1, steps), steps)
    return Findings(panel, variables, task.holidays, split, selections, model, comparison, one_step, dynamic)


def adopted_subset(panel: Panel, task: Task, name: str) -> set[str]:
    """The variables of the study's subset of that name, or of the one that it chooses."""
    if name == CHOSEN:
        found = run_study(panel, task)
        variables, subset = found.variables, found.comparison.kept
    else:
        panel, variables, split, forced = _setting(panel, task)
        study = task.study.model_copy(update={"methods": ("l1", "pfi")})
        methods = _methods(study, task.study.estimators, split, forced)
        if name not in (*methods, FULL_SET):
            raise UsageError(f"reduction: the study has no subset '{name}'. Use {', '.join(methods)} or {CHOSEN}.")
        window = Window(panel, variables, split.validation, split.test, panel.size)
        horizon = task.horizon if study.dynamic else 1
        subset = (
            _validate(window, horizon, methods[name](window.x, window.y)).kept if name in methods else forced | True
        )
    return {variable.name for variable, kept in zip(variables, subset, strict=True) if kept}


def _setting(panel: Panel, task: Task) -> tuple[Panel, tuple[Variable, ...], Split, Mask]:
    """The series to study, the variables, the windows, and the variables that are never dropped."""
    split = Split.of(panel, task.horizon, task.study)
    started = np.flatnonzero((~np.isnan(panel.y[:, : split.validation])).sum(axis=1) > 1)
    panel = panel.take(started[sample(len(started), _MAX_SERIES)]) if len(started) else panel
    variables = catalogue(panel, task, rules=False)
    forced = np.isin([variable.name for variable in variables], task.features.keep)
    return with_holidays(panel, task.holidays), variables, split, forced


def _methods(
    study: Study, estimators: Sequence[Model | Regressor], split: Split, forced: Mask
) -> dict[str, Callable[[Floats, Floats], Trail]]:
    def by_lasso(x: Floats, y: Floats) -> Trail:
        subsets, penalties = lasso_subsets(x, y, forced)
        return Trail(subsets, regressor(Model(name="linear")), [{"alpha": penalty} for penalty in penalties])

    def by_elimination(model: Model | Regressor, x: Floats, y: Floats) -> Trail:
        estimator, settings = tune(model, *held_out(x, y))
        subsets = eliminate(estimator, x, y, floor=study.floor(split.stop), step=study.step, forced=forced)[0]
        return Trail(subsets, estimator, [settings] * len(subsets))

    methods: dict[str, Callable[[Floats, Floats], Trail]] = {"l1": by_lasso} if "l1" in study.methods else {}
    for model in estimators:
        name = _label(model)
        methods[name + (f"_{len(methods) + 1}" if name in methods else "")] = partial(by_elimination, model)
    return methods


def _validate(window: Window, horizon: int, trail: Trail) -> Selection:
    """Refit on each subset, forecast the horizon from origins all over the window, and choose."""
    models = predictors(trail.estimator, trail.subsets, window.x, window.y)
    steps = min(horizon, window.panel.width - window.first)
    if steps == 1:
        losses = window.one_step(models, _VALIDATED_VALUES).losses
    else:
        count = max(_ORIGINS, min((window.panel.width - window.first) // steps, 5 * _ORIGINS))
        origins = np.unique(np.linspace(window.first - 1, window.panel.width - 1 - steps, count).astype(int))
        losses = window.dynamic(models, origins, steps, _VALIDATED_VALUES).losses
    chosen = choose(trail.subsets, losses)
    return Selection(trail.subsets, np.sqrt(losses.mean(axis=1)), chosen, trail.settings[chosen])


def _is_regressor(model: Model) -> bool:
    return model.name in BUILT_IN or "." in model.name


def _label(model: Model | Regressor) -> str:
    name = model.name.rpartition(".")[2] if isinstance(model, Model) else type(model).__name__
    return "gbt" if name == "boosted_trees" else name
