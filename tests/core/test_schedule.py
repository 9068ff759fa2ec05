from datetime import UTC, datetime, timedelta

import pytest

from siftcast.core.spec.schedule import is_schedule, next_due


def test_cron_follows_the_zone_across_a_change_of_clocks():
    after = datetime(2025, 3, 29, 4, 0, 5, tzinfo=UTC)  # just after 05:00 in Berlin, on the last day of winter time
    assert next_due("0 5 * * *", "Europe/Berlin", after) == datetime(2025, 3, 30, 3, tzinfo=UTC)
    assert next_due("0 5 * * *", None, after) == datetime(2025, 3, 29, 5, tzinfo=UTC)


def test_an_interval_counts_from_the_last_start():
    after = datetime(2025, 1, 1, 0, 7, tzinfo=UTC)
    assert next_due("15m", None, after) == after + timedelta(minutes=15)


@pytest.mark.parametrize("text", ["", "daily", "0m", "15", "61 * * * *", "0 5 * *", "0 0 5 * * *", "0 0 31 2 *"])
def test_what_could_never_run_is_no_schedule(text):
    assert not is_schedule(text)
