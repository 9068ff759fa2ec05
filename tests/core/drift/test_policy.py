from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftcast.core.data.panel import Panel
from siftcast.core.drift.policy import Decision, SearchHistory, record_search, should_promote, should_search
from siftcast.core.drift.signals import Signal, Verdict
from siftcast.core.ensemble.recipe import Candidate, Recipe, Score
from siftcast.core.evaluate.comparison import Comparison
from siftcast.core.features.regressors import Known
from siftcast.core.spec.drift import Drift
from siftcast.core.spec.job import Job
from siftcast.core.time.calendar import Calendar


def score(pinball):
    return Score(model="m", mase=1, rmsse=1, pinball=pinball, coverage=0.8)


def recipe(*names, expected=1.0, since=None):
    candidates = [Candidate(variable=Known(name), kept=True, importance=1) for name in names]
    return Recipe.model_construct(candidates=candidates, members=(), expected=expected and score(expected), since=since)


def job(**settings):
    return Job(name="j", source={"path": "a.csv"}, horizon=7, **settings)


def fleet_at(now, history=1000):
    width = history + now
    return Panel(("a",), Calendar(unit="day"), 1 - history, np.ones((1, width)), np.array([width - 1]), 7)


def verdict(since, strength=5):
    statistic = 0 if since is None else strength
    signal = Signal(name="bias", statistic=statistic, threshold=4, series=(), series_count=0, since=since, sentence="")
    return Verdict.of([signal])


def searches(breaks, days=170, history=1000, strength=5, **settings):
    """The searches of daily cycles, where ``breaks`` gives the first period of the drift flagged on a day."""
    search_history, found, spec = SearchHistory(), [], job(**settings)
    for now in range(days):
        panel, seen = fleet_at(now, history), verdict(breaks.get(now), strength)
        decision = should_search(spec, panel, recipe() if now else None, seen, search_history)
        if decision.reason:
            search_history = SearchHistory.model_validate_json(
                record_search(search_history, decision, seen, panel).model_dump_json()
            )
            found.append((now, decision.reason, decision.since))
    return found[1:]


def test_follow_ups_come_each_time_the_new_regime_doubles():
    follow_ups = [(now, "follow_up", 20) for now in (34, 49, 79, 139)]
    assert searches({24: 20}, days=300) == [(24, "drift", 20), *follow_ups]


def test_a_change_that_never_settles_costs_five_searches():
    found = searches(dict.fromkeys(range(24, 170), 20), strength=9)
    assert [reason for _, reason, _ in found] == ["drift"] + 4 * ["follow_up"]


def test_a_second_change_after_a_calm_spell_is_drift_again():
    assert (69, "drift", 65) in searches({24: 20, 69: 65})


@pytest.mark.parametrize(("strength", "answer"), [(5, (59, "follow_up", 20)), (9, (55, "drift", 51))])
def test_only_an_unmistakable_break_is_new_on_the_heels_of_a_calm_follow_up(strength, answer):
    assert searches({24: 20, 55: 51, 59: 51}, strength=strength)[3] == answer


@given(st.dictionaries(st.integers(1, 169), st.integers(4, 31), max_size=60))
def test_searches_keep_the_cooldown_whatever_is_flagged(ages):
    found = searches({now: now - age for now, age in ages.items()}, drift={"cooldown": 12})
    assert all(later[0] - earlier[0] >= 12 for earlier, later in pairwise(found))
    assert bool(found) == bool(ages)


def test_a_recipe_is_searched_again_when_old_or_outgrown():
    assert searches({}, days=400) == [(183, "age", None), (366, "age", None)]
    assert searches({}, days=30, drift={"max_age": 20}) == [(20, "age", None)]
    assert [now for now, _, _ in searches({}, days=150, history=20)] == [20, 60, 140]


def test_never_and_always():
    assert searches({24: 20}, days=400, search="never") == []
    found = searches({24: 20}, days=30, search="always")
    assert found == [(now, "always", 20 if now >= 24 else None) for now in range(1, 30)]


@pytest.mark.parametrize(
    ("mode", "options", "reason"),
    [
        ("never", {"requested": True}, "requested"),
        ("never", {"job_changed": True}, "job_changed"),
        ("always", {"pinned": True}, None),
        ("on_drift", {"pinned": True, "requested": True}, None),
        ("on_drift", {"pinned": True, "job_changed": True}, "job_changed"),
    ],
)
def test_what_overrides_what(mode, options, reason):
    decision = should_search(job(search=mode), fleet_at(30), recipe(), verdict(20), SearchHistory(), **options)
    assert decision.reason == reason
    assert decision.sentence


def test_a_later_search_remembers_the_break_that_the_recipe_allows_for():
    assert should_search(job(), fleet_at(900), recipe(since=20), verdict(None), SearchHistory(searched=139)).since == 20


@pytest.mark.parametrize(("loss", "promoted"), [(0.97, True), (0.99, False), (1.0, False), (1.5, False)])
def test_the_challenger_must_win_by_the_margin(loss, promoted):
    scores = [score(1.0), score(loss)]
    comparison = Comparison(*scores, standard_error=0.1)
    outcome = should_promote(Decision("drift", ""), recipe("a", "b"), recipe("b", "c"), comparison, Drift())
    assert (outcome.promoted, outcome.added, outcome.dropped) == (promoted, ("c",), ("a",))
    assert [outcome.incumbent, outcome.challenger] == scores


@pytest.mark.parametrize(
    ("reason", "incumbent", "promoted"),
    [
        ("first_run", None, True),
        ("job_changed", recipe(), True),
        ("age", recipe(expected=None), True),
        ("drift", recipe(), False),
    ],
)
def test_without_scores_only_an_unfit_or_untested_incumbent_is_replaced(reason, incumbent, promoted):
    assert should_promote(Decision(reason, ""), incumbent, recipe(), None, Drift()).promoted == promoted


@pytest.mark.parametrize(("error", "promoted"), [(0.01, True), (0.1, False), (np.inf, False)])
def test_without_drift_the_challenger_must_also_win_beyond_chance(error, promoted):
    comparison = Comparison(score(1.0), score(0.9), error)
    assert should_promote(Decision("always", ""), recipe(), recipe(), comparison, Drift()).promoted == promoted
