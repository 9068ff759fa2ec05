import numpy as np
import pandas as pd
import pytest

from siftcast.core.errors import DataRejected
from tests.quality.helpers import days, prepared, rows

AHEAD = 14


def weather(count, seed=0, start="2022-01-01"):
    """Days with a temperature in Celsius and a price, the last of them in the future."""
    frame, rng = days(count + AHEAD, start), np.random.default_rng(seed)
    heat = 14 - 10 * np.cos(2 * np.pi * frame["time"].dt.day_of_year / 365.25) + rng.normal(0, 3, len(frame))
    price = np.random.default_rng(seed).choice([2.49, 2.49, 1.99], len(frame))
    return frame.assign(y=frame["y"][:count], heat=heat.round(1), price=price)


def changed(frame, column, convert, last=AHEAD):
    return frame.assign(**{column: frame[column].mask(frame.index >= len(frame) - last, convert(frame[column]))})


def fahrenheit(celsius):
    return celsius * 1.8 + 32


@pytest.mark.parametrize(
    ("column", "old", "new"),
    [
        ("heat", lambda c: c, fahrenheit),
        ("heat", fahrenheit, lambda f: (f - 32) / 1.8),
        ("heat", lambda c: c, lambda c: c + 273.15),
        ("price", lambda p: p, lambda p: p * 100),
        ("price", lambda p: p * 100, lambda p: p / 100),
        ("price", lambda p: (2.49 - p) / 2.49, lambda share: share * 100),
    ],
)
def test_future_values_in_another_unit_are_held_in_any_season(column, old, new):
    for seed, count in enumerate(range(400, 760, 45)):
        frame = weather(count, seed)
        frame[column] = old(frame[column])
        assert not prepared(frame, known=column).warnings
        found = prepared(changed(frame, column, new), known=column)
        assert f"Column '{column}'" in found.warnings[0]
        values = found.dataset.panel.known[column][0]
        assert not np.nan_to_num(values[-AHEAD:]).any() and np.isfinite(values[:-AHEAD]).all()


@pytest.mark.parametrize(
    ("count", "column", "future"),
    [
        (560, "heat", [30, 36, 41, 44, 45, 43, 42, 44, 41, 38, 35, 30, 27, 25]),
        (380, "heat", [-4, -15, -22, -25, -24, -20, -21, -23, -19, -18, -20, -22, -17, -15]),
        (470, "heat", [14, 15, 38, 39, 37, 16, 14, 13, 15, 17, 14, 12, 15, 16]),
        (400, "price", [0.49] * AHEAD),
        (400, "price", [9.99] * AHEAD),
    ],
)
def test_a_real_new_extreme_passes(count, column, future):
    frame = weather(count)
    frame.loc[count:, column] = future
    found = prepared(frame, known=column)
    assert not found.warnings and found.dataset.panel.known[column][0, -AHEAD:].tolist() == future


def test_a_campaign_as_large_as_last_years_passes():
    frame = weather(500).assign(spend=100.0)
    frame.loc[[140, 141, 505, 506], "spend"] = 10_000
    assert not prepared(frame, known="spend").warnings


def test_a_past_only_column_is_checked_too():
    frame = changed(weather(400).dropna(), "price", lambda p: p * 1000, last=3)
    assert np.nanmax(prepared(frame, past="price").dataset.panel.past["price"]) < 3
    with pytest.raises(DataRejected, match="Column 'price'"):
        prepared(frame, past="price", checks={"unit_change": "reject"})


def test_a_frozen_regressor_is_named():
    frame = weather(400)
    assert not prepared(changed(frame, "heat", lambda c: 5.5), known="heat").warnings
    assert (
        "'heat', the feed seems frozen" in prepared(changed(frame, "heat", lambda c: 5.5, 24), known="heat").warnings[0]
    )


def test_a_regressor_stays_held_until_it_is_mended_or_accepted(service):
    job = service(known="heat")
    job.run(weather(400))
    for count in (401, 430, 470):
        assert job.run(changed(weather(count), "heat", fahrenheit, count + AHEAD - 401)) == "published"
        assert job.failed["unit_change(heat)"]["alert"] and len(job.observations) == count
    job.run(weather(471))
    assert "unit_change(heat)" not in job.failed
    job.run(changed(weather(472), "heat", fahrenheit))
    assert "accept_unit_change: 2023-04-18" in job.failed["unit_change(heat)"]["message"]
    job.settings["checks"] = {"accept_unit_change": "2023-04-18"}
    job.run()
    assert "unit_change(heat)" not in job.failed


@pytest.mark.parametrize(("real_until", "placeholder"), [(12, 0), (4, 0), (12, 55), (20, np.nan)])
def test_nothing_after_as_of_is_seen_on_a_clock_without_a_zone(real_until, placeholder):
    frame = rows(pd.date_range("2024-03-01", "2024-03-21 23:00", freq="h"))
    frame.loc[frame["time"] > pd.Timestamp(2024, 3, 20, real_until), "y"] = placeholder
    found = prepared(frame, pd.Timestamp("2024-03-20 12:00Z"))
    assert found.validation.accepted["time"].max() == pd.Timestamp(2024, 3, 20, min(real_until, 12))


def test_a_live_feed_east_of_utc_keeps_its_newest_hours():
    times = pd.date_range(
        end=pd.Timestamp.now("UTC").tz_localize(None).floor("h") + pd.Timedelta(hours=9), periods=400, freq="h"
    )
    assert prepared(rows(times)).validation.accepted["time"].max() == times[-1]
