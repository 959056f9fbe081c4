"""Erasing Ada Byrne from the club of sites.py."""

from tests.support.photographs import doorsight
from tests.support.sites import contents

OTHERS = ["Bob Berg", "Cy Young"]


def forget(*flags):
    return doorsight("forget", "Ada Byrne", "--yes", *flags)


def assert_no_trace(folder, name=b"Byrne"):
    assert not [path for path in folder.rglob("*") if name.decode() in path.name]
    assert not [path for path, data in contents(folder).items() if name in data]
