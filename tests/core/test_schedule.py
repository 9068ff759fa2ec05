import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from siftcast.core.spec.schedule import is_plain_cron, is_schedule, next_due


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


PLAIN = ["30 2 * * *", "*/20 * * * *", "10,50 1-3 * * *", "0 5 * * mon-wed", "15 0 */2 * *", "0 2 * 3-10/2 7"]
CHANGES = {  # the days before clocks change: by an hour, by half an hour, and at midnight
    "Europe/Berlin": ["2025-03-29", "2025-10-25"],
    "Australia/Lord_Howe": ["2025-04-04", "2025-10-03"],
    "America/Santiago": ["2025-04-05", "2025-09-06"],
}


@pytest.mark.parametrize("cron", PLAIN)
def test_plain_cron_is_due_exactly_when_prefect_runs_it(cron):
    from prefect.server.schemas.schedules import CronSchedule

    assert is_plain_cron(cron)
    for zone, days in CHANGES.items():
        for day in days:
            due = datetime.fromisoformat(f"{day}T12:00:07Z")
            for time in asyncio.run(CronSchedule(cron=cron, timezone=zone).get_dates(n=100, start=due)):
                due = next_due(cron, zone, due)
                assert due == time.astimezone(UTC), zone


@pytest.mark.parametrize(
    ("cron", "day"),
    [("0 5 LW * *", 30), ("0 5 * * 4L", 29), ("0 5 */2 * 1", 5), ("0 5-5 * * *", 1), ("0 5 * * 1,5#2", 5)],
)
def test_cron_that_libraries_read_differently_is_not_left_to_prefect(cron, day):
    assert not is_plain_cron(cron)
    assert next_due(cron, None, datetime(2025, 5, 1, tzinfo=UTC)) == datetime(2025, 5, day, 5, tzinfo=UTC)
