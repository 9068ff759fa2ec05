"""Recipes, the searches that found them, and the one that a job stands on."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select

from siftcast.core.drift.policy import Promotion, SearchHistory
from siftcast.core.ensemble.recipe import Recipe, Score
from siftcast.core.spec.fingerprint import fingerprint
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import Calendar
from siftcast.store import tables
from siftcast.store.jobs import JobRow, recall
from siftcast.store.runs import Run


@dataclass(frozen=True)
class JobState:
    """What earlier cycles decided."""

    recipe: Recipe | None
    pinned: bool
    job_changed: bool
    search_history: SearchHistory
    drift_memory: bytes | None
    calendar: Calendar
    series_count: int  # in the last published run


@dataclass(frozen=True)
class SearchOutcome:
    """A finished search."""

    challenger: Recipe
    leaderboard: tuple[Score, ...]
    promotion: Promotion
    search_history: SearchHistory


def load_job_state(run: Run) -> JobState:
    with run.reading() as (connection, job):
        calendar = Calendar.model_validate(job.calendar)
        stored = connection.execute(select(tables.recipe).filter_by(recipe_id=job.recipe_id)).first()
        if stored is None:
            retired = select(tables.job.c.job_id).filter_by(name=job.name, retired_run_id=run.run_id)
            return JobState(None, False, connection.scalar(retired) is not None, SearchHistory(), None, calendar, 0)
        recipe, modelling = (
            Recipe.model_validate(stored.body),
            _modelling(run.job, job, stored.modelling.get("events_until")),
        )
        search_history = SearchHistory.model_validate(recall(connection, job.job_id, "search_history"))
        memory = connection.scalar(select(tables.memo.c.data).filter_by(job_id=job.job_id, name="drift"))
        count = connection.scalar(select(tables.run.c.forecast_series).filter_by(run_id=job.published_run_id))
    if modelling["calendar"] != stored.modelling["calendar"]:  # the periods have new numbers
        recipe, search_history, memory = recipe.model_copy(update={"since": None}), SearchHistory(), None
    return JobState(
        recipe, bool(job.pinned_run_id), modelling != stored.modelling, search_history, memory, calendar, count
    )


def save_search(connection: Connection, job: JobRow, run: Run, searched: SearchOutcome | str) -> int:
    """Record a search, or the sentence that says how it failed. Returns the id of the recipe to publish."""
    record = insert(tables.search).values(run_id=run.run_id, incumbent_id=job.recipe_id)
    if isinstance(searched, str):
        connection.execute(record.values(promoted=False, decision=searched, added=[], dropped=[], leaderboard=[]))
        return int(job.recipe_id)
    promotion = searched.promotion.model_dump(mode="json")
    challenger_id = _save_recipe(
        connection, run.run_id, searched.challenger, _modelling(run.job, job, f"{run.as_of:%Y-%m-%d}")
    )
    connection.execute(
        record.values(
            challenger_id=challenger_id,
            decision=promotion["sentence"],
            challenger_score=promotion["challenger"],
            incumbent_score=promotion["incumbent"],
            leaderboard=[score.model_dump(mode="json") for score in searched.leaderboard],
            **{name: promotion[name] for name in ("promoted", "added", "dropped")},
        )
    )
    return challenger_id if searched.promotion.promoted else int(job.recipe_id)


def _save_recipe(connection: Connection, run_id: int, recipe: Recipe, modelling: dict[str, Any]) -> int:
    body = recipe.model_dump(mode="json")
    row = {"run_id": run_id, "model": recipe.label, "expected": body["expected"], "modelling": modelling, "body": body}
    recipe_id: int = connection.execute(insert(tables.recipe).returning(tables.recipe.c.recipe_id), row).scalar_one()
    if rows := [{"feature": c.variable.name, "kept": c.kept, "importance": c.importance} for c in recipe.candidates]:
        connection.execute(insert(tables.candidate).values(recipe_id=recipe_id), rows)
    return recipe_id


def _modelling(job: Job, row: JobRow, events_until: str | None) -> dict[str, Any]:
    """All that a recipe depends on: the job's settings, and the calendar that was worked out."""
    calendar = Calendar.model_validate(row.calendar).model_dump(mode="json", exclude_defaults=True)
    return fingerprint(job, "recipe", events_until) | {"calendar": calendar}
