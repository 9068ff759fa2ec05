"""Every line and column of a file is read, set aside or named in a note."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import siftcast
from siftcast.core.errors import DataRejected, UsageError
from siftcast.sources.pull import pull
from tests.sources.helpers import NOW, job, read, rows, save
from tests.sources.test_files import CSV, FRAME, workbook

DAYS = [f"{day:%F}" for day in pd.date_range("2024-01-01", periods=6)]
MONTHS = "Jan-19,Feb-19,Mar-19,Apr-19"


@settings(max_examples=40, derandomize=True)
@given(
    st.lists(
        st.text('ab"\\,; \n', max_size=5).map("x{}x".format) | st.just('12"'), min_size=1, max_size=3, unique=True
    ),
    st.sampled_from([{}, {"doublequote": False, "escapechar": "\\"}]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_any_id_comes_back_under_either_way_of_quoting(tmp_path_factory, ids, dialect, quoting):
    written = [(id, day, n) for id in ids for n, day in enumerate(DAYS)]
    csv.writer(text := io.StringIO(), quoting=quoting, **dialect).writerows([("id", "date", "y"), *written])
    pulled = read(tmp_path_factory.mktemp("csv") / "a.csv", text.getvalue(), id="id")
    if any('"' in id for id in ids) or not dialect:
        assert rows(pulled) == written
    else:  # with no quote to show the escape, a doubled backslash may be meant
        assert [row[1:] for row in rows(pulled)] == [row[1:] for row in written]


@pytest.mark.parametrize("text", [CSV.replace("007,", '",'), CSV + '007,2024-01-25,"5\n'])
def test_stray_quotes_never_swallow_rows(tmp_path, text):
    with pytest.raises(DataRejected, match=r"quote that opens on line (22|42)"):
        read(tmp_path / "a.csv", text)


def test_titles_and_footnotes_are_counted(tmp_path):
    pulled = read(tmp_path / "a.csv", "Sales\nin euros\n" + CSV + ",,\nSource: tills\n")
    assert len(pulled.frame) == len(FRAME)
    assert pulled.notes == ("4 rows with no time and no value are dropped, such as 'Source: tills'.",)


def test_rows_with_another_separator_are_no_footnotes(tmp_path):
    pulled = read(tmp_path / "a.csv", CSV + "007;2024-01-25;5\n007;2024-01-26;6\n")
    assert set(pulled.unreadable["row"]) == {40, 41}


def test_early_rows_with_an_empty_last_column_are_no_titles(tmp_path):
    text = "".join(f"{day},{n},{'' if n < 2 else 9}\n" for n, day in enumerate(DAYS))
    assert list(read(tmp_path / "a.csv", text, target=2).frame["value"]) == list(range(6))


def test_a_file_whose_target_was_renamed_is_not_read_as_gaps(tmp_path):
    save(tmp_path / "1.csv", "date,units\n2024-01-01,1\n")
    save(tmp_path / "2.csv", "date,qty\n2024-01-02,2\n")
    with pytest.raises(DataRejected, match=r"2\.csv has no column 'units', and has 'qty'"):
        read(tmp_path / "*.csv", target="units")


def test_a_sheet_is_never_passed_over_in_silence(tmp_path):
    with pytest.raises(UsageError, match="'jan', 'feb'"):
        read(tmp_path / "a.xlsx", workbook(jan=FRAME, feb=FRAME[:1]))
    assert "not 'notes'" in read(tmp_path / "a.xlsx", workbook(jan=FRAME, notes=pd.DataFrame({"By": ["Ann"]}))).notes[0]


@pytest.mark.parametrize("last", ["2024 (provisional)", "2024p", "2024*", "2024 est.", "2024 [YR2024]", "FY2024"])
def test_a_period_with_a_remark_is_that_period(tmp_path, last):
    pulled = read(tmp_path / "a.csv", f"shop,2021,2022,2023,{last}\na,1,2,3,4\nb,5,6,7,8\n")
    assert rows(pulled)[-1] == ("b", "2024-01-01", 8)


@pytest.mark.parametrize("last", ["Jul-19p", "Jul-19 (r)", "Jul 2019 P"])
def test_so_it_is_in_a_long_table(tmp_path, last):
    assert rows(read(tmp_path / "a.csv", f"month,y\nMay-19,1\nJun-19,2\n{last},3\n"))[-1] == ("y", "2019-07-01", 3)


@pytest.mark.parametrize("last", ["2024 (forecast)", "2024 YTD", "Total"])
def test_a_column_of_numbers_that_is_no_period_is_named(tmp_path, last):
    pulled = read(tmp_path / "a.csv", f"shop,2021,2022,2023,{last}\na,1,2,3,4\nb,5,6,7,8\n")
    assert len(pulled.frame) == 6
    assert f"'{last}'" in pulled.notes[0]


@pytest.mark.parametrize(
    ("lines", "totals"),
    [
        ("a,1,2,3,4\nb,5,6,7,8\nTotal,6,8,10,12", {"Total"}),
        ("All shops,6,8,10,12\na,1,2,3,4\nb,5,6,7,8", {"All shops"}),
        ("a,1,2,3,4\nb,5,6,7,8\nGrand Total,60,80,90,99", {"Grand Total"}),
        ("a,1,2,3,4\nb,5,6,7,8\n,6,8,10,12\nAverage,3,4,5,6", {"", "Average"}),
        (
            "a,1,1,1,1\nb,2,2,2,2\nN total,3,3,3,3\nc,4,4,4,4\nS total,4,4,4,4\nSumme,7,7,7,7",
            {"N total", "S total", "Summe"},
        ),
        ("BP,9,8,7,9\nShell,5,6,7,8\nTotal,4,5,3,6", set()),
    ],
)
def test_a_total_is_known_by_its_name_and_its_sums(tmp_path, lines, totals):
    assert set(read(tmp_path / "a.csv", f"shop,{MONTHS}\n{lines}\n").totals) == totals


def test_a_total_beside_a_column_for_each_series(tmp_path):
    text = "date,a,b,Total,remark\n" + "".join(f"{day},{n},5,{n + 5},ok\n" for n, day in enumerate(DAYS))
    pulled = read(tmp_path / "a.csv", text, wide=True)
    assert pulled.totals == ("Total",)
    assert "'remark'" in pulled.notes[0]


def test_ids_that_look_alike_are_one(tmp_path):
    ids = ["New York", "New\u00a0York", "New\u202fYork", "\ufeffNew York\u200b"]
    text = "id,date,y\n" + "".join(f"{id},{day},1\n" for id, day in zip(ids, DAYS, strict=False))
    assert set(read(tmp_path / "a.csv", text, id="id").frame["series"]) == {"New York"}


def test_a_small_pull_keeps_the_decimal_mark_of_an_earlier_one(tmp_path):
    path = save(tmp_path / "a.csv", "date;y\n2024-01-01;1.5\n2024-01-02;2.125\n")
    first = pull(job(str(path)), None, NOW)
    save(path, "date;y\n2024-01-03;2.375\n")
    assert rows(pull(job(str(path)), first.cursor, NOW)) == [("y", "2024-01-03", 2.375)]


def test_a_month_of_two_digit_years_is_not_read_as_decades(tmp_path):
    with pytest.raises(UsageError, match="year first"):
        read(tmp_path / "a.csv", "date,y\n" + "".join(f"24-03-{day:02},1\n" for day in range(1, 21)))


def test_regions_with_other_holidays_are_named_once(tmp_path):
    sales = job(str(save(tmp_path / "a.csv", CSV)), holidays="GB")
    first = pull(sales, None, NOW)
    assert "GB-SCT" in first.notes[0]
    save(tmp_path / "a.csv", CSV + "007,2024-01-25,5\n")
    assert not pull(sales, first.cursor, NOW).notes


def test_joined_files_may_repeat_their_header_but_not_reorder_it(tmp_path):
    first = "date,units,price\n2024-01-01,1,9\n2024-01-02,2,9\n"
    pulled = read(tmp_path / "a.csv", first + "date,units,price\n2024-01-03,3,9\n", target="units")
    assert (list(pulled.frame["value"]), len(pulled.notes)) == ([1, 2, 3], 1)
    with pytest.raises(DataRejected, match="another order"):
        read(tmp_path / "a.csv", first + "date,price,units\n2024-01-03,9,3\n", target="units")


def test_full_width_digits_are_digits(tmp_path):
    wide = str.maketrans({mark: chr(ord(mark) + 0xFEE0) for mark in "0123456789.-"})
    assert rows(read(tmp_path / "a.csv", CSV.translate(wide).replace("007".translate(wide), "007"))) == rows(
        read(tmp_path / "b.csv", CSV)
    )


def test_totals_and_rows_without_an_id_get_no_forecast_and_the_rest_do():
    table = pd.DataFrame({"shop": ["a", "b", "Total"]} | {f"2023-{n:02}": [n, 5, n + 5] for n in range(1, 13)})
    with pytest.warns(UserWarning, match="total"):
        assert set(siftcast.forecast(table, 1, effort="low")["series"]) == {"a", "b"}
    with pytest.warns(UserWarning, match="id is empty"):
        found = siftcast.forecast(FRAME.assign(store=FRAME["store"].mask(FRAME.index == 3, " ")), 1, effort="low")
    assert set(found["series"]) == {"007", "Zürich"}


def test_lists_inside_json_rows_are_named(tmp_path):
    assert "'points'" in read(tmp_path / "a.json", '[{"date": "2024-01-01", "y": 2, "points": [{"y": 1}]}]').notes[0]


def test_a_file_of_plans_in_a_pattern_needs_no_target(tmp_path):
    save(tmp_path / "1.csv", "date,units\n2024-01-01,1\n")
    save(tmp_path / "2.csv", "date,price\n2024-01-02,2\n")
    assert len(read(tmp_path / "*.csv", target="units", known="price").frame) == 2


def test_rows_of_a_wide_table_that_hold_nothing_are_counted(tmp_path):
    pulled = read(tmp_path / "a.csv", f"shop,{MONTHS}\na,1,2,3,4\nb,5,6,7,8\nc,,,,\nSource: tills\n", id="shop")
    assert pulled.notes == ("Rows with no value in any column are dropped: 2, such as 'Source: tills'.",)
