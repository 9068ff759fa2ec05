"""Fit the recipe to the newest data, and forecast."""

from collections.abc import Sequence

from siftcast.core.data.dataset import Dataset
from siftcast.core.data.scope import Needs
from siftcast.core.ensemble.forecast import forecast
from siftcast.core.ensemble.recipe import Recipe
from siftcast.core.evaluate.live import with_baseline
from siftcast.core.features.prepared import Prepared
from siftcast.core.parallel import Mapper
from siftcast.core.planning.overrides import Override
from siftcast.core.planning.plan import make_plan
from siftcast.core.planning.spans import periods_under_way
from siftcast.store.loading import load_history
from siftcast.store.publishing import Publication
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("retrain")
def retrain(
    host: Host,
    run: Run,
    dataset: Dataset,
    recipe: Recipe,
    features: Prepared | None,
    overrides: Sequence[Override],
    mapper: Mapper,
) -> Publication:
    host.log(f"Retraining {recipe.label} on {len(recipe.variables)} variables")
    result = forecast(dataset.panel, recipe, mapper=mapper, features=features)
    totals = run.job.totals
    under_way = periods_under_way(totals, dataset.panel.calendar) if totals else 0
    history = load_history(run, under_way, Needs(recent=under_way, series=dataset.panel.ids))[0] if totals else None
    plan = make_plan(dataset.panel, result.distribution, run.job, overrides, history)
    run.notes.extend((*result.notes, *plan.notes))
    return Publication(with_baseline(plan.forecasts, dataset.panel), dataset.states_after(result.fallbacks), plan)
