import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from siftcast.core.errors import UsageError
from siftcast.monitor import server
from siftcast.monitor.alerts import send_alerts, send_fault
from siftcast.monitor.status import job_status
from siftcast.store import tables
from siftcast.store.database import connect, reading, writing

TOKEN = "s3cret-t0ken"


def titles(messages):
    return [message["title"] for message in messages]


def test_failure_and_rejection_are_told_once_and_so_is_recovery(open_shop, database_url, webhook, alerted):
    shop = open_shop(database_url, alerts=[webhook.url])
    shop.cycle()
    assert alerted(shop) == []

    for trouble, title, cause in ((shop.fail, "cycle failed", "sales.csv"), (shop.reject, "data rejected", "bad")):
        trouble()
        (message,) = alerted(shop)
        assert (message["title"], message["type"]) == (f"sales: {title}", "failure")
        assert cause in message["message"] and "still stand" in message["message"]
        trouble()
        assert alerted(shop) == []
        shop.cycle()
        assert [(one["title"], one["type"]) for one in alerted(shop)] == [("sales: recovered", "success")]


def test_drift_and_promotion_are_each_told_once(open_shop, webhook, alerted):
    shop = open_shop(alerts=[webhook.url], search="never")
    shop.cycle()
    shop.rows.loc[shop.rows["date"] > shop.today, "units"] += 60
    messages = []
    for _ in range(3):
        shop.cycle(3)
        messages += alerted(shop)
    assert titles(messages).count("sales: drift") == 1

    shop.job = shop.job.model_copy(update={"horizon": 4})  # a changed job always gets a new recipe
    shop.cycle()
    (message,) = alerted(shop)
    assert "new recipe" in message["title"] and "The model is now" in message["message"]


def test_a_frozen_feed_is_told_once(open_shop, webhook, alerted):
    shop = open_shop(alerts=[webhook.url])
    shop.cycle()
    shop.rows.loc[shop.rows["date"] > shop.today, "units"] = 101.25
    shop.cycle(14)
    (message,) = alerted(shop)
    assert message["title"] == "sales: data needs a look" and "frozen" in message["message"]
    began = job_status(shop.engine, "sales").last.started_at
    shop.cycle()
    assert alerted(shop) == [] and job_status(shop.engine, "sales").problems[0].since == began


def test_serving_notices_staleness_and_groups_it_with_other_trouble(open_shop, webhook, alerted, monkeypatch):
    shop = open_shop(alerts=[webhook.url], schedule="1h", checks={"freshness": "ignore"})
    shop.fail()
    with writing(shop.engine) as connection:
        connection.execute(update(tables.run).values(started_at=datetime.now(UTC) - timedelta(hours=3)))
    monkeypatch.setattr(server, "WATCH_SECONDS", 0.05)
    with server.serving(shop.engine, [shop.job], port=0):
        for _ in range(600):
            time.sleep(0.1)
            if messages := webhook.take():
                break
    assert titles(messages + alerted(shop)) == ["sales: cycle failed, overdue"]
    shop.cycle()
    assert titles(alerted(shop)) == ["sales: recovered"]


def test_callers_at_once_send_one_message(open_shop, webhook):
    shop = open_shop(alerts=[webhook.url])
    shop.fail()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send_alerts, [shop.engine] * 3, [shop.job] * 3))
    assert len(webhook.take()) == 1


def test_only_a_destination_that_missed_a_message_gets_it_again(open_shop, webhook, alerted, caplog):
    caplog.set_level(logging.INFO)
    shop = open_shop(alerts=[f"{webhook.url}/steady", f"{webhook.url}/{TOKEN}", f"nonsense://{TOKEN}"])
    webhook.refusing.add(f"/{TOKEN}")
    shop.fail()
    assert [message["path"] for message in alerted(shop)] == ["/steady"]
    problems = job_status(shop.engine, "sales").problems
    assert [problem.message[:11] for problem in problems[1:]] == ["Alert URL 2", "Alert URL 3"]
    with reading(shop.engine) as connection:
        stored = [connection.execute(select(table)).all() for table in tables.metadata.tables.values()]
    assert "Alert URL 2" in caplog.text and TOKEN not in f"{caplog.text} {stored} {problems}"

    webhook.refusing.clear()
    assert [message["path"] for message in alerted(shop)] == [f"/{TOKEN}"]

    shop.job = shop.job.model_copy(update={"alerts": ()})
    assert alerted(shop) == [] and not job_status(shop.engine, "sales").has("alerts_failed")


def test_only_the_recipient_that_missed_a_message_gets_it_again(open_shop, webhook, alerted):
    shop = open_shop(alerts=[f"ntfy://127.0.0.1:{webhook.server_port}/ann/bob?mode=private"])
    webhook.refusing.add("bob")

    def told():
        return sorted((message["topic"], message["title"]) for message in alerted(shop))

    shop.fail()
    assert told() == [("ann", "sales: cycle failed")]
    assert told() == [] and job_status(shop.engine, "sales").has("alerts_failed")
    webhook.refusing.clear()
    assert told() == [("bob", "sales: cycle failed")]
    assert not job_status(shop.engine, "sales").has("alerts_failed")
    shop.cycle()
    assert told() == [("ann", "sales: recovered"), ("bob", "sales: recovered")]


def test_a_database_outage_is_told_once_and_so_is_its_end(open_shop, webhook, alerted, tmp_path):
    shop = open_shop(alerts=[webhook.url])
    shop.cycle()
    for _ in range(2):
        send_fault(shop.job, "The database is away.")
        send_alerts(connect(f"sqlite:///{tmp_path}/absent/store.db"), shop.job)
    assert titles(webhook.take()) == ["sales: cycle failed"]
    assert alerted(shop) == []  # no cycle has got through yet
    shop.cycle()
    assert titles(alerted(shop)) == ["sales: recovered"]


def test_serving_refuses_a_url_that_can_take_no_alert(open_shop):
    shop = open_shop(alerts=[f"nonsense://{TOKEN}"])
    with pytest.raises(UsageError, match="jsons://") as refusal, server.serving(shop.engine, [shop.job], port=0):
        pass
    assert TOKEN not in str(refusal.value)
