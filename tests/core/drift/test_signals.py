import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from siftcast.core.data.panel import Panel
from siftcast.core.drift.policy import Change, SearchHistory
from siftcast.core.drift.scores import Scores
from siftcast.core.drift.signals import Published, Verdict, assess
from siftcast.core.spec.drift import Drift
from siftcast.core.time.calendar import Calendar

DAILY, MONTHLY, HOURLY = Calendar(unit="day"), Calendar(unit="month"), Calendar(unit="minute", every=60)
START, HISTORY, CHANGE = 10_000, 200, 230
NOTHING = Published(*[np.empty(0, int)] * 6)


def noise(series=1, periods=260, seed=0):
    return 100 + np.random.default_rng(seed).normal(size=(series, periods))


def fleet_of(y, calendar=DAILY, **regressors):
    ids = tuple(f"s{i}" for i in range(len(y)))
    return Panel(ids, calendar, START, y, np.full(len(y), y.shape[1] - 1), 7, **regressors)


def published_from(y, first, stop):
    """Forecasts of the columns from ``first`` up to ``stop``, made just before them: the history's own quantiles."""
    series, columns = (a.ravel() for a in np.meshgrid(np.arange(len(y)), np.arange(first, stop)))
    quantiles = np.nanquantile(y[:, :HISTORY], [0.1, 0.5, 0.9], axis=1)[:, series]
    return Published(series, START + columns, columns - first + 1, *quantiles)


def cycles(y, calendar=DAILY, every=1, search_history=None, **settings):
    """The verdict of each cycle, by its newest column."""
    verdicts, memory = {}, None
    for first in range(HISTORY, y.shape[1] - every + 1, every):
        stop = first + every
        verdicts[stop - 1], memory = assess(
            fleet_of(y[:, :stop], calendar),
            published_from(y, first, stop),
            memory,
            search_history or SearchHistory(),
            Drift(**settings),
        )
    return verdicts


def flags(verdicts):
    return [column for column, verdict in verdicts.items() if verdict.drifted]


@pytest.mark.parametrize(("shift", "side"), [(5, "above"), (-5, "below")])
def test_a_level_shift_is_flagged_once_it_has_persisted_and_is_dated(shift, side):
    y = noise()
    y[:, CHANGE:] += shift
    verdicts = cycles(y)
    assert flags(verdicts)[0] == CHANGE + 4
    verdict = verdicts[CHANGE + 4]
    assert (verdict.signal, verdict.since, verdict.series) == ("bias", START + CHANGE, ("s0",))
    assert verdict.statistic >= verdict.threshold
    assert f"{side} the forecasts" in verdict.sentence
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_larger_errors_are_flagged():
    y = noise()
    y[:, CHANGE:] = 100 + 3 * (y[:, CHANGE:] - 100)
    verdicts = cycles(y)
    assert CHANGE < flags(verdicts)[0] <= CHANGE + 21
    assert "error_size" in {verdicts[column].signal for column in flags(verdicts)}


def test_lost_coverage_is_flagged_though_no_error_is_large():
    y = noise()
    y[:, CHANGE:] = 100 + 1.6 * np.tile([1, 1, 1, -1, -1, -1], 5)
    verdict = cycles(y)[259]
    assert (verdict.drifted, verdict.signal) == (True, "coverage")
    assert "held 0% of the actuals" in verdict.sentence


@pytest.mark.parametrize(("calendar", "length"), [(DAILY, 1), (DAILY, 3), (MONTHLY, 1), (HOURLY, 24)])
def test_a_spike_or_a_holiday_shared_by_the_fleet_is_not_drift(calendar, length):
    y = noise(20, 300)
    y[:, CHANGE : CHANGE + length] -= 50
    assert flags(cycles(y, calendar)) == []


def test_a_frozen_feed_is_not_drift_but_a_closure_or_a_leap_is():
    y = noise()
    y[:, CHANGE:] = 103.5
    assert flags(cycles(y)) == []
    for level in (0, 150):
        y[:, CHANGE:] = level
        assert flags(cycles(y))[0] == CHANGE + 4


def test_a_series_that_rests_on_one_value_by_habit_is_still_watched():
    y = noise()
    y[:, CHANGE:] += 6
    y[:, np.arange(260) % 14 < 4] = 99.0
    assert flags(cycles(y))


def test_constant_series_have_finite_statistics_and_no_drift():
    y = np.vstack([np.full(260, 7.0), np.zeros(260), noise()[0]])
    verdicts = cycles(y)
    assert flags(verdicts) == []
    json.dumps([verdict.model_dump() for verdict in verdicts.values()], allow_nan=False)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.standard_t(3, shape),
        lambda rng, shape: lfilter([1], [1, -0.5], rng.normal(size=shape)),
        lambda rng, shape: (rng.random(shape) < 0.08) * rng.integers(1, 20, shape).astype(float),
    ],
    ids=["normal", "heavy-tailed", "correlated", "intermittent"],
)
def test_steady_series_are_past_a_threshold_in_under_one_cycle_in_500(draw):
    verdicts = cycles(draw(np.random.default_rng(1), (200, 300)), share=1)
    assert sum(signal.series_count for verdict in verdicts.values() for signal in verdict.signals) < 200 * 100 / 500


def test_a_year_that_arrives_at_once_is_flagged_and_one_month_is_not():
    y = noise(periods=HISTORY + 12)
    y[:, HISTORY:] += 4
    assert flags(cycles(y[:, : HISTORY + 1], MONTHLY)) == []
    assert cycles(y, MONTHLY, every=12)[HISTORY + 11].since == START + HISTORY


@pytest.mark.parametrize(("shifted", "drifted"), [(2, False), (10, True)])
def test_a_fleet_drifts_only_when_enough_of_it_does_but_the_series_are_named_anyway(shifted, drifted):
    y = noise(50, CHANGE + 8)
    y[:shifted, CHANGE:] += 6
    verdict = cycles(y)[CHANGE + 7]
    assert verdict.drifted == drifted
    assert set(verdict.series) == {f"s{i}" for i in range(shifted)}
    assert f"{shifted} of 50 series" in verdict.sentence


def test_errors_that_a_search_has_answered_are_not_counted_again():
    y = noise()
    y[:, CHANGE : CHANGE + 8] += 6
    assert flags(cycles(y))
    assert (
        flags(
            cycles(
                y,
                search_history=SearchHistory(
                    change=Change(
                        since=START + CHANGE, answered=START + CHANGE + 7, flagged=START + CHANGE + 7, searches=1
                    )
                ),
            )
        )
        == []
    )


def test_settings_move_the_flag():
    y = noise()
    y[:, CHANGE:] += 6
    assert flags(cycles(y, persistence=3))[0] < flags(cycles(y))[0] < flags(cycles(y, persistence=15))[0]
    assert cycles(y, sensitivity="high")[259].threshold < cycles(y, sensitivity="low")[259].threshold


def test_the_oldest_forecast_within_the_lead_is_the_one_judged():
    steps = np.array([1, 6, 7, 9, 8])
    medians = np.array([0.0, 1, 2, 3, 4])
    published = Published(
        np.array([0, 0, 0, 1, 1]), np.full(5, START), steps, medians - 1.2816, medians, medians + 1.2816
    )
    _, memory = assess(fleet_of(np.zeros((2, 1))), published, None, SearchHistory(), Drift())
    assert Scores.from_bytes(memory).values.ravel().tolist() == [-1, -4]


def test_a_corrected_actual_replaces_its_score():
    y = noise(periods=HISTORY + 10)
    wrong = y + 9 * (np.arange(y.shape[1]) >= HISTORY)
    published = published_from(y, HISTORY, HISTORY + 10)
    before, memory = assess(fleet_of(wrong), published, None, SearchHistory(), Drift())
    again, _ = assess(fleet_of(wrong), NOTHING, memory, SearchHistory(), Drift())
    after, _ = assess(fleet_of(y), published, memory, SearchHistory(), Drift())
    assert (before.drifted, again.drifted, after.drifted) == (True, True, False)


def test_scores_follow_their_series_when_the_fleet_changes():
    y = noise(3, HISTORY + 10)
    y[2, HISTORY:] += 9
    _, memory = assess(fleet_of(y), published_from(y, HISTORY, HISTORY + 10), None, SearchHistory(), Drift())
    changed = replace(fleet_of(y[[2, 0]]), ids=("s2", "new"))
    assert assess(changed, NOTHING, memory, SearchHistory(), Drift())[0].series == ("s2",)


def test_a_series_far_ahead_hides_no_drift_in_the_rest():
    y = noise(3, HISTORY + 60)
    y[1:, HISTORY:] += 9
    y[1:, HISTORY + 10 :] = np.nan
    panel = replace(fleet_of(y), origins=HISTORY + np.array([59, 9, 9]))
    verdict, _ = assess(panel, published_from(y, HISTORY, HISTORY + 60), None, SearchHistory(), Drift())
    assert (verdict.drifted, set(verdict.series)) == (True, {"s1", "s2"})


@given(seed=st.integers(0, 1000), scale=st.sampled_from([2.0**-20, 2.0**30]), gaps=st.floats(0, 0.9))
def test_the_verdict_does_not_depend_on_units(seed, scale, gaps):
    y = noise(3, HISTORY + 20, seed)
    y[:, HISTORY:] += np.where(np.random.default_rng(seed).random((3, 20)) < gaps, np.nan, 3)
    plain, scaled = (cycles(values, every=20)[HISTORY + 19] for values in (y, y * scale))
    assert scaled.statistic == pytest.approx(plain.statistic)
    assert scaled.sentence == plain.sentence


def regressor_verdict(values):
    return assess(
        fleet_of(noise(periods=len(values)), past={"x": values[None]}), NOTHING, None, SearchHistory(), Drift()
    )[0]


def temperature(days):
    return 10 - 12 * np.cos(2 * np.pi * np.arange(days) / 365.25) + np.random.default_rng(0).normal(0, 2, days)


@pytest.mark.parametrize("values", [temperature(900), np.arange(900.0), (np.arange(900) % 300 < 10) * 1.0])
def test_seasons_trends_and_switches_that_were_used_before_are_usual(values):
    assert not any(regressor_verdict(values[:stop]).drifted for stop in range(40, 900, 5))


def test_a_regressor_is_flagged_when_it_stays_out_of_season():
    values = temperature(1096 + 10)
    values[-4:] = [25, 24, 26, 25]  # ordinary in July, but this is January
    assert not regressor_verdict(values).drifted
    values[-5] = 25
    verdict = regressor_verdict(values)
    assert (verdict.drifted, verdict.signal, verdict.since) == (True, "regressor", START + len(values) - 5)
    assert "'x'" in verdict.sentence
