"""What monitoring reads about totals and overrides."""

from collections.abc import Sequence

from sqlalchemy import Connection, and_, case, func, select

from siftcast.store.reports import Record
from siftcast.store.tables import forecast, observation, override, total

SCORED_OVERRIDES = 100_000  # the newest so many


def job_steps(connection: Connection, run_id: int, horizon: int) -> Sequence[Record]:
    """The whole job's total at each step. Those rows come first."""
    query = select(total).filter_by(run_id=run_id).where(total.c.position < horizon)
    return connection.execute(query.order_by(total.c.position)).all()


def longer_totals(connection: Connection, run_id: int, limit: int, series: str | None = None) -> Sequence[Record]:
    """Totals over more than one step: of one series, or else of the job and its groups."""
    chosen = (total.c.level != "series",) if series is None else (total.c.level == "series", total.c.member == series)
    query = select(total).filter_by(run_id=run_id).where(total.c.span != "1", *chosen)
    return connection.execute(query.order_by(total.c.position).limit(limit)).all()


def overridden(connection: Connection, run_id: int, moments: Sequence[int], series_key: int) -> Sequence[Record]:
    """The model's own forecast, and the reason, at each of these moments that an override changed."""
    query = select(*override.c["moment", "forecast", "why"]).filter_by(run_id=run_id, series_key=series_key)
    return connection.execute(query.where(override.c.moment.in_(moments))).all()


def overrides_in_force(connection: Connection, run_id: int) -> int:
    return connection.scalar(select(func.count()).select_from(override).filter_by(run_id=run_id)) or 0


def override_errors(connection: Connection, published: Record, run_ids: Sequence[int], zeros: bool) -> Sequence[Record]:
    """For each reason, over the overridden forecasts that have an actual: the mean error with it and without.

    ``zeros`` says that a past period without an observation was zero.
    """
    past = select(override).where(override.c.run_id.in_(run_ids), override.c.moment < published.first_moment)
    own = past.order_by(override.c.run_id.desc()).limit(SCORED_OVERRIDES).subquery()
    same = [own.c[name] == forecast.c[name] for name in ("run_id", "moment", "series_key")]
    observed = and_(
        observation.c.job_id == published.job_id, *(own.c[n] == observation.c[n] for n in ("moment", "series_key"))
    )
    actual = func.coalesce(observation.c.value, 0) if zeros else observation.c.value
    error, model_error = func.abs(forecast.c.forecast - actual), func.abs(own.c.forecast - actual)
    query = select(
        own.c.why,
        func.count().label("points"),
        func.avg(error).label("error"),
        func.avg(model_error).label("model_error"),
        func.sum(case((error < model_error, 1), else_=0)).label("closer"),
    ).select_from(own.join(forecast, and_(*same)).join(observation, observed, isouter=zeros))
    return connection.execute(query.group_by(own.c.why).order_by(func.count().desc(), own.c.why)).all()
