"""`siftcast forecast`."""

import sys
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from siftcast.cli.options import NO_FORECAST_OPTIONS, ForecastOptions
from siftcast.cli.terminal import note, number, progress, say, table
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from siftcast.api import Result, ValidatedData
    from siftcast.core.data.intake.pull import Pull

_SHOWN_ROWS = 40
_SHOWN_VARIABLES = 6


def forecast(
    file: str,
    /,
    *,
    horizon: int,
    out: Path | None = None,
    as_of: str | None = None,
    totals: Path | None = None,
    overrides: str | None = None,
    options: ForecastOptions = NO_FORECAST_OPTIONS,
) -> None:
    """Search once and forecast from a file, with the checks, engine and defaults of a job's first cycle.

    Parameters
    ----------
    file
        A CSV, Parquet, xlsx or JSON file, or a quoted pattern such as 'sales/*.csv'.
    horizon
        How many periods to forecast.
    out
        A .csv, .xlsx or .parquet file for the forecasts. Without it they go to standard output.
    as_of
        Hide the observations after this time.
    totals
        A .csv, .xlsx or .parquet file for the totals.
    overrides
        A file of overrides: the id columns, from, to, value or factor, and why.
    """
    from siftcast import api
    from siftcast.cli import output
    from siftcast.core.spec.source import Source
    from siftcast.sources.overrides import read_overrides
    from siftcast.sources.pull import pull_file, read_whole
    from siftcast.sources.settings import read_as_of, split_settings

    if (options.by or options.over) and not totals:
        raise UsageError("--by and --over make totals; name a file for them with --totals")
    if totals and out and totals.resolve() == out.resolve():
        raise UsageError("--out and --totals name the same file; give each its own")
    task, reading = split_settings(horizon=horizon, totals={} if totals else None, **options.settings())
    moment = read_as_of(as_of)
    for destination, source in product(filter(None, (out, totals)), filter(None, (file, overrides, options.events))):
        output.check_destination(destination, source)
    pull = pull_file(file, task, reading)
    progress(f"Read {len(pull.frame):,} rows{_roles(pull)}")
    for remark in pull.notes:
        note(remark)
    prepared = api.prepare(pull, task, moment)
    progress(f"Validated {prepared.dataset.panel.size:,} series, a value each {prepared.dataset.panel.calendar.name}")
    corrections = read_overrides(read_whole(Source(path=overrides)), list(prepared.history.keys)) if overrides else ()
    result = api.search_and_forecast(prepared, task, progress, corrections)

    if totals and result.totals is not None:
        output.write_table(result.totals, totals)
    if out:
        output.write_table(result.forecasts, out)
    elif sys.stdout.isatty():
        say("\n" + preview(result.forecasts))
    else:
        output.print_csv(result.forecasts)
    note("\n" + _summary(prepared, result, out))


def _roles(pull: Pull) -> str:
    roles = {"id": pull.columns.id, "time": pull.columns.time, "target": filter(None, [pull.columns.target])}
    return "".join(f"; {role}: {text}" for role, names in roles.items() if (text := " + ".join(names)))


def preview(forecasts: pd.DataFrame) -> str:
    from siftcast.cli.output import time_texts

    shown = forecasts.head(_SHOWN_ROWS)
    text = table(list(shown.columns), shown.assign(time=time_texts(shown["time"])).itertuples(index=False))
    more = len(forecasts) - len(shown)
    return text + (f"\n... and {more:,} more rows; --out FILE writes them all" if more else "")


def _summary(prepared: ValidatedData, result: Result, out: Path | None) -> str:
    from siftcast.api import describe_states
    from siftcast.cli.output import time_texts

    recipe, forecasts = result.recipe, result.forecasts
    first, last = time_texts(forecasts["time"].agg(["min", "max"]))
    kept = sorted((each for each in recipe.candidates if each.kept), key=lambda each: -each.importance)
    leading = ", ".join(each.variable.name for each in kept[:_SHOWN_VARIABLES])
    lines = [
        ("Forecast", f"{prepared.dataset.panel.size:,} series from {first} to {last}" + (f", in {out}" if out else "")),
        ("Model", recipe.label),
        ("Variables", f"{len(kept)} of {len(recipe.candidates)} kept" + (f", led by {leading}" if kept else "")),
        ("Backtest", _backtest(result)),
        *(("Note", text) for text in result.notes),
        *(("Warning", text) for text in (*prepared.warnings, *describe_states(result.states))),
    ]
    return "\n".join(f"{label:<10} {text}" for label, text in lines)


def _backtest(result: Result) -> str:
    if not (expected := result.recipe.expected):
        return "none: the history is too short, so the intervals are rough"
    naive = next((score for score in result.leaderboard if score.model == "seasonal_naive"), None)
    against = f" (seasonal naive {number(naive.mase)})" if naive else ""
    return f"MASE {number(expected.mase)}{against}; the 80% interval held {expected.coverage:.0%} of the actuals"
