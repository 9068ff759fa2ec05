"""A block names its series, and leaves out those that have no value in its stretch of time."""

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"


def upgrade() -> None:
    op.add_column("siftcast_block", sa.Column("series", sa.LargeBinary))
    connection = op.get_bind()
    block = sa.table("siftcast_block", *map(sa.column, ("job_id", "start", "name", "moments", "series", "data")))
    for key in connection.execute(sa.select(block.c.job_id, block.c.start, block.c.name)).mappings().all():
        this = [block.c[name] == value for name, value in key.items()]
        moments, data = connection.execute(sa.select(block.c.moments, block.c.data).where(*this)).one()
        # A block had a column for each key from 0.
        values = np.frombuffer(data, "<f8").reshape(len(moments) // 8, -1)
        series = np.flatnonzero(~np.isnan(values).all(axis=0))
        packed = {"series": series.astype("<i4").tobytes(), "data": values[:, series].tobytes()}
        connection.execute(sa.update(block).where(*this).values(packed))
