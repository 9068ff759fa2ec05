"""How many planted jumps the anomaly rule finds, and how often it alerts on none.

Each made-up daily fleet is forecast once, by the default models. A cycle then takes one step of that forecast and
draws new actuals for it, so that hundreds of cycles cost one search and still carry the forecast's real faults.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import siftcast
from benchmarks.measure import markdown
from siftcast.core.drift import anomalies as rule

DAYS, HORIZON, CYCLES, JUMP = 200, 7, 50, 7
FLEETS = {1: 10, 300: 1, 10_000: 1}  # by size, how many are forecast
RUNS = {1: 20, 300: 20, 10_000: 6}  # of CYCLES each, every one starting with no past scores


def draw(kind: str, mean: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Values around a mean, and their standard deviation."""
    if kind == "counts":
        return random.poisson(mean / 10).astype(float), np.sqrt(mean / 10)
    if kind == "lumpy":  # a sale on one day in five, of a size that is exponential
        return np.ceil(random.exponential(mean / 10)) * (random.random(mean.shape) < 0.2), 0.06 * mean
    noise = random.normal(size=mean.shape) if kind == "normal" else random.standard_t(4, mean.shape) / np.sqrt(2)
    deviation = 0.05 * mean.mean(axis=1, keepdims=True) + 0 * mean
    return mean + deviation * noise, deviation


def measure(kind: str, size: int, seed: int) -> np.ndarray:
    """The shares of jumps recorded and alerted on; and for a cycle with no jump, alerts and records."""
    random, days = np.random.default_rng(seed), pd.date_range("2025-01-01", periods=DAYS + HORIZON)
    week = 1 + 0.2 * np.sin(2 * np.pi * days.day_of_week.to_numpy() / 7 + random.uniform(0, 1, (size, 1)))
    mean = random.lognormal(4.6, 0.7, (size, 1)) * week
    history = draw(kind, mean, random)[0][:, :DAYS]
    rows = pd.MultiIndex.from_product([[f"{n:05}" for n in range(size)], days[:DAYS]], names=["item", "date"])
    table = siftcast.forecast(rows.to_frame(index=False).assign(units=history.ravel()), horizon=HORIZON, id="item")
    quantiles = table.sort_values(["series", "step"])[["q10", "q50", "q90"]].to_numpy().T.reshape(3, size, HORIZON)
    sizes, limit, results = rule.value_sizes(history), rule.anomaly_limit(size), []
    for _ in range(RUNS[size]):
        counts = np.zeros(len(rule.BINS) - 1)
        for cycle in range(CYCLES):
            step = cycle % HORIZON
            actual, deviation = (values[:, step] for values in draw(kind, mean[:, DAYS:], random))
            sign = random.choice([-1, 1], size) if kind in ("normal", "heavy") else 1
            usual = rule.deviations(actual, quantiles[..., step], sizes, limit)
            jumped = rule.deviations(actual + sign * JUMP * deviation, quantiles[..., step], sizes, limit)
            counts = rule.count_scores(counts, usual.informative)
            recorded, ordinary = (np.abs(each.score) > limit for each in (jumped, usual))
            told, false = (each.rarity > rule.alert_limit(counts, size) for each in (jumped, usual))
            results.append([recorded.mean(), told.mean(), false.any(), ordinary.sum()])
    return np.mean(results, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="*", choices=FLEETS, default=list(FLEETS))
    parser.add_argument("--kinds", nargs="*", default=["normal", "heavy", "counts", "lumpy"])
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for kind in options.kinds:
        for size in options.series:
            found, told, alerts, records = np.mean([measure(kind, size, seed) for seed in range(FLEETS[size])], axis=0)
            cycles = FLEETS[size] * RUNS[size] * CYCLES
            rows.append((kind, size, cycles, f"{found:.1%}", f"{told:.0%}", f"{50 * alerts:.2f}", f"{records:.2f}"))
    headers = (
        "errors",
        "series",
        "cycles",
        "jumps recorded",
        "alert alone",
        "false alerts in 50",
        "other rows a cycle",
    )
    print(markdown(headers, rows), f"\n{time.process_time():.0f} CPU seconds", sep="\n")


if __name__ == "__main__":
    main()
