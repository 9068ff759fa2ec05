"""Closed holidays by their English names, and ids without the characters that nobody can see."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"

ODD_SPACE = "[\u00a0\u2000-\u200a\u202f]"
INVISIBLE = "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
YEARS = range(2015, 2035)  # enough to meet each holiday on every weekday

job = sa.table("siftcast_job", sa.column("job_id"), sa.column("calendar", sa.JSON))
memo = sa.table("siftcast_memo", sa.column("job_id"), sa.column("name"), sa.column("value", sa.JSON))
recipe = sa.table("siftcast_recipe", sa.column("recipe_id"), sa.column("modelling", sa.JSON))
series = sa.table("siftcast_series_key", sa.column("job_id"), sa.column("series_key"), sa.column("name"))


def upgrade() -> None:
    connection = op.get_bind()
    for job_id, calendar in connection.execute(sa.select(job)).all():
        if english := _in_english(calendar):
            connection.execute(job.update().filter_by(job_id=job_id).values(calendar=english))
    for job_id, name, value in connection.execute(sa.select(memo).filter_by(name="checks")).all():
        if english := _in_english(value["calendar"]):
            connection.execute(
                memo.update().filter_by(job_id=job_id, name=name).values(value=value | {"calendar": english})
            )
    for recipe_id, modelling in connection.execute(sa.select(recipe)).all():
        if english := _in_english(modelling.get("calendar")):
            connection.execute(
                recipe.update().filter_by(recipe_id=recipe_id).values(modelling=modelling | {"calendar": english})
            )

    stored = connection.execute(sa.select(series)).all()
    taken = {(job_id, name) for job_id, _, name in stored}
    for job_id, key, name in stored:
        plain = re.sub(INVISIBLE, "", re.sub(ODD_SPACE, " ", name)).strip()
        if plain and (job_id, plain) not in taken:  # where both spellings were stored, the plain one goes on
            taken.add((job_id, plain))
            connection.execute(series.update().filter_by(job_id=job_id, series_key=key).values(name=plain))


def _in_english(calendar: dict[str, Any] | None) -> dict[str, Any] | None:
    """The calendar with its holidays translated from whichever language the locale gave; None if it has none."""
    if not (calendar and calendar.get("closed_holidays")):
        return None
    import holidays

    code, _, region = calendar["country"].upper().partition("-")
    english = holidays.country_holidays(code, region or None, YEARS, language="en_US")
    names = {
        name: english[day]
        for language in (*english.supported_languages, "en_US")
        for day, name in holidays.country_holidays(code, region or None, YEARS, language=language).items()
    }
    return calendar | {"closed_holidays": sorted({names.get(name, name) for name in calendar["closed_holidays"]})}
