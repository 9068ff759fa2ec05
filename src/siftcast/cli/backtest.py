"""`siftcast backtest`."""

import json as json_text
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from siftcast.cli.options import NO_FORECAST_OPTIONS, ForecastOptions
from siftcast.cli.terminal import note, progress, say, table
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from siftcast.core.data.intake.pull import Pull
    from siftcast.core.planning.comparison import BacktestResult
    from siftcast.core.spec.job import Task

_SHOWN = 10  # steps, and series


def backtest(
    file: str,
    /,
    *,
    horizon: int | None = None,
    windows: int | None = None,
    stride: int | None = None,
    against: str | None = None,
    json: bool = False,
    out: Path | None = None,
    page: Path | None = None,
    as_of: str | None = None,
    options: ForecastOptions = NO_FORECAST_OPTIONS,
) -> None:
    """Forecast from past origins, and score the forecasts beside seasonal naive and your own.

    Parameters
    ----------
    file
        A data file, as for `forecast`, or a job file.
    horizon
        How many periods to forecast. A job file has its own.
    windows
        How many origins; 3 unless given.
    stride
        The periods between origins; the horizon unless given.
    against
        A file of your own past forecasts: the id and time columns, forecast, and perhaps origin.
    json
        Print the scores as JSON.
    out
        A .csv, .xlsx or .parquet file for every forecast with its actual, or an .html file for the page.
    page
        An .html file for a page with plots.
    as_of
        Hide the observations after this time.
    """
    from siftcast import api
    from siftcast.api_backtest import run_backtest
    from siftcast.cli import output
    from siftcast.core.spec.source import Source
    from siftcast.sources.pull import read_whole
    from siftcast.sources.settings import read_as_of

    if out and not page and out.suffix.lower() == ".html":
        out, page = None, out
    if page and page.suffix.lower() != ".html":
        raise UsageError(f"--page writes a web page; give {page} a name that ends in .html")
    moment = read_as_of(as_of)
    task, pull_as_of, path = _read(file, options.settings() | ({} if horizon is None else {"horizon": horizon}), moment)
    for destination, source in product(filter(None, [out]), (path, against)):
        output.check_destination(destination, source)
    theirs = read_whole(Source(path=against)) if against else None
    pull = pull_as_of(moment or datetime.now(UTC))
    whole = api.prepare(pull, task, moment)
    for remark in (*pull.notes, *whole.warnings):
        note(remark)
    result = run_backtest(pull_as_of, whole, task, windows, stride, theirs, progress)

    say(json_text.dumps(result.as_json(), indent=2) if json else _summary(result))
    if out:
        output.write_table(result.forecasts, out)
        note(f"Wrote {len(result.forecasts):,} forecasts to {out}.")
    if page:
        from siftcast.monitor.backtest_page import backtest_page
        from siftcast.monitor.pages import save

        save(backtest_page(Path(file).name, result, whole.dataset.panel), page)
        note(f"Wrote {page}.")


def _read(
    file: str, given: dict[str, Any], as_of: datetime | None
) -> tuple[Task, Callable[[datetime], Pull], str | None]:
    """The task, its rows as they stood at any time, and their path. Options take the place of a job's keys."""
    from siftcast.core.spec.job import Job
    from siftcast.core.spec.planning import Totals
    from siftcast.core.spec.source import Columns, Reading
    from siftcast.sources.jobfile import load_job
    from siftcast.sources.pull import pull_file, pull_once
    from siftcast.sources.settings import checked, split_settings

    if Path(file).suffix.lower() not in (".yaml", ".yml"):
        if "horizon" not in given:
            raise UsageError("a data file needs --horizon, the number of periods to forecast")
        task, reading = split_settings(**given)
        pull = pull_file(file, task, reading)
        return task, lambda _: pull, file
    job = load_job(file)
    for name, kind in (("columns", Columns), ("source", Reading)):
        given[name] = dict(getattr(job, name)) | {key: given.pop(key) for key in kind.model_fields if key in given}
    if sums := {key: given.pop(key) for key in Totals.model_fields if key in given}:
        given["totals"] = sums
    job = checked(Job, dict(job) | given)
    return job, pull_once(job, as_of or datetime.now(UTC)), job.source.path


def _summary(result: BacktestResult) -> str:
    from siftcast.core.planning.comparison import OURS
    from siftcast.monitor.wording import counted

    points, models = result.points, result.models
    rows = [
        (row.name, row.mae, _share(row.wape), _share(row.bias, "+"), row.mase, _share(row.coverage))
        for row in models.itertuples()
    ]
    steps, series = (
        each.pivot(index=each.columns[0], columns="name", values="mae")[models["name"]]
        for each in (result.by_step, result.by_series)
    )
    parts = [
        f"{len(points):,} forecasts of {len(series):,} series, from {counted(points['origin'].nunique(), 'origin')}",
        table(("model", "MAE", "WAPE", "bias", "MASE", "80% interval held"), rows),
        _errors("MAE by step", steps.iloc[sorted({*range(0, len(steps), -(-len(steps) // _SHOWN)), len(steps) - 1})]),
    ]
    if len(series) > 1:
        parts.append(_errors("MAE by series, largest first", series.nlargest(_SHOWN, OURS)))
    if (totals := result.by_total) is not None:
        sums = [
            (row.level, row.span, _share(row.wape), _share(row.bias, "+"), _share(row.coverage), row.points)
            for row in totals.itertuples()
        ]
        parts.append(table(("totals by", "over", "WAPE", "bias", "80% interval held", "totals"), sums))
    return "\n\n".join([*parts, result.verdict])


def _errors(title: str, errors: pd.DataFrame) -> str:
    return table((title, *errors.columns), errors.itertuples())


def _share(value: Any, sign: str = "") -> str:
    return f"{value:{sign}.1%}" if value == value else "-"
