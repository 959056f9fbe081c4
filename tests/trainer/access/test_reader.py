"""access.csv, as people type it and spreadsheets save it."""

from datetime import date

import pytest

from doorsight.edge.access import Rule
from doorsight.edge.schedule import Schedule
from doorsight.site.access.dates import read_date
from doorsight.site.access.policy import follow_names
from doorsight.site.access.reader import Roll, read_rules
from doorsight.site.access.sheet import AccessError, Sheet
from doorsight.trainer.state.record import Identity

HEADER = "name,status,doors,hours,from,until\n"
CLEAN = f"""{HEADER}*,,front,Mon-Sun 07:00-23:00,,
Ada Byrne,,,,,
Zoë Müller,,front bike shed,Tue 06:00-08:00,,
Dan Okoye,,,,2027-03-01,2027-03-27
Bo Berg,suspended,,,,
"""
RULES = {
    "*": (Rule(doors=("front",), schedule=Schedule(("Mon-Sun 07:00-23:00",))),),
    "Ada Byrne": (Rule(),),
    "Zoë Müller": (Rule(doors=("front", "bike shed"), schedule=Schedule(("Tue 06:00-08:00",))),),
    "Dan Okoye": (Rule(schedule=Schedule(None, date(2027, 3, 1), date(2027, 3, 27))),),
    "Bo Berg": (Rule(suspended=True),),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "access.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        roll = Roll(tmp_path, [Identity(name, name) for name in RULES if name != "*"], {})
        return read_rules(Sheet.read(tmp_path), roll, ["front", "bike shed"])

    return read


def dated(first, last):
    return CLEAN.replace("2027-03-01", first).replace("2027-03-27", last)


SAVED = {
    "clean": CLEAN,
    "German Excel": ("\ufeff" + dated("01.03.2027", "27.03.2027")).replace(",", ";").replace("\n", "\r\n"),
    "American Excel": dated("3/1/2027", "3/27/2027").encode("cp1252"),
    "British Excel": dated("01/03/2027 00:00", "27/03/2027 00:00"),
    "month names": dated("1-Mar-27", '"March 27, 2027"'),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").rstrip(),
    "a title and blank rows": f"sep=,\nWho may enter,,\n\n{CLEAN},,,,,\n\n",
    "an empty column": CLEAN.replace("\n", ",\n"),
    "typed": CLEAN.upper().replace(",", " , ").replace("Ë", "E\u0308").replace("BO BERG", "BO\u00a0BERG"),
    "short rows": CLEAN.replace(",,,,,", "").replace("suspended,,,,", "suspended"),
    "doors with commas": CLEAN.replace("front bike shed", '"Front, Bike Shed"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_rules(read, way):
    found = read(SAVED[way])
    assert repr(found).lower() == repr(RULES).lower()


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Bo Burg,suspended,,,,", "did you mean 'Bo Berg'"),
        ("Bo Berg,suspend,,,,", "'suspend' is not a status"),
        ("Bo Berg,,frnt,,,", "no door 'frnt'"),
        ("Bo Berg,,;,,,", "names no door"),
        ("Bo Berg,,,9:00-5:00,,", "ambiguous"),
        ("Bo Berg,,,;,,", "not a span of hours"),
        ("Bo Berg,,,Mon,Wed 08:00-10:00,,", "not a date"),
        ("Bo Berg,,,,,03/04/2027", "4 Mar 2027 or 3 Apr 2027"),
        ("Bo Berg,,,,25/03/2027,03/26/2027\nAda Byrne,,,,,03/04/2027", "row 4: the date '03/04/2027' is ambiguous"),
        ("Bo Berg,,,,2027-03-07,2027-03-01", "before it starts"),
        ("Bo Berg,,,,,,suspended", "no title"),
        (",suspended,,,,", "no name"),
        ('"Bo Berg,suspended,,,,\nDan Okoye', "quotation marks"),
    ],
)
def test_a_mistake_names_its_row(read, row, words):
    with pytest.raises(AccessError, match=r"row [34]") as error:
        read(f"{HEADER}Ada Byrne,,,,,\n{row}\n")
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,untill\n", "no column 'untill'"),
        ("name,status,status\n", "twice"),
        ("Bo Berg,suspended\n", "no header"),
        ("Bo Berg,suspended\nname,status\n", "above the header"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\xff\x81", "not text"),
        ("name\n" + "x" * (5 << 20), "over 4 MB"),
    ],
    ids=range(6),
)
def test_a_table_that_is_unclear_is_refused(read, content, words):
    with pytest.raises(AccessError, match=words):
        read(content)


def test_a_name_is_found_after_a_spreadsheet_has_curled_its_apostrophe(tmp_path):
    assert Roll(tmp_path, [Identity("1", "Pat O'Neil")], {}).name("Pat O\u2019Neil") == "Pat O'Neil"


@pytest.mark.parametrize("text", ["2027-02-30", "27-03-21", "46447", "March", "1 Mar", "2027-03-01 18:00", "next week"])
def test_what_is_no_whole_date_is_refused(text):
    with pytest.raises(ValueError, match="not a date"):
        read_date(text)


@pytest.mark.parametrize("way", ["German Excel", "American Excel", "Unicode text", "a title and blank rows", "old Mac"])
def test_an_edit_leaves_the_rest_of_the_file_as_it_was(read, tmp_path, way):
    read(SAVED[way])
    before = (file := tmp_path / "access.csv").read_bytes()
    follow_names(tmp_path, tmp_path, {"Dan Okoye": "=Dan"})
    encoding = "utf-16-le" if way == "Unicode text" else "ascii"
    assert file.read_bytes() == before.replace("Dan Okoye".encode(encoding), "'=Dan".encode(encoding))
    assert "=Dan" in [cells["name"] for _, cells in Sheet.read(tmp_path).rows()]
