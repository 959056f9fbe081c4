"""Dates, as people type them and spreadsheets save them."""

from datetime import date

import pytest

from doorsight.site.access.dates import order_of, read_date

SPELLINGS = [
    *(
        "2027-03-21",
        "2027/3/21",
        "2027. 3. 21.",
        "20270321",
        "2027年3月21日",
        "2027년 3월 21일",
        "2027-03-21T00:00:00Z",
    ),
    *("21.3.2027.", "21. 3. 2027", "21/03/2027", "21-03-2027", "3/21/2027 12:00 AM", "3/21/27", "21/3/2027 0:00"),
    *("21 Mar 2027", "21-Mar-27", "March 21st, 2027", "Sunday, 21 March 2027"),
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_each_spelling_gives_the_same_day(text):
    assert read_date(text) == date(2027, 3, 21)


@pytest.mark.parametrize("text", ["27/03/21", "27/03/28", "27.03.21", "27-03-21"])
@pytest.mark.parametrize("order", [None, "day first", "month first"])
def test_a_year_that_may_be_first_or_last_is_refused_whatever_other_dates_show(text, order):
    with pytest.raises(ValueError, match=r"ambiguous: write .*Mar 2027"):
        read_date(text, order)


def test_a_stated_order_settles_where_the_year_is():
    assert read_date("27/03/21", "year first", is_stated=True) == date(2027, 3, 21)
    assert read_date("27/03/21", "day first", is_stated=True) == date(2021, 3, 27)


@pytest.mark.parametrize("text", ["21/3/2570", "2569-03-21", "0027-09-01", "01/09/0027", "1 Mar 2569", "1405/01/01"])
def test_a_year_of_another_calendar_is_refused(text):
    with pytest.raises(ValueError, match="out of range"):
        read_date(text, "day first")


@pytest.mark.parametrize(
    "text", ["2027-02-30", "46447", "March", "1 Mar", "2027-03-01 18:00", "next week", "21/3/70", "1/2/202", "#N/A"]
)
def test_what_is_no_whole_date_is_refused(text):
    with pytest.raises(ValueError, match="not a date"):
        read_date(text)


def test_other_dates_of_the_file_show_which_number_is_the_day():
    with pytest.raises(ValueError, match="4 Mar 2027 or 3 Apr 2027"):
        read_date("03/04/2027", order_of(["2027-03-25", "25.3.2027", "27/03/21"]))
    assert read_date("03/04/2027", order_of(["25/03/2027", "03/04/2027"])) == date(2027, 4, 3)
    assert read_date("03/04/27", order_of(["3/25/27"])) == date(2027, 3, 4)
    assert order_of(["25/03/2027", "03/26/2027"]) is None
