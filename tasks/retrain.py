"""Fit the recipe to the newest data, and forecast."""

from siftcast.core.data.dataset import Dataset
from siftcast.core.data.table import forecast_table
from siftcast.core.engine.forecast import forecast
from siftcast.core.engine.parallel import Mapper
from siftcast.core.engine.recipe import Recipe
from siftcast.core.scoring import with_baseline
from siftcast.store.publishing import Publication
from siftcast.store.runs import Run
from siftcast.tasks.step import Host, step


@step("retrain")
def retrain(host: Host, run: Run, dataset: Dataset, recipe: Recipe, mapper: Mapper) -> Publication:
    host.log(f"Retraining {recipe.label} on {len(recipe.variables)} variables")
    result = forecast(dataset.panel, recipe, mapper=mapper)
    run.notes.extend(result.notes)
    table = forecast_table(dataset.panel, result.values, run.job.horizon)
    return Publication(with_baseline(table, dataset.panel), dataset.states_after(result.fallbacks))
