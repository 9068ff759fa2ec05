"""What each model, the variable reduction and `effort` buy on the public tasks. Runs in process, without imports."""

import json
import runpy
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import data_folder, markdown
from siftcast import api
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import split_settings

MEMBERS = ["smoothing", "linear", "boosted_trees", "network"]
VARIANTS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "`reduction: false`": {"reduction": False},
    **{f"without `{name}`": {"models": [other for other in MEMBERS if other != name]} for name in MEMBERS},
    "`effort: low`": {"effort": "low"},
    "`effort: high`": {"effort": "high"},
}


def scores() -> Iterator[dict[str, Any]]:
    """A row for each test window of each task, and each variant."""
    bench = data_folder() / "bench"
    scorer = runpy.run_path(str(bench / "score.py"))
    for path in sorted(bench.glob("*/*/task.json")):
        spec, data = json.loads(path.read_text()), scorer["read"](path.with_name("data.csv.gz"))
        roles = {"horizon": spec["horizon"], "id": "series", "time": "time", "target": "y", "known": spec["known"]}
        age = data.groupby("series").cumcount(ascending=False)
        for newest in np.arange(spec["windows"]) * spec["stride"]:
            tested = age.between(newest, newest + spec["horizon"] - 1)
            history = data[(age >= newest) & ~tested]
            given = data.assign(y=data["y"].mask(tested))[age >= newest] if spec["known"] else history
            task, reading = split_settings(**roles)
            prepared = api.prepare(pull_frame(given, task, reading), task)
            for variant, settings in VARIANTS.items():
                started = time.process_time()
                result = api.search_and_forecast(prepared, split_settings(**roles, **settings)[0])
                yield {
                    "variant": variant,
                    "task": path.parent.name,
                    "cpu": time.process_time() - started,
                    "dropped": np.mean([not each.kept for each in result.recipe.candidates if each.variable.inputs]),
                    **scorer["score_window"](history, data[tested], result.forecasts, spec["season"]),
                }


def main() -> None:
    by_task = pd.DataFrame(scores()).groupby(["variant", "task"]).mean()
    rows = []
    for variant in VARIANTS:
        ratios = (by_task.loc[variant] / by_task.loc["defaults"])[["mase", "sql", "rmsse", "cpu"]]
        means = (f"{mean:.3f}" for mean in np.exp(np.log(ratios).mean()))
        worst = f"{ratios['mase'].max():.2f} ({ratios['mase'].idxmax()})" if variant != "defaults" else ""
        rows.append((variant, *means, worst, f"{by_task.loc[variant, 'dropped'].mean():.0%}"))
    print(
        markdown(["variant", "MASE", "quantile loss", "RMSSE", "CPU", "worst task's MASE", "variables dropped"], rows)
    )


if __name__ == "__main__":
    main()
