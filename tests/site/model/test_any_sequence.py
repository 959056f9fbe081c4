"""No sequence of commands, edits, old copies, kills and restores gives anyone access by accident.

For a long run: DOORSIGHT_SEQUENCES=2000 pytest tests/site/model
"""

import os
import shutil

import pytest

from tests.site.model.club import FACES, NAMES, found_club
from tests.site.model.sequence import play, play_at_random

SEQUENCES = int(os.environ.get("DOORSIGHT_SEQUENCES", 10))
STEPS = 10
ADA, BO, CY, DAN, *_ = NAMES
NEW_FACE = FACES[-1]

ACCIDENTS = {
    "an open spreadsheet is saved over a guest's dates": [
        ("put_table", []),
        ("set_rule", ADA, "guest"),
        ("put_table", [(CY, False, "mornings")]),
    ],
    "it is saved over a typed suspension": [("edit_table", BO, True, ""), ("sync",), ("put_back_table", 0)],
    "a row with an end date is deleted": [
        ("edit_table", BO, False, "guest"),
        ("sync",),
        ("edit_table", BO, False, None),
    ],
    "hours are added during a suspension": [("suspend", BO), ("edit_table", BO, False, "mornings"), ("resume", BO)],
    "the last member is removed": [("remove", ADA), ("remove", BO), ("remove", CY)],
    "a banned member returns under another name": [
        ("suspend", BO),
        ("remove", BO),
        ("put_photo", DAN, FACES[1]),
        ("train",),
    ],
    "a banned member has a namesake": [
        ("suspend", BO),
        ("remove", BO),
        ("put_photo", BO, NEW_FACE),
        ("train",),
        ("rename", BO, DAN),
        ("reinstate", BO),
    ],
    "a photo is overwritten, and someone else is removed": [("put_photo", ADA, NEW_FACE), ("remove", BO)],
    "an only photo gives way to a stranger's": [("put_photo", ADA, NEW_FACE), ("train",)],
    "a door's older card is put back": [("copy_card", "front"), ("forget", BO), ("sync",), ("put_back_card", 0)],
    "a backup from before an erasure is restored": [("back_up",), ("forget", BO), ("sync",), ("restore", 0)],
}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return found_club(tmp_path_factory.mktemp("model") / "site")


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_known_accident_admits_no_one(first, tmp_path, accident):
    steps = iter([*ACCIDENTS[accident], ("sync",)])
    assert len(play(first, tmp_path, lambda _: next(steps, None)).steps) == len(ACCIDENTS[accident]) + 1


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_the_doors_follow_the_reference(first, tmp_path, seed):
    assert len(play_at_random(first, tmp_path, seed, STEPS).steps) == STEPS + 1
    shutil.rmtree(tmp_path)
