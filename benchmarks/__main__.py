"""Reproduce every figure in docs/: `python -m benchmarks --python PATH`. It takes hours; use an idle machine."""

import argparse
import subprocess
import sys

from benchmarks.measure import data_folder

BY_PAGE = {
    "accuracy": ["accuracy", "ablation"],
    "effects": ["selection"],
    "reduction": ["reduction"],
    "drift": ["drift changes", "drift steady", "drift modes", "drift scale"],
    "totals": ["totals", "planning"],
    "sources": ["ingest", "ingest --sql 10000 730", "ingest --sql 100000 365"],
    "checks": ["validation", "holds", "feeds"],
    "monitoring": ["anomalies", "pages"],
    "operations": ["faults"],
    "scale": [
        "fleet baseline",
        "fleet steady",
        "fleet growth",
        "fleet dask",
        "ragged memory",
        "ragged ageing",
        "commands",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", help=f"only these pages' figures: {', '.join(BY_PAGE)}")
    parser.add_argument("--python", help="an interpreter with mlforecast, lightgbm and sqlalchemy, for the baseline")
    options = parser.parse_args()
    pages = options.pages or list(BY_PAGE)
    if unknown := set(pages) - set(BY_PAGE):
        parser.error(f"no such page: {', '.join(sorted(unknown))}")
    if "scale" in pages and not options.python:
        parser.error("the scale page needs --python")
    data_folder()

    for page in pages:
        for command in BY_PAGE[page]:
            print(f"\n## docs/{page}.md: python -m benchmarks.{command}\n", flush=True)
            module, *arguments = command.split()
            peer = ["--python", options.python] if command == "fleet baseline" else []
            subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments, *peer], check=True)


if __name__ == "__main__":
    main()
