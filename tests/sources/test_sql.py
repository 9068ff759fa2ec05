import json
import socket
import sqlite3
import traceback
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, oracle, postgresql

from siftcast.core.errors import PassingFault, SiftcastError, UsageError
from siftcast.core.time.calendar import Calendar
from siftcast.sources import database, sql
from siftcast.sources.pull import pull
from tests.sources.helpers import NOW, job, rows, save

DAILY = Calendar(unit="day")
COLUMNS = {"id": "store", "time": "day", "target": "units"}


class Sales:
    """Two stores' sales from 1 January to 29 February 2024."""

    def __init__(self, url):
        self.url = url
        self.run('create table sales ("Store" text, day date, units numeric, changed timestamp)')
        days = pd.date_range("2024-01-01", "2024-02-29")
        self.add(*((store, f"{day:%F}", day.day) for store in ("007", "7") for day in days), changed=None)

    def run(self, statement):
        engine = sa.create_engine(self.url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql(statement)

    def add(self, *rows, changed="2024-03-05"):
        values = ", ".join(f"('{store}', '{day}', {units}, '{changed or day}')" for store, day, units in rows)
        self.run(f"insert into sales values {values}")

    def pull(self, last=None, as_of=NOW, settings=None, **source):
        source = {"database": self.url, **({} if "query" in source else {"table": "sales"}), **source}
        cursor = last and json.loads(json.dumps(last.cursor))
        return pull(job(source, columns=COLUMNS, **(settings or {})), cursor, as_of, DAILY if last else None)


@pytest.fixture
def sales(database_url, monkeypatch):
    monkeypatch.setattr(database, "_BATCH", 50)
    return Sales(database_url)


def test_an_increment_holds_the_overlap_and_what_is_new(sales):
    first = sales.pull(overlap=2)
    assert (len(first.frame), first.since) == (120, None)
    sales.add(("007", "2024-03-01", 1.5))
    second = sales.pull(first, overlap=2)
    assert second.since == pd.Timestamp("2024-02-27")
    assert sorted(rows(second))[:4] == [*(("007", f"2024-02-{n}", n) for n in (27, 28, 29)), ("007", "2024-03-01", 1.5)]
    assert len(second.frame) == 7


def test_neither_a_stray_date_nor_rows_after_as_of_move_the_watermark(sales):
    sales.add(("7", "9999-12-31", 1), ("007", "9999-12-31", 1), ("7", "1900-01-01", 1), ("7", "2024-11-01", 1))
    assert sales.pull(sales.pull(overlap=2), overlap=2).since == pd.Timestamp("2024-02-27")
    early = sales.pull(as_of=datetime(2024, 2, 1), overlap=2)
    assert sales.pull(early, overlap=2).since == pd.Timestamp("2024-01-30")


@pytest.fixture
def large(sales, monkeypatch):
    monkeypatch.setattr(sql, "SMALL_TABLE", 10)
    return sales


def days_of(pulled):
    return set(pulled.frame["time"].dt.strftime("%m-%d"))


def test_by_default_a_small_table_is_read_whole(sales):
    assert sales.pull(sales.pull()).since is None


@pytest.mark.parametrize(
    "change",
    [
        "update sales set units = units + 0.000001 where day = '2024-01-20' and \"Store\" = '7'",
        "update sales set units = units + case \"Store\" when '7' then 5 else -5 end where day = '2024-01-20'",
        "update sales set \"Store\" = '8' where day = '2024-01-20' and \"Store\" = '7'",
        "insert into sales values ('new', '2024-01-20', 0, null)",
    ],
)
def test_a_large_table_is_read_around_a_change_even_on_the_night_of_a_purge(large, change):
    second = large.pull(large.pull())
    assert (second.since, second.earlier) == (pd.Timestamp("2024-02-22"), ())
    large.run(change)
    large.run("delete from sales where day < '2024-01-04'")
    third = large.pull(second)
    assert days_of(third) - days_of(second) == {f"01-{n}" for n in range(16, 25)}
    large.run("delete from sales where day < '2024-01-06'")
    assert days_of(large.pull(third)) == days_of(second)


@pytest.mark.parametrize(
    "form",
    [
        "create table other as select * from sales",
        "create view other as select * from sales",
        "create table other as select 'a' || char(31) || \"Store\" as store, day, units from sales",
        "create table other (store, day, units, primary key (store, day)) without rowid",
        "create table other (store, day, units, number integer primary key)",
    ],
    ids=["table", "view", "separator in a cell", "without rowid", "sparse key"],
)
def test_sqlite_finds_cells_that_swap_places_in_any_kind_of_table(tmp_path, monkeypatch, form):
    monkeypatch.setattr(sql, "SMALL_TABLE", 10)
    monkeypatch.setattr(database, "_RUN", 7)
    sales = Sales(f"sqlite:///{tmp_path}/sales.db")
    sales.run("update sales set units = null where day = '2024-01-20' and \"Store\" = '7'")
    sales.run(form)
    if "key" in form:
        sales.run(f"insert into other select store, day, units{', rowid << 40' * ('integer' in form)} from sales")
    second = sales.pull(sales.pull(table="other"), table="other")
    assert second.earlier == ()
    changed = "sales" if "view" in form else "other"
    sales.run(f"update {changed} set units = iif(units is null, 20, null) where day = '2024-01-20'")
    assert days_of(sales.pull(second, table="other")) - days_of(second) == {f"01-{n}" for n in range(16, 25)}


def test_a_row_that_commits_after_a_later_stamp_was_pulled_is_read(large):
    large.add(("x", "2024-02-29", 1), changed="2024-03-05 10:00:00")
    first = large.pull(updated_at="changed", overlap=0)
    large.run("update sales set units = 99, changed = '2024-03-05 09:00:00' where day = '2024-01-10'")
    second = large.pull(first, updated_at="changed", overlap=0)
    assert ("7", "2024-01-10", 99) in rows(second)
    assert second.since == pd.Timestamp("2024-02-29")


def test_a_plan_adds_no_row_where_an_increment_did_not_look_until_it_changes_there(large, tmp_path):
    plan = "day,heat\n" + "".join(f"{day:%F},1\n" for day in pd.date_range("2024-01-01", "2024-03-02"))
    source = {"database": large.url, "table": "sales"}
    heated = job(source, future=str(save(tmp_path / "plan.csv", plan)), columns={**COLUMNS, "known": "heat"})
    second = pull(heated, pull(heated, None, NOW).cursor, NOW, DAILY)
    assert second.frame["time"].min() == pd.Timestamp("2024-02-22")
    save(tmp_path / "plan.csv", plan.replace("01-10,1", "01-10,2"))
    assert ("7", "2024-01-10", 10, 2) in rows(pull(heated, second.cursor, NOW, DAILY))


@pytest.mark.parametrize(
    ("dialect", "written", "sent"),
    [
        (postgresql, "shop.public.Sales", 'shop.public."Sales"'),
        (postgresql, '"a.b".order', '"a.b"."order"'),
        (oracle, "Shop.PUBLIC.sales", "Shop.PUBLIC.sales"),
        (oracle, 'shop."sales"', 'shop."sales"'),
        (mssql, "shop.dbo.my sales", "shop.dbo.[my sales]"),
    ],
)
def test_each_part_of_a_tables_name_is_quoted_only_where_it_must_be(dialect, written, sent):
    assert database.table_name(written, dialect.dialect()) == sent


def test_postgresql_with_other_settings_and_infinite_times(postgres, monkeypatch):
    monkeypatch.setattr(sql, "SMALL_TABLE", 10)
    sales = Sales(postgres.url())
    name = sa.make_url(sales.url).database
    sales.add(("Łódź", "infinity", 1), ("7", "-infinity", 1), changed="infinity")
    for setting in ("datestyle = 'SQL, DMY'", "client_encoding = 'LATIN1'"):
        sales.run(f"alter database {name} set {setting}")
    first = sales.pull(table=f"{name}.public.sales")
    assert rows(first)[-2:] == [("Łódź", "9999-12-29", 1), ("7", "0001-01-03", 1)]
    assert len(sales.pull(first, table=f"{name}.public.sales").frame) == 2 * 8 + 1
    stamped = {"database": sales.url, "query": "select changed::timestamptz as at, units from sales"}
    assert pull(job(stamped), None, NOW).frame["time"].max().year == 9999


def test_a_query_is_sent_as_written(sales):
    query = """select "Store" as store, day, units from sales where "Store" like '0%' and ':x' <> '12:30' -- zeros\n;"""
    first = sales.pull(query=query, overlap=2)
    assert len(first.frame) == 60
    assert len(sales.pull(first, query=query, overlap=2).frame) == 3


def test_a_query_cannot_write_and_a_wrong_one_is_not_retried(sales):
    for query in ("delete from sales returning *", "select * from nowhere"):
        with pytest.raises(UsageError, match=r"source\.query"):
            sales.pull(query=query)
    assert len(sales.pull().frame) == 120


def test_a_slow_query_times_out(sales):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) as day from n"
    with pytest.raises(PassingFault, match=r"source\.timeout"):
        sales.pull(query=endless, timeout=0.2)


def test_text_dates_and_mixed_cells_in_sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("create table t (day, y)")
        cells = [("30/01/2024", 1), ("31/01/2024", 0.1 + 0.2), ("01/02/2024", "oops"), ("02/02/2024", None)]
        connection.executemany("insert into t values (?, ?)", cells)
    sales = job({"database": f"sqlite:///{tmp_path}/a.db", "table": "t", "overlap": 1})
    again = pull(sales, pull(sales, None, NOW).cursor, NOW, DAILY)
    assert again.since is None, "such dates do not sort, so the database cannot select by them"
    assert [value for *_, value in rows(again)] == [1, 0.1 + 0.2, None, None]
    assert list(again.unreadable["text"]) == ["oops"]


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(UsageError, match="no database file"):
        pull(job({"database": f"sqlite:///{tmp_path}/a.db", "table": "t"}), None, NOW)
    assert not list(tmp_path.iterdir())


def test_postgresql_types(postgres):
    uuid = "00000000-0000-0000-0000-000000000007"
    query = f"""
        select '{uuid}'::uuid as id, t, 2.50::numeric as y, true as promo
        from generate_series('2024-01-01 00:00+00'::timestamptz, '2024-01-20 00:00+00', '1 hour') t"""
    hourly = job({"database": postgres.url(), "query": query, "overlap": 3}, columns={"id": "id", "known": "promo"})
    again = pull(hourly, pull(hourly, None, NOW).cursor, NOW, Calendar(unit="minute", every=60))
    assert list(again.frame.iloc[-1]) == [uuid, pd.Timestamp("2024-01-20 00:00Z"), 2.5, 1]
    assert again.frame["time"].min() <= again.since <= pd.Timestamp("2024-01-19 21:00Z")


def test_an_outage_may_pass_but_a_wrong_password_does_not_and_neither_shows_it(postgres):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        faults = {
            f"postgresql://siftcast:hunter2@127.0.0.1:{deaf.getsockname()[1]}/x": PassingFault,
            postgres.url().replace(postgres.password, "hunter2"): SiftcastError,
            postgres.url().replace(postgres.password, "a@hunter2"): UsageError,
            "nonsense://me:hunter2@127.0.0.1/x": UsageError,
            "host=127.0.0.1 password=hunter2": UsageError,
        }
        for url, kind in faults.items():
            with pytest.raises(SiftcastError) as caught:
                pull(job({"database": url, "table": "t"}), None, NOW)
            assert caught.type is kind
            assert "hunter2" not in "".join(traceback.format_exception(caught.value))
