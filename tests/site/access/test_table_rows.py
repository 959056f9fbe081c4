"""access.csv, as people type it and spreadsheets save it."""

import pytest

import doorsight as api
from doorsight import Row

HEADER = "name,status,doors,hours,from,until\n"
CLEAN = f"""{HEADER}*,,front,Mon-Sun 07:00-23:00,,
Ada,,,,2099-03-01,2099-03-27
Zoë O'Neil,,front bike shed,Tue 06:00-08:00,,
Bo,suspended,,,,
"""
ROWS = {
    "*": [Row("front", "Mon-Sun 07:00-23:00")],
    "Ada": [Row(first_day="2099-03-01", last_day="2099-03-27")],
    "Zoë O'Neil": [Row("front; bike shed", "Tue 06:00-08:00")],
}


@pytest.fixture
def read(club):
    api.set_up_keys("keys", doors=["front", "bike shed"])
    api.Site().rename("Cy", "Zoë O'Neil")

    def read(content):
        club.table.write_bytes(content.encode() if isinstance(content, str) else content)
        access = api.SiteAccess()
        access.publish(yes=True)
        return access.rows(), access.suspended()

    return read


def dated(first, last):
    return CLEAN.replace("2099-03-01", first).replace("2099-03-27", last)


SAVED = {
    "clean": CLEAN,
    "German Excel": ("\ufeff" + dated("01.03.2099", "27.03.2099")).replace(",", ";").replace("\n", "\r\n"),
    "Croatian Excel": dated("1.3.2099.", "27.3.2099.").replace(",", ";").encode("cp1250"),
    "American Excel": dated("3/1/2099", "3/27/2099").replace("'", "\u2019").encode("cp1252"),
    "British Excel": dated("01/03/2099 00:00", "27/03/2099 00:00"),
    "month names": dated("1-Mar-2099", '"March 27, 2099"'),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").rstrip(),
    "a title and blank rows": f"sep=,\nWho may enter,,\n\n{CLEAN},,,,,\n\n",
    "a comment": CLEAN + "# Ask the board first\n",
    "a column of notes": CLEAN.replace("until", "until,Remarks").replace("suspended,,,,", "suspended,,,,,owes a key"),
    "an empty column": CLEAN.replace("\n", ",\n"),
    "typed": CLEAN.upper().replace(",", " , ").replace("Ë ", "E\u0308\u00a0"),
    "short rows": CLEAN.replace("suspended,,,,", "suspended"),
    "doors with commas": CLEAN.replace("front bike shed", '"Front, Bike Shed"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_rules(read, way):
    rows, suspended = read(SAVED[way])
    assert (repr(rows).lower(), suspended) == (repr(ROWS).lower(), {"Bo"})


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Boo,suspended,,,,", "did you mean 'Bo'"),
        ("#N/A,suspended,,,,", "#N/A"),
        ("#REF!,,,,,2027-03-01", "#REF!"),
        ("#N/A", "#N/A"),
        ("Bo,suspend,,,,", "'suspend' is not a status"),
        ("Bo,,frnt,,,", "no door 'frnt'"),
        ("Bo,,;,,,", "names no door"),
        ("Bo,,,9:00-5:00,,", "ambiguous"),
        ("Bo,,,;,,", "names no hours"),
        ("Bo,,,Mon,Wed 08:00-10:00,,", "not a date"),
        ("Bo,,,,,03/04/2027", "4 Mar 2027 or 3 Apr 2027"),
        ("Bo,,,,27/03/21,27/03/28", "27 Mar 2021 or 21 Mar 2027"),
        ("Bo,,,,,21/3/2569", "out of range"),
        ("Bo,,,,2027-03-07,2027-03-01", "before it starts"),
        ("Bo,,,,,,suspended", "no title"),
        (",suspended,,,,", "no name"),
        ('"Bo,suspended,,,,\nAda', "quotation marks"),
    ],
)
def test_a_mistake_names_its_row_and_changes_nothing(club, read, row, words):
    before = club.policy
    with pytest.raises(api.DoorsightError, match="row 3") as error:
        read(f"{HEADER}Ada,,,Mon,,\n{row}\n")
    assert words in str(error.value)
    assert club.policy == before


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,untill\n", "no column 'untill'"),
        ("name,status,status\n", "twice"),
        ("Bo,gone\n", "no header"),
        ("Bo,suspended\nname,status\n", "above the header"),
        ("name,hours\n" + "Ada,Mon\n" * 100_000, "over 20,000 rows"),
    ],
    ids=range(5),
)
def test_a_table_that_is_unclear_is_refused(read, content, words):
    with pytest.raises(api.DoorsightError, match=words):
        read(content)


def test_a_name_whose_letters_were_guessed_wrongly_says_so(read):
    with pytest.raises(api.DoorsightError, match="CSV UTF-8"):
        read(b"name,status\nZo\xff O'Neil,suspended\n")


def test_an_export_is_read_back_as_it_is(club, read):
    in_force = read(CLEAN)
    api.SiteAccess().export("copy.csv")
    assert read((club.folder / "copy.csv").read_bytes()) == in_force
