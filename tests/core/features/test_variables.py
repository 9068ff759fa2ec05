"""The vectorised variables against a plain loop over one series."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftcast.core.errors import UsageError
from siftcast.core.features.catalogue import catalogue
from siftcast.core.features.rows import Rows, design
from siftcast.core.features.stats import Stats
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.spec.modelling import Modelling
from tests.core.fleets import MONTHLY, fleet_of, weekly_pattern

NAMED = {
    "lags": ["1..3", 9],
    "seasonal_lags": [1, 2],
    "rolling": [4],
    "fourier": ["month"],
    "cycles": [10.5],
    "calendar": ["weekday", "year"],
    "trend": True,
}


def by_loop(y, price, visits, origin, step, start):
    def at(column):
        return y[column] if column >= 0 else np.nan

    same_weekday = origin + step
    while same_weekday > origin:
        same_weekday -= 7
    window = pd.Series(y[: origin + 1]).dropna().tail(4)
    day = pd.Timestamp("1970-01-01") + pd.Timedelta(days=start + origin + step)
    return {
        **{f"lag_{lag}": at(origin + 1 - lag) for lag in (1, 2, 3, 9)},
        "seasonal_lag_7x1": at(same_weekday),
        "seasonal_lag_7x2": at(same_weekday - 7),
        "rolling_mean_4": window.mean(),
        "rolling_std_4": window.std(),
        "month_sin": np.sin(2 * np.pi * day.month / 12),
        "month_cos": np.cos(2 * np.pi * day.month / 12),
        "cycle_10.5_sin": np.sin(2 * np.pi * (start + origin + step) / 10.5),
        "weekday": day.weekday(),
        "year": day.year,
        "trend": origin + step + 1,
        "price": price[origin + step],
        "price_lag_1": price[origin + step - 1],
        "visits_lag_1": visits[origin],
    }


@given(st.integers(0, 1000), st.lists(st.integers(2, 40), min_size=1, max_size=4), st.integers(1, 16))
def test_variables_equal_those_of_a_plain_loop(seed, lengths, steps):
    rng = np.random.default_rng(seed)
    price, visits = rng.random((len(lengths), max(lengths) + steps)), rng.random((len(lengths), max(lengths)))
    series = (rng.normal(100, 30, length) for length in lengths)
    panel = fleet_of(*series, steps=steps, start=17_000 + seed, known={"price": price}, past={"visits": visits})
    variables = catalogue(panel, Modelling(horizon=steps, features=NAMED))
    rows = rng.integers(len(lengths), size=12)
    origins = panel.width - 1 - rng.integers(np.array(lengths)[rows])
    ahead = rng.integers(1, steps + 1, size=12)

    found = pd.DataFrame(
        Rows(Stats(panel), rows[:, None], origins[:, None], ahead[:, None], scaled=False).matrix(variables),
        columns=[v.name for v in variables],
    )

    looped = [
        by_loop(panel.y[i], price[i], visits[i], int(origin), int(step), panel.start)
        for i, origin, step in zip(rows, origins, ahead, strict=True)
    ]
    expected = pd.DataFrame(looped)
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-6)


@given(st.integers(0, 1000), st.integers(400, 790), st.integers(1, 30))
def test_no_default_variable_reads_past_its_origin(seed, origin, steps):
    rng = np.random.default_rng(seed)
    panel = fleet_of(weekly_pattern(800, seed), steps=steps, past={"visits": rng.random((1, 800))})
    variables = Forecaster.reads(catalogue(panel, Modelling(horizon=steps)))
    later = np.arange(800) > origin
    changed = replace(panel, y=panel.y + 99 * later, past={"visits": panel.past["visits"] - 99 * later})

    before, after = (
        Rows.ahead(Stats(f), np.array([0]), np.array([origin])).matrix(variables) for f in (panel, changed)
    )

    np.testing.assert_array_equal(before, after)


def test_lags_go_by_time_and_a_filled_gap_is_no_target():
    panel = fleet_of([1, 2, np.nan, 4], steps=1)
    variables = catalogue(panel, Modelling(horizon=1, features={"lags": [1, 3]}))
    assert design(panel, variables, np.array([0]), np.array([3])).tolist() == [[4, 2]]
    assert np.isnan(Rows.ahead(Stats(panel), np.array([0]), np.array([1])).actual()).all()


def test_a_column_keeps_its_name_when_a_built_in_variable_has_it_too():
    panel = fleet_of(np.arange(60), calendar=MONTHLY, known={"month": np.ones((1, 67))})
    kinds = {variable.name: type(variable).__name__ for variable in catalogue(panel, Modelling(horizon=7))}
    assert (kinds["month"], kinds["month_"]) == ("Known", "CalendarField")


def test_keeping_an_unknown_variable_suggests_a_known_one():
    with pytest.raises(UsageError, match="rolling_mean_14"):
        catalogue(fleet_of(weekly_pattern(100)), Modelling(horizon=7, features={"keep": ["roling_mean_14"]}))
