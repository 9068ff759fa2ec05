"""The variable-reduction study, from Python."""

import warnings
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

import pandas as pd

from siftcast.api import Names, prepare
from siftcast.core.data.panel import Panel
from siftcast.core.errors import UsageError
from siftcast.core.models.estimators import Regressor
from siftcast.core.selection.study.result import StudyResult
from siftcast.core.selection.study.run import run_study
from siftcast.core.spec.job import Task
from siftcast.core.spec.modelling import Model
from siftcast.core.spec.study import Study
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import checked, read_as_of, split_settings

Method = Literal["l1", "pfi"]


def reduce(
    frame: pd.DataFrame | pd.Series,
    horizon: int = 1,
    *,
    id: Names = None,
    time: Names = None,
    target: str | int | None = None,
    known: Names = None,
    past: Names = None,
    as_of: datetime | str | None = None,
    method: Method | None = None,
    estimator: str | Regressor | list[str | Regressor] | None = None,
    **settings: Any,
) -> StudyResult:
    """Find the variables that are needed to forecast ``frame`` for ``horizon`` periods.

    Columns and ``settings`` are as in ``forecast``; ``features`` names the candidates. The keys of a job file's
    ``study``, such as ``keep_at_least`` and ``test``, are keywords here. ``method`` runs only the lasso or only the
    elimination. ``estimator`` is what to eliminate with: "linear", "knn", "gbt", "svr", "tree", any scikit-learn
    regressor, or a list of these.
    """
    if rules := {key: settings.pop(key) for key in Study.model_fields if key in settings}:
        settings["study"] = settings.get("study", {}) | rules
    task, reading = split_settings(horizon=horizon, id=id, time=time, target=target, known=known, past=past, **settings)
    study = planned(task, method, estimator)
    prepared = prepare(pull_frame(frame, task, reading), task, read_as_of(as_of))
    for message in prepared.warnings:
        warnings.warn(message, stacklevel=2)
    return study(prepared.dataset.panel)


def planned(
    task: Task, method: Method | None, estimator: Any, progress: Callable[[str], None] = lambda _: None
) -> Callable[[Panel], StudyResult]:
    """The task's study, narrowed to a method or to estimators. A wrong choice is refused before any data is read."""
    given = [] if estimator is None else list(estimator) if isinstance(estimator, list | tuple) else [estimator]
    if given and method == "l1":
        raise UsageError("l1 always uses the lasso; leave out the estimator, or use the method pfi")
    methods = checked(Study, {"methods": method or ("pfi" if given else task.study.methods)}).methods
    task = task.model_copy(update={"study": task.study.model_copy(update={"methods": methods})})
    estimators = [_as_in_job(task, each) if isinstance(each, str) else each for each in given]
    return lambda panel: StudyResult(run_study(panel, task, estimators=estimators, progress=progress), panel)


def _as_in_job(task: Task, name: str) -> Model:
    """The estimator of that name, with any settings that the study gives it."""
    bare = checked(Study, {"estimators": name}).estimators[0]
    return next((model for model in task.study.estimators if model.name == bare.name), bare)
