"""The reduction study's figures. Name sections to run only those: airline, sunspots, speed, steps, planted."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import data_folder, markdown
from benchmarks.planted import by_lasso, planted, recovery
from siftcast.api import prepare
from siftcast.api_reduce import planned
from siftcast.core.data.panel import Panel
from siftcast.core.ensemble.forecast import forecast
from siftcast.core.search import search
from siftcast.core.selection.selector import BackwardElimination
from siftcast.core.selection.study.result import StudyResult
from siftcast.core.spec.job import Job, Task
from siftcast.core.spec.study import Study
from siftcast.sources.jobfile import load_job
from siftcast.sources.pull import pull_file

EXAMPLES = Path(__file__).parent.parent / "deployments"
ESTIMATORS = ("linear", "knn", "gbt", "svr")
# scalecast 0.10.5's CPU seconds on another machine, and what its linear case took on ours (reduction_peer.py).
PEER = {"l1": 2.2, "linear": 31, "knn": 277, "gbt": 1532, "svr": 659}
PEER_LINEAR_HERE = 34.6


def example(name: str) -> tuple[Job, Panel]:
    job = load_job(EXAMPLES / f"{name}.yaml")
    return job, prepare(pull_file(str(job.source.path), job), job).dataset.panel


def study(job: Job, panel: Panel, method: str = "all five", **settings: Any) -> tuple[StudyResult, float]:
    """One method's whole study, with its comparison and both tests, and the CPU seconds that it took."""
    only = (
        {}
        if method == "all five"
        else {"methods": "l1"}
        if method == "l1"
        else {"methods": "pfi", "estimators": method}
    )
    job = job.model_copy(update={"study": Study(**(job.study.model_dump() | only | settings))})
    start = time.process_time()
    result = planned(job, None, None)(panel)
    return result, time.process_time() - start


def airline() -> str:
    job, panel = example("airline")
    summary = study(job, panel)[0].summary
    full, chosen = summary.iloc[0], summary[summary["chosen"]].iloc[0]
    first = panel.width - (job.study.test or 0)
    recipe = search(panel.between(0, first), Task(horizon=1)).recipe
    ahead = [forecast(panel.between(0, stop), recipe).values[0, 0, 0] for stop in range(first, panel.width)]
    rows = [
        (f"The tree on all {full['size']} variables", full["one_step_mae"]),
        (f"The tree on the {chosen['size']} that the study chose", chosen["one_step_mae"]),
        (
            "siftcast's defaults: one search before the test, retrained monthly",
            np.abs(ahead - panel.y[0, first:]).mean(),
        ),
    ]
    return markdown(["model", "MAE"], [(name, f"{error:.2f}") for name, error in rows])


def sunspots() -> str:
    job, panel = example("sunspots")
    best, trees = (study(job, panel, compare_with=model)[0] for model in (None, "gbt"))
    rows = [
        (row.subset, row.size, *(f"{r.dynamic_mae:.1f}{' (chosen)' * r.chosen}" for r in (row, under_trees)))
        for row, under_trees in zip(best.summary.itertuples(), trees.summary.itertuples(), strict=True)
    ]
    return markdown(["subset", "size", f"test MAE under {best.model}", "test MAE under gbt"], rows)


def speed() -> str:
    job, panel = example("sunspots")
    study(*example("airline"))  # imports every library
    rows = []
    for method, peer in (PEER | {"all five": sum(PEER.values())}).items():
        peer *= PEER_LINEAR_HERE / PEER["linear"]
        seconds = float(np.median([study(job, panel, method)[1] for _ in range(3)]))
        rows.append((method, peer, seconds, round(peer / seconds)))
    return markdown(["method", "scalecast, CPU s", "siftcast, CPU s", "times faster"], rows)


def steps() -> str:
    job, panel = example("sunspots")
    study(*example("airline"))
    rows = []
    for method in ESTIMATORS:
        for step in (0.1, 1):
            result, seconds = study(job, panel, method, step=step)
            own = result.summary.iloc[1]
            rows.append((method, step, own["size"], *own[["validation_rmse", "one_step_mae", "dynamic_mae"]], seconds))
    return markdown(["estimator", "step", "size", "validation RMSE", "one-step MAE", "dynamic MAE", "CPU s"], rows)


def planted_variables() -> str:
    cases = [planted(seed) for seed in range(20)]
    kept = {"l1": [by_lasso(x, y) for x, y in cases]}
    kept |= {name: [BackwardElimination(name).fit(x, y).support_ for x, y in cases] for name in ESTIMATORS}
    rows = [(name, *(f"{share:.1%}" for share in recovery(np.array(masks)))) for name, masks in kept.items()]
    return markdown(["method", "true variables kept", "noise dropped", "groups of copies kept whole"], rows)


def main() -> None:
    data_folder()
    sections = {"airline": airline, "sunspots": sunspots, "speed": speed, "steps": steps, "planted": planted_variables}
    for name in sys.argv[1:] or sections:
        print(f"## {name}\n\n{sections[name]()}\n", flush=True)


if __name__ == "__main__":
    main()
