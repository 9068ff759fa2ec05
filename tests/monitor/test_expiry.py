import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from siftcast.cli.app import call
from siftcast.flows.cycle import run_cycle
from siftcast.monitor.status import job_status


def state_as_of(shop, time):
    assert run_cycle(shop.job, shop.engine, time).status == "no_new_data"
    return job_status(shop.engine, "sales").state


def test_forecasts_expire_when_the_feed_stops_and_recover_with_it(open_shop, database_url, webhook, alerted, capsys):
    shop = open_shop(database_url, alerts=[webhook.url], checks={"max_age": 99})
    shop.cycle()
    assert state_as_of(shop, shop.today + timedelta(days=3, hours=23)) == "ok"  # the last forecast is for this day
    assert state_as_of(shop, shop.today + timedelta(days=4)) == "expired"

    assert call(["status", "--json", "--database", shop.url]) == 1
    (job,) = json.loads(capsys.readouterr().out)["jobs"]
    assert not job["usable"] and job["problems"][0]["since"] == "2024-04-14T00:00:00+00:00"
    (message,) = alerted(shop)
    assert (message["title"], message["type"]) == ("sales: forecasts expired", "failure")
    assert "2024-04-13" in message["message"] and "can be used" not in message["message"]

    shop.cycle(5)
    assert [message["title"] for message in alerted(shop)] == ["sales: recovered"]


@pytest.mark.parametrize("frequency", ["MS", "ME"])
def test_a_month_lasts_to_its_end_however_it_is_dated(open_shop, frequency):
    shop = open_shop(checks={"max_age": 99})
    shop.cycle(spoil=lambda rows: rows.assign(date=pd.date_range(end="2024-03-31", periods=len(rows), freq=frequency)))
    day = datetime(2024, 6, 30)
    assert [state_as_of(shop, day), state_as_of(shop, day + timedelta(days=1))] == ["ok", "expired"]


def test_a_scheduled_job_is_judged_by_the_real_clock_unless_it_ignores_freshness(open_shop):
    shop = open_shop(schedule="7d", timezone="Asia/Tokyo")
    shop.cycle()
    midnight = datetime(2024, 4, 13, 15, tzinfo=UTC)
    assert job_status(shop.engine, "sales", midnight - timedelta(minutes=1)).state == "ok"
    assert job_status(shop.engine, "sales", midnight).state == "expired"

    shop.job = shop.job.model_copy(update={"checks": shop.job.checks.model_copy(update={"freshness": "ignore"})})
    shop.cycle()
    assert job_status(shop.engine, "sales").state == "ok"
