"""Recipes hold variables by class, and calibrations at fifteen quantile levels."""

from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"

Json = dict[str, Any]

# The normal scores of the seven old levels, and of the fifteen new ones.
OLD_SCORES = [-1.645, -1.282, -0.674, 0, 0.674, 1.282, 1.645]
NEW_SCORES = [-1.645, -1.282, -0.954, -0.674, -0.319, 0, 0.319, 0.674, 0.954, 1.282, 1.645]
TAIL = np.array([1.32, 3.42])  # how far the two new outer knots lie beyond the old last, in its gap to the one before
# A built-in name with settings used to mean the plain library regressor.
LIBRARY_MODELS: dict[str, tuple[str, Json]] = {
    "linear": ("sklearn.linear_model.Ridge", {}),
    "boosted_trees": ("lightgbm.LGBMRegressor", {"num_leaves": 8, "min_child_samples": 10}),
}


def upgrade() -> None:
    op.execute("UPDATE siftcast_memo SET name = 'search_history' WHERE name = 'ledger'")
    op.execute("ALTER TABLE siftcast_recipe RENAME COLUMN promise TO expected")
    recipe = sa.table(
        "siftcast_recipe", sa.column("recipe_id"), sa.column("body", sa.JSON), sa.column("modelling", sa.JSON)
    )
    connection = op.get_bind()
    for recipe_id in connection.scalars(sa.select(recipe.c.recipe_id)).all():
        this = recipe.c.recipe_id == recipe_id
        body, modelling = connection.execute(sa.select(recipe.c.body, recipe.c.modelling).where(this)).one()
        connection.execute(sa.update(recipe).where(this).values(body=_recipe(body, modelling.get("holidays"))))


def _recipe(old: Json, holidays: str | None) -> Json:
    return {key: value for key, value in old.items() if key != "promise"} | {
        "candidates": [each | {"variable": _variable(each["variable"])} for each in old["candidates"]],
        "members": [each | {"model": _model(each["model"])} for each in old["members"]],
        "calibration": old["calibration"] | {"shapes": [_shape(shape[1:]) for shape in old["calibration"]["shapes"]]},
        "expected": old["promise"],
        "holidays": holidays,
    }


def _model(old: Json) -> Json:
    if old["name"] not in LIBRARY_MODELS or not old["settings"]:
        return old
    path, defaults = LIBRARY_MODELS[old["name"]]
    return {"name": path, "settings": defaults | old["settings"]}


def _shape(old: list[float]) -> list[float]:
    low, high = old[0] - (old[1] - old[0]) * TAIL[::-1], old[-1] + (old[-1] - old[-2]) * TAIL
    return [float(value) for value in (*low, *np.interp(NEW_SCORES, OLD_SCORES, old), *high)]


def _variable(old: Json) -> Json:
    size, count, source = int(old["size"]), old["count"], old["source"]
    column = {"column": "holidays:" if source.startswith("holidays:") else source.removeprefix("bend:")}
    column["curved"] = source.startswith("bend:")
    seasons = {"season": size, "count": count}
    kinds: dict[str, tuple[str, Json]] = {
        "lag": ("Lag", {"size": size}),
        "rolling_mean": ("RollingMean", {"size": size}),
        "rolling_std": ("RollingStd", {"size": size}),
        "signal": ("LevelToScale", {}),
        "noise": ("Noise", {"size": count, "lag": size}),
        "age": ("HistoryShare", {"size": size}),
        "seasonal_lag": ("SeasonalLag", seasons),
        "seasonal_mean": ("SeasonalMean", seasons),
        "seasonal_change": ("SeasonalChange", seasons | {"smooth": old["detail"] == "smooth"}),
        "calendar": ("CalendarField", {"field": source}),
        "trend": ("Trend", {"first": 0}),
        "wave": ("Fourier", {"function": old["detail"], "length": old["size"], "field": source}),
        "known": ("Known", column | {"lag": size}),
        "known_mean": ("KnownMean", column | {"size": size}),
        "known_change": ("KnownChange", column),
        "past": ("Past", column | {"lag": size}),
        "past_change": ("PastChange", column | {"lag": size, "size": count}),
    }
    kind, fields = kinds[old["kind"]]
    name = old["name"].removeprefix(source if old["kind"] in ("known", "past") else "")
    return {"kind": kind, **fields, "suffix": name[len(name.rstrip("_")) :]}
