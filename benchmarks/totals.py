"""How often totals' intervals hold, on the public fleets: `python -m benchmarks.totals [TASK...]`.

Each task is searched and fitted once, before its first origin, and forecast from every origin with that fit.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import data_folder, markdown
from siftcast.api import prepare
from siftcast.core.arrays import Floats
from siftcast.core.data.distribution import COLUMNS, QUANTILE_LEVELS, Distribution, normal_scores
from siftcast.core.data.history import History
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.fitted import fit
from siftcast.core.planning.totals import total_table
from siftcast.core.search import search
from siftcast.core.spec.job import Task
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import split_settings

ORIGINS, FEWEST_SERIES, MOST_SERIES, SUM, LONGEST_HORIZON = 24, 4, 200, 7, 14
KINDS = {"series": "seven-step sums", "job": "whole-fleet totals"}
LEVELS = np.array(QUANTILE_LEVELS)


@dataclass(frozen=True)
class Window:
    panel: Panel
    distribution: Distribution
    actuals: Floats  # [series, steps]


def windows(folder: Path) -> Iterator[Window]:
    settings, rows = (
        json.loads((folder / "task.json").read_text()),
        pd.read_csv(folder / "data.csv.gz", dtype={"series": str}),
    )
    names = rows["series"].drop_duplicates()
    if len(names) < FEWEST_SERIES:
        return
    rows = rows[rows["series"].isin(names.sample(min(len(names), MOST_SERIES), random_state=0))]
    horizon = int(np.clip(settings["horizon"], SUM, LONGEST_HORIZON))
    task, reading = split_settings(
        horizon=horizon, id="series", time="time", target="y", known=settings["known"], checks={"unit_change": "ignore"}
    )
    whole = prepare(pull_frame(rows, task, reading), task, pd.Timestamp("2200-01-01").to_pydatetime()).dataset.panel
    length, last = int(np.median((~np.isnan(whole.y)).sum(axis=1))), int(whole.origins.min()) - horizon
    origins = np.unique(np.linspace(last - min(length // 4, ORIGINS * (horizon + 1)), last, ORIGINS).astype(int))
    whole = whole.take(np.flatnonzero((~np.isnan(whole.y[:, : origins[0] + 1])).sum(axis=1) >= 8))
    earliest = whole.between(0, origins[0] + 1)
    fitted = fit(earliest, search(earliest, task).recipe)
    for origin in origins:
        panel = whole.between(0, origin + 1)
        yield Window(panel, fitted.predict(panel), whole.y[:, origin + 1 : origin + 1 + horizon])


def scored(window: Window) -> dict[str, pd.DataFrame]:
    """Each kind of total, with the quantiles of the two naive ways beside ours."""
    # A fleet's total is known only over the series that have every actual.
    whole = np.flatnonzero(~np.isnan(window.actuals).any(axis=1))
    if not len(whole):
        return {}
    panel, found, actuals = window.panel.take(whole), window.distribution.take(whole), window.actuals[whole]
    history = History(panel.ids, panel.calendar.local(panel.start + np.arange(panel.width)), {"value": panel.y})
    task = Task.model_validate({"horizon": actuals.shape[1], "totals": {"over": [SUM]}, "quantiles": [0.98]})
    table = total_table(panel, found, history, task, actuals)[0]
    variances = found.at_scores(normal_scores((np.arange(200) + 0.5) / 200)[None, None]).var(axis=-1)
    kinds = {}
    for level, span, add in (
        ("series", str(SUM), lambda x: x[:, :SUM].sum(axis=1)),
        ("job", "1", lambda x: x.sum(axis=0)),
    ):
        rows = table[(table["level"] == level) & (table["span"] == span)]
        rows = rows.set_index("member").loc[list(panel.ids)] if level == "series" else rows
        actual, independent = (
            rows["actual"].to_numpy()[:, None],
            np.sqrt(add(variances))[:, None] * normal_scores(LEVELS),
        )
        ways = {
            "ours": rows[list(COLUMNS[1:])].to_numpy(),
            "summed": add(found.quantiles()),
            "independent": np.maximum(
                add(found.mean)[:, None] + independent, add(found.bounds[:, None, :1] + 0 * found.mean[..., None])
            ),
        }
        columns = {"above q98": actual[:, 0] > rows["q98"].to_numpy()}
        for way, quantiles in ways.items():
            columns[f"{way} covers"] = (quantiles[:, 1] <= actual[:, 0] + 1e-9) & (
                actual[:, 0] <= quantiles[:, 5] + 1e-9
            )
            columns[f"{way} loss"] = ((actual - quantiles) * (LEVELS - (actual < quantiles))).mean(axis=1)
        kinds[level] = pd.DataFrame(columns)
    above = actuals > found.quantiles([0.98])[..., 0]
    return kinds | {"single": pd.DataFrame({"above q98": above.ravel()})}


def summary(tasks: dict[str, list[Window]]) -> str:
    means = {}
    for name, some in tasks.items():
        scores = [each for each in map(scored, some) if each]
        for kind in scores[0] if scores else ():
            means[kind, name] = pd.concat([each[kind] for each in scores]).mean()
    table, parts = pd.DataFrame(means).T.astype(float), []
    for kind, title in KINDS.items():
        rows = table.loc[kind]
        shown = rows[["ours covers", "summed covers", "independent covers", "above q98"]].copy()
        shown.loc["mean"] = shown.mean()
        for way in ("summed", "independent"):
            ratio = rows["ours loss"] / rows[f"{way} loss"]
            shown[f"loss / {way}"] = pd.concat([ratio, pd.Series({"mean": np.exp(np.log(ratio).mean())})])
        parts.append(markdown([title, *shown.columns], shown.itertuples()))
    single = table.loc["single", "above q98"]
    return "\n\n".join(
        [*parts, f"Of single forecasts' actuals, {single.mean():.1%} lie above q98, over {len(single)} tasks."]
    )


def folders(names: list[str]) -> list[Path]:
    found = sorted(
        path.parent for kind in ("tasks", "wide") for path in (data_folder() / "bench" / kind).glob("*/task.json")
    )
    return [folder for folder in found if not names or folder.name in names]


def main() -> None:
    print(summary({folder.name: list(windows(folder)) for folder in folders(sys.argv[1:])}))


if __name__ == "__main__":
    main()
