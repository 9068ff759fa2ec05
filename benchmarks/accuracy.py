"""Accuracy and CPU time of `siftcast forecast` on the public tasks, by the scorer that comes with them."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import SIFTCAST, data_folder, markdown, measure

FIGURES = ["mase", "sql", "rmsse", "cpu_s"]


def main() -> None:
    """Arguments are passed on to the command, such as `--models defaults,chronos2`."""
    bench = data_folder() / "bench"
    for tasks, peers in (("tasks", "peers.csv"), ("wide", "wide/peers.csv")):
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "scores.csv")
            scorer = [sys.executable, bench / "score.py", "--tasks", bench / tasks, "--save", saved]
            measure([*scorer, "--", SIFTCAST, "forecast", *sys.argv[1:]])
            report(pd.read_csv(saved).set_index("task"), pd.read_csv(bench / peers).query("peer != 'probe'"))


def report(ours: pd.DataFrame, peers: pd.DataFrame) -> None:
    best = peers.query("peer == 'chronos2'").set_index("task")["mase"]
    tasks = ours.assign(behind=ours["mase"] / best)[["mase", "sql", "rmsse", "cover80", "cpu_s", "behind"]]
    headers = ["task", "MASE", "quantile loss", "RMSSE", "80% interval covers", "CPU s", "MASE / Chronos-2's"]
    print(markdown(headers, tasks.itertuples()), end="\n\n")

    rows = []
    for name, peer in peers.set_index("task").groupby("peer"):
        means = np.exp(np.log(ours[FIGURES] / peer[FIGURES]).mean())
        rows.append((name, *means, ours["cpu_s"].sum() / peer["cpu_s"].sum()))
    print(markdown(["siftcast over", "MASE", "quantile loss", "RMSSE", "CPU time", "CPU time, summed"], rows))
    print(f"\nThe 80% interval covers {ours['cover80'].mean():.1%} on average.\n")


if __name__ == "__main__":
    main()
