"""Deleting a job, and renaming one. The caller holds the lock of each name."""

from sqlalchemy import Engine, delete, select, update

from siftcast.core.errors import UsageError
from siftcast.store import tables
from siftcast.store.database import writing
from siftcast.store.jobs import find_job, job_names


def remove_job(engine: Engine, name: str) -> None:
    """Delete all that the job stored, under its earlier settings too."""
    job_ids = select(tables.job.c.job_id).filter_by(name=name)
    run_ids = select(tables.run.c.run_id).where(tables.run.c.job_id.in_(job_ids))
    recipe_ids = select(tables.recipe.c.recipe_id).where(tables.recipe.c.run_id.in_(run_ids))
    owners = {"job_id": job_ids, "run_id": run_ids, "recipe_id": recipe_ids}
    last = [tables.recipe, tables.run, tables.job]  # every other table finds its rows through these
    with writing(engine) as connection:
        find_job(connection, name)
        for table in [table for table in reversed(tables.metadata.sorted_tables) if table not in last] + last:
            key = next(key for key in owners if key in table.c)
            connection.execute(delete(table).where(table.c[key].in_(owners[key].correlate(None))))


def rename_job(engine: Engine, name: str, new_name: str) -> None:
    with writing(engine) as connection:
        find_job(connection, name)
        if new_name in job_names(connection):
            raise UsageError(f"There is a job {new_name} already. Choose another name, or remove that job first.")
        connection.execute(update(tables.job).filter_by(name=name).values(name=new_name))
