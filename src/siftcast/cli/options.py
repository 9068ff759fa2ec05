"""The options of the commands that read a bare file. Each is the job file's key of the same name."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

_COLUMNS = Parameter(group=Group("Columns, by name or by position from 1", sort_key=1))
_TIME = Parameter(group=Group("Calendar and bounds", sort_key=2))
_READING = Parameter(group=Group("Reading the file", sort_key=3), show_default=False)
_MODELS = Parameter(group=Group("The search", sort_key=4))
_MORE = Parameter(group=Group("Quantiles and totals", sort_key=5))
_LISTS = ("models", "quantiles", "by", "over", "id", "time", "known", "past", "static", "missing", "ignore")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """What the file holds.

    Parameters
    ----------
    id
        The columns that tell series apart, separated by commas.
    time
        The time's column, or its parts, such as year,month.
    target
        The column to forecast.
    known
        Columns known ahead. Their future values come as rows with an empty target.
    past
        Columns known only afterwards.
    static
        Columns with one value a series, such as a store's format.
    timezone
        The zone of times that have none, such as Europe/Berlin.
    frequency
        The period, such as 15min, day or month, if not the data's own.
    aggregate
        How to combine the rows of one period.
    gaps
        What a period without a row means.
    min
        The lowest value that is possible.
    max
        The highest value that is possible.
    date_format
        day-first, month-first, or a format such as %d%m%Y.
    decimal
        The decimal mark.
    missing
        More cells that mean no value, separated by commas, such as -200.
    header
        Whether the table has a header.
    wide
        Each column of numbers is a series.
    sheet
        The workbook's sheet.
    format
        The kind of file, if its name does not say.
    encoding
        The text's encoding, such as cp1251.
    records
        Where the rows lie in a JSON document, such as data.rows.
    """

    id: Annotated[list[str] | None, _COLUMNS] = None
    time: Annotated[list[str] | None, _COLUMNS] = None
    target: Annotated[str | None, _COLUMNS] = None
    known: Annotated[list[str] | None, _COLUMNS] = None
    past: Annotated[list[str] | None, _COLUMNS] = None
    static: Annotated[list[str] | None, _COLUMNS] = None
    timezone: Annotated[str | None, _TIME] = None
    frequency: Annotated[str | None, _TIME] = None
    aggregate: Annotated[Literal["sum", "mean", "min", "max", "last", "count"] | None, _TIME] = None
    gaps: Annotated[Literal["unknown", "zero"] | None, _TIME] = None
    min: Annotated[float | None, _TIME] = None
    max: Annotated[float | None, _TIME] = None
    date_format: Annotated[str | None, _READING] = None
    decimal: Annotated[Literal[".", ","] | None, _READING] = None
    missing: Annotated[list[str] | None, _READING, Parameter(allow_leading_hyphen=True)] = None
    header: Annotated[bool | None, _READING, Parameter(negative="--no-header")] = None
    wide: Annotated[bool | None, _READING] = None
    sheet: Annotated[str | None, _READING] = None
    format: Annotated[Literal["csv", "parquet", "xlsx", "json"] | None, _READING] = None
    encoding: Annotated[str | None, _READING] = None
    records: Annotated[str | None, _READING] = None

    def settings(self) -> dict[str, Any]:
        """The options that were given, with lists split at their commas."""
        given = {key: value for key, value in asdict(self).items() if value is not None}
        lists = {key: ",".join(given[key]).split(",") for key in _LISTS if key in given}
        return given | {key: [item.strip() for item in items if item.strip()] for key, items in lists.items()}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ForecastOptions(DataOptions):
    """What the file holds, and how to forecast it.

    Parameters
    ----------
    available
        A column that is false, no or 0 where the target understates demand, as in a stock-out.
    ignore
        History not to learn from, separated by commas, such as 2020-03-15..2020-06-30.
    events
        A file of your own events, past and future, with the columns name, from and to.
    effort
        How much the search may try; normal unless given.
    holidays
        The country whose public holidays matter, such as DE.
    models
        The models to try, separated by commas, such as defaults,chronos2.
    quantiles
        More quantiles beside the usual seven, separated by commas, such as 0.02,0.98.
    by
        The id or static columns to total by, separated by commas.
    over
        The spans to total over: a number of first steps, or day, week, month, quarter or year.
    """

    available: Annotated[str | None, _COLUMNS] = None
    ignore: Annotated[list[str] | None, _TIME] = None
    events: Annotated[str | None, _TIME] = None
    effort: Annotated[Literal["low", "normal", "high"] | None, _MODELS] = None
    holidays: Annotated[str | None, _MODELS] = None
    models: Annotated[list[str] | None, _MODELS] = None
    quantiles: Annotated[list[str] | None, _MORE] = None
    by: Annotated[list[str] | None, _MORE] = None
    over: Annotated[list[str] | None, _MORE] = None


NO_FORECAST_OPTIONS = ForecastOptions()
