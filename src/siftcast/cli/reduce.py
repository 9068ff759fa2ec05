"""`siftcast reduce`."""

from datetime import UTC, datetime
from json import dumps, loads
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from siftcast.cli.terminal import note, progress, say, table
from siftcast.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from siftcast.core.selection.study.result import StudyResult

_SHOWN_DROPPED = 10


def reduce(
    job: Path,
    /,
    *,
    method: Literal["l1", "pfi"] | None = None,
    estimator: str | None = None,
    json: bool = False,
    out: Path | None = None,
    export: Path | None = None,
    as_of: str | None = None,
) -> None:
    """Study which variables a job needs. It reads the job's source, and changes nothing in the database.

    Parameters
    ----------
    job
        The job file.
    method
        Run only the lasso (l1), or only elimination by permutation importance (pfi).
    estimator
        Eliminate only with linear, knn, gbt, svr, tree, or a regressor's import path.
    json
        Print JSON instead of a table.
    out
        An .html file for the study's page.
    export
        A .csv, .xlsx or .parquet file for the data set, reduced to the chosen variables.
    as_of
        Hide the observations after this time.
    """
    from siftcast.sources.jobfile import load_job
    from siftcast.sources.settings import read_as_of

    spec, moment = load_job(job), read_as_of(as_of) or datetime.now(UTC)
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out is the study's page, so {out} must end in .html; --export writes the reduced data set")

    from siftcast.api import prepare
    from siftcast.api_reduce import planned
    from siftcast.cli.output import check_destination, write_table
    from siftcast.sources.pull import pull

    if export:
        check_destination(export, source=spec.source.path)
    study = planned(spec, method, estimator, progress)
    prepared = prepare(pull(spec, None, moment), spec, moment)
    for message in prepared.warnings:
        note(message)
    result = study(prepared.dataset.panel)
    say(dumps({"job": spec.name} | _as_json(result), indent=2) if json else _as_text(result))

    if out:
        from siftcast.monitor.pages import save
        from siftcast.monitor.study_page import study_page

        save(study_page(spec.name, result, prepared.dataset.panel), out)
        note(f"Wrote {out}")
    if export:
        write_table(result.data(), export)
        note(f"Wrote {export}")


def _as_text(result: StudyResult) -> str:
    from siftcast.monitor.wording import moment

    validation, test = (" to ".join(map(moment, window)) for window in result.windows.values())
    headers = ["subset", "variables", "validation RMSE", "one-step MAE", "dynamic MAE", "dynamic MASE", ""]
    shown = result.summary[["subset", "size", "validation_rmse", "one_step_mae", "dynamic_mae", "dynamic_mase"]]
    rows = [(*row, "chosen" if row[0] == result.chosen else "") for row in shown.itertuples(index=False)]
    dropped = result.dropped.query("times_dropped > 0").head(_SHOWN_DROPPED)
    often = [f"{row.variable} ({row.times_dropped} of {len(result.settings)})" for row in dropped.itertuples()]
    return "\n\n".join(
        [
            f"Each subset, retrained under {result.model}. Chosen on {validation}; tested on {test}.",
            table(headers, rows),
            f"Keep {len(result.variables)} of {len(result.dropped)}: {', '.join(result.variables)}",
            f"Most often dropped: {', '.join(often) or 'none'}",
        ]
    )


def _as_json(result: StudyResult) -> dict[str, Any]:
    curves = result.curves.groupby("method")
    return {
        "candidates": len(result.dropped),
        "chosen": result.chosen,
        "variables": result.variables,
        "model": result.model,
        "windows": {name: [time.isoformat() for time in window] for name, window in result.windows.items()},
        "summary": _records(result.summary),
        "subsets": result.subsets,
        "settings": result.settings,
        "curves": {name: _records(curves.get_group(name).drop(columns="method")) for name in result.settings},
        "dropped": _records(result.dropped),
    }


def _records(frame: pd.DataFrame) -> Any:
    """Plain types, with null for NaN."""
    return loads(frame.to_json(orient="records", double_precision=15))
