"""Tables, in the encodings and formats in which they are saved."""

import io
import os
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from doorsight.site.access.sheet import COLUMNS, MAX_BYTES, MAX_ROWS, AccessError, Sheet, unread_tables

NAMES = {
    "cp1250": ["Jiří Dvořák", "Šárka Černá", "Zdeněk Růžička"],
    "cp1251": ["Иван Петров", "Мария Иванова"],
    "cp1252": ["José Muñoz", "María García", "Zoë Müller"],
    "cp1253": ["Γιώργος Παππάς", "Μαρία Νικολάου"],
    "cp1257": ["Jānis Bērziņš", "Līga Kalniņa"],
    "cp932": ["山田 太郎", "佐藤 花子"],
    "cp949": ["김민수", "이서연", "박지훈"],
    "utf-8": ["Zoë"],
    "utf-8-sig": ["Zoë"],
    "utf-16": ["Zoë"],
}


def parse(data, **options):
    return Sheet.parse(Path("table"), data, COLUMNS, **options)


def names(sheet):
    return [cells["name"] for _, cells in sheet.rows()]


def workbook(**worksheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in worksheets.items():
        worksheet = book.create_sheet(name)
        for row in rows:
            worksheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("encoding", NAMES)
def test_names_keep_their_letters_and_a_guess_is_known_as_one(encoding):
    sheet = parse("\r\n".join(["name;status", *(f"{name};active" for name in NAMES[encoding])]).encode(encoding))
    assert names(sheet) == NAMES[encoding]
    assert (sheet.guessed_encoding is None) == encoding.startswith("utf")


def test_a_given_encoding_overrules_a_guess_but_not_unicode():
    for encoding in ("mac_roman", "utf-8"):
        sheet = parse("name\nZoë Müller".encode(encoding), encoding="mac_roman")
        assert (names(sheet), sheet.guessed_encoding) == (["Zoë Müller"], None)


def test_a_workbook_is_read_as_it_is_shown():
    rows = [[], ["Members"], ["Name", "Until", "Doors", "Status"], ["Ada", date(2027, 3, 1), 17, "#N/A"]]
    [(line, cells)] = parse(workbook(Notes=[["Exported on Monday"]], Members=rows)).rows()
    assert (line.number, cells["until"], cells["doors"], cells["status"]) == (4, "2027-03-01", "17", "#N/A")


def test_the_limit_counts_only_rows_that_say_something():
    assert len(parse(b"name,status\n" + b"Ada,\n,\n" * MAX_ROWS).lines) == MAX_ROWS


def zipped(size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", bytes(size))
    return file.getvalue()


REFUSED = {
    "over 20,000 rows": lambda: b"name\n" + b"Ada\n" * (MAX_ROWS + 1),
    "has over 20,000 rows": lambda: workbook(Members=[["name"], *[["Ada"]] * (MAX_ROWS + 50)]),
    "over 20 MB": lambda: b"x" * (MAX_BYTES + 1),
    "over 500 columns": lambda: b"name" + b",x" * 500,
    "unpacks to over": lambda: zipped(201 << 20),
    "save it again": lambda: workbook(Members=[["name"]])[:-100],
    "save it again as xlsx": lambda: zipped(10),
    "both 'May' and 'June'": lambda: workbook(May=[["name"], ["Ada"]], June=[["name"], ["Bo"]]),
    "not text": lambda: b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "row 3.*quotation marks": lambda: b'name\nAda\n"Bo\nCy',
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_too_large_or_no_table_is_refused(words):
    with pytest.raises(AccessError, match=words):
        parse(REFUSED[words]())


@pytest.mark.parametrize(
    ("file", "is_named_when_old", "is_named_when_new"),
    [
        ("people/access (1).csv", True, True),
        ("people/access - Sheet1.csv", True, True),
        ("people/Copy of Access.CSV", True, True),
        ("people/access.csv.txt", True, True),
        ("access.csv", True, True),
        ("people/Access.xlsx", False, True),
        ("people/~$access.xlsx", False, False),
        ("accessories.csv", False, False),
    ],
)
def test_a_table_that_is_not_read_is_named(tmp_path, file, is_named_when_old, is_named_when_new):
    people = tmp_path / "people"
    people.mkdir()
    (people / "access.csv").write_text("name")
    (tmp_path / file).write_text("name")
    for time, is_named in ((1e9, is_named_when_old), (4e9, is_named_when_new)):
        os.utime(tmp_path / file, (time, time))
        named = [warning.partition(" is not read")[0] for warning in unread_tables(tmp_path, people)]
        assert named == ([str(tmp_path / file)] if is_named else [])
