"""How often a search keeps a calendar rule that is not there, and how often it promotes on steady data."""

import numpy as np

from benchmarks.measure import markdown
from siftcast.core.data.panel import Panel
from siftcast.core.drift.policy import Decision, should_promote
from siftcast.core.features.rules import calendar_rules
from siftcast.core.search import search
from siftcast.core.selection.calendar import select_rules
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import Calendar

DAILY, WEEKLY, MONTHLY = Calendar(unit="day"), Calendar(unit="day", every=7), Calendar(unit="month")
# The calendar, the number of series and of periods, and the kind of noise.
STEADY = {
    "a daily series, 2 years, normal noise": (DAILY, 1, 730, "normal"),
    "a daily series, 4 years, heavy tails": (DAILY, 1, 1461, "heavy"),
    "a daily series, 3 years, autocorrelated": (DAILY, 1, 1096, "slow"),
    "50 daily series of small counts, 2 years": (DAILY, 50, 730, "counts"),
    "a weekly series, 5 years": (WEEKLY, 1, 260, "normal"),
    "20 monthly series, 8 years": (MONTHLY, 20, 96, "normal"),
}
TRIALS = 100


def steady(calendar: Calendar, count: int, width: int, kind: str, seed: int) -> Panel:
    """A trend, a smooth year and a short season, with no calendar effect."""
    rng, time = np.random.default_rng(seed), np.arange(width)
    years, season = time / calendar.per_year, calendar.short_season
    mean = np.exp(0.03 * years + 0.15 * np.sin(2 * np.pi * years + 6 * rng.random((count, 1))))
    mean *= np.exp(rng.normal(0, 0.1, (count, season)))[:, time % season]
    noise = rng.standard_t(3, mean.shape) if kind == "heavy" else rng.standard_normal(mean.shape)
    if kind == "slow":
        noise = np.array([np.convolve(row, 0.7 ** np.arange(30))[:width] for row in noise])
    y = rng.poisson(3 * mean) * 1.0 if kind == "counts" else 100 * mean * np.exp(0.05 * noise)
    start = round(40 * calendar.per_year) + int(rng.integers(5 * calendar.per_year))
    return Panel(tuple(map(str, range(count))), calendar, start, y, np.full(count, width - 1), 7)


def keeps_a_rule(panel: Panel) -> bool:
    return bool(select_rules(panel, calendar_rules(panel, "US", defaults=True), "US", ()))


def promotions(seed: int, searches: int = 20, every: int = 3) -> list[bool]:
    """The gate's answers to a search every few days, as under `search: always`."""
    job = Job(name="steady", source={"path": "none.csv"}, horizon=7)
    panel = steady(DAILY, 1, 730 + searches * every, ("normal", "slow")[seed % 2], seed)
    recipe, answers = search(panel.between(0, 730), job).recipe, []
    for stop in range(730 + every, panel.width + 1, every):
        found = search(panel.between(0, stop), job)
        verdict = should_promote(Decision("always", ""), recipe, found.recipe, found.against(recipe), job.drift)
        answers.append(verdict.promoted)
        recipe = found.recipe if verdict.promoted else recipe
    return answers


def main() -> None:
    rows = [
        (name, f"{sum(keeps_a_rule(steady(*shape, seed)) for seed in range(TRIALS))} of {TRIALS}")
        for name, shape in STEADY.items()
    ]
    print(markdown(["data with no calendar effect", "searches that keep a rule"], rows))
    answers = [answer for seed in range(6) for answer in promotions(seed)]
    print(f"On steady data {sum(answers)} of {len(answers)} searches promote.")


if __name__ == "__main__":
    main()
