"""Whole cycles for a role whose settings and rights are not the defaults, as both the store and the source."""

import time

import psycopg
import pytest
from sqlalchemy import make_url

from siftcast.store.locks import is_locked, job_lock
from tests.store.helpers import Store, day, sales

SETTINGS = ("datestyle = 'German, DMY'", "client_encoding = 'LATIN1'", "extra_float_digits = -5", "search_path = own")


@pytest.fixture
def role(postgres):
    """The address of a new role with no TEMP privilege, and a function that alters it."""
    owner = postgres.url()
    name = f"{make_url(owner).database}_role"

    def administer(statement):
        with psycopg.connect(owner, autocommit=True) as connection:
            connection.execute(statement.format(role=name))

    administer("create role {role} login password 'word'")
    administer(f"revoke temp on database {make_url(owner).database} from public")
    administer("create schema own authorization {role}; create schema other authorization {role}")
    for setting in SETTINGS:
        administer(f"alter role {{role}} set {setting}")
    return make_url(owner).set(username=name, password="word").render_as_string(False), administer


@pytest.mark.parametrize("later_path", ["other, own", "other"])
def test_the_store_works_and_is_found_again_under_another_search_path(role, later_path):
    url, administer = role
    rows = sales(42, ["Łódź", "東京"])
    Store(url).run(rows, day(40))
    administer(f"alter role {{role}} set search_path = {later_path}")
    store = Store(url)
    rows.loc[5, "units"] = 100 / 3
    outcome = store.run(rows, day(42))
    assert (outcome.status, outcome.new_rows, outcome.corrected_rows) == ("published", 5, 1)
    stored = store.sql("select series, value from siftcast_observations order by time, series")
    assert stored.to_numpy().tolist() == rows[["shop", "units"]].to_numpy().tolist()


def test_the_lock_outlasts_an_idle_timeout(role):
    url, administer = role
    administer("alter role {role} set idle_session_timeout = 200")
    database = Store(url).database
    with job_lock(database, "sales", print):
        time.sleep(0.5)
        assert is_locked(database, "sales")
