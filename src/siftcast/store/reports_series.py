"""What monitoring reads about single series. The big tables are ordered by time, so each read lists its moments."""

import unicodedata
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, case, func, select

from siftcast.store.reports import Record
from siftcast.store.reports_accuracy import means
from siftcast.store.tables import FORECAST_VALUES, forecast, moment, observation, rejection, series, series_error


def states(connection: Connection, job_id: int) -> dict[str, int]:
    """How many series are in each state."""
    query = select(series.c.state, func.count()).where(series.c.job_id == job_id, series.c.state.is_not(None))
    return dict(connection.execute(query.group_by(series.c.state)).all())


def worst_first(
    connection: Connection, job_id: int, limit: int, offset: int = 0, *, text: str = "", state: str = ""
) -> Sequence[Record]:
    """Series by falling recent error, failed ones first and inactive ones last. An exact match of the text leads."""
    key = series_error.c.series_key
    errors = select(key, *means(series_error)).where(series_error.c.job_id == job_id).group_by(key).subquery()
    order = (
        case({"failed": 0, "inactive": 2}, value=series.c.state, else_=1),
        errors.c.mase.desc().nulls_last(),
        series.c.series_key,
    )
    query = (
        select(series, *list(errors.c)[1:])
        .outerjoin_from(series, errors, errors.c.series_key == series.c.series_key)
        .where(series.c.job_id == job_id, *([series.c.state == state] if state else []))
        .order_by(*order)
    )
    if not text:
        return connection.execute(query.limit(limit).offset(offset)).all()
    # What a database knows of case and accents depends on its locale, and SQLite knows only ASCII.
    wanted = _folded(text)
    terms = wanted.replace("/", " ").split() or [wanted]
    named = ((_folded(row.name), row) for row in connection.execute(query))
    found = [(name, row) for name, row in named if all(term in name for term in terms)]
    found.sort(key=lambda pair: (pair[1].name != text, pair[0] != wanted, wanted not in pair[0]))
    return [row for _, row in found[offset : offset + limit]]


def find_series(connection: Connection, job_id: int, name: str) -> Record | None:
    return connection.execute(select(series).filter_by(job_id=job_id, name=name)).first()


def series_after(connection: Connection, run: Record, start: int, limit: int) -> Sequence[Record]:
    """The series that a run forecast, in their order of arrival, from the given key on."""
    rows = select(forecast.c.step).where(*_made_by(run), forecast.c.series_key == series.c.series_key)
    query = select(series).where(series.c.job_id == run.job_id, series.c.series_key >= start, rows.exists())
    return connection.execute(query.order_by(series.c.series_key).limit(limit)).all()


def accuracy(connection: Connection, job_id: int, key: int) -> Record | None:
    row = connection.execute(select(*means(series_error)).filter_by(job_id=job_id, series_key=key)).one()
    return row if row.points else None


def history(connection: Connection, job_id: int, key: int, limit: int) -> Sequence[Record]:
    """A series' newest observations, oldest first."""
    query = (
        select(observation.c.moment, observation.c.value)
        .filter_by(job_id=job_id, series_key=key)
        .where(observation.c.moment.in_(select(moment.c.moment).filter_by(job_id=job_id)))
    )
    return connection.execute(query.order_by(observation.c.moment.desc()).limit(limit)).all()[::-1]


def forecasts(connection: Connection, run: Record, keys: Sequence[int]) -> Sequence[Record]:
    """What one run forecast for some series, by series and time."""
    query = select(*forecast.c["series_key", "moment", "step", *FORECAST_VALUES])
    query = query.where(*_made_by(run), forecast.c.series_key.in_(keys))
    return connection.execute(query.order_by(forecast.c.series_key, forecast.c.moment)).all()


def set_aside(connection: Connection, job_id: int, name: str) -> set[int]:
    """The moments at which a series has a row that is set aside."""
    return set(connection.scalars(select(rejection.c.moment).filter_by(job_id=job_id, series=name)))


def observed(connection: Connection, job_id: int, since: int) -> set[int]:
    """The moments at which any series has had an observation."""
    query = select(moment.c.moment).filter_by(job_id=job_id).where(moment.c.moment >= since)
    return set(connection.scalars(query.where(moment.c.run_id.is_not(None))))


def _made_by(run: Record) -> list[ColumnElement[bool]]:
    times = select(moment.c.moment).where(
        moment.c.job_id == run.job_id, moment.c.moment.between(run.first_moment, run.last_moment)
    )
    return [forecast.c.run_id == run.run_id, forecast.c.moment.in_(times)]


def _folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return "".join(sign for sign in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(sign))
