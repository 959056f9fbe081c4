"""No edit of the folder, and no change of name, hands a key to another face."""

from pathlib import Path

import pytest

from tests.support.photographs import doorsight, portrait, refusal, save
from tests.support.sites import ADA, BOB, CY, DAN, EVE, holders, named, png


@pytest.mark.parametrize("name", ["Robert", "Bob Berg"])
def test_a_banned_member_does_not_return_with_another_photo(club, name):
    doorsight("suspend", "Bob Berg")
    doorsight("remove", "Bob Berg")
    for shot in (3, 4):
        save(Path(f"people/{name}/{shot}.png"), portrait(BOB, shot))
    assert "same face as Bob Berg, who is suspended and was removed" in doorsight("train").stdout
    assert named(portrait(BOB, 3)) is None
    assert "can't enter yet: suspended" in doorsight("remove", "--undo", "Bob Berg").stdout


def test_a_photo_that_was_held_back_stays_so_when_its_person_is_removed(club):
    save(Path("people/Bob 2.png"), portrait(BOB, 3))
    assert club.train().left_out == ["Bob 2"]
    club.remove("Bob Berg")
    assert club.train().left_out == ["Bob 2"]
    assert holders() == ["Ada Byrne", "Cy Young"]


def test_namesakes_are_two_people(club):
    club.access.suspend("Bob Berg")
    club.remove("Bob Berg")
    save(Path("people/Bob Berg.png"), portrait(DAN))
    assert club.train().changes.gained == ["Bob Berg"]
    assert "give the id" in refusal(doorsight("forget", "Bob Berg", "--yes"))
    assert "rename them first" in refusal(doorsight("remove", "--undo", "Bob Berg"))
    club.rename("Bob Berg", "Bob Two")
    club.reinstate("Bob Berg")
    assert (named(portrait(BOB)), named(portrait(DAN))) == ("Bob Berg", "Bob Two")
    assert club.access.suspended() == {"Bob Berg"}
    club.forget("Bob Berg")
    assert (named(portrait(BOB)), named(portrait(DAN))) == (None, "Bob Two")


@pytest.mark.parametrize("leave", ["remove", "delete"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_taking_the_name_of_someone_who_has_gone_is_a_plain_rename(club, leave, by_hand):
    Path("people/access.csv").write_text("name,hours\nBob Berg,Mon 08:00-09:00\nCy Young,Tue 08:00-09:00\n")
    club.access.publish()
    club.remove("Bob Berg") if leave == "remove" else Path("people/Bob Berg.png").unlink()
    club.train()
    if by_hand:
        Path("people/Cy Young.png").rename("people/Bob Berg.png")
    else:
        assert club.rename("Cy Young", "Bob Berg").text == "Renamed Cy Young to Bob Berg."
    assert club.train().proposals == []
    assert (named(portrait(CY)), named(portrait(BOB))) == ("Bob Berg", None)
    assert [row.hours for row in club.access.rows()["Bob Berg"]] == ["Tue 08:00-09:00"]


def test_a_removal_or_a_rename_lets_out_nothing_but_itself(club):
    save(Path("people/Ada Byrne.png"), portrait(EVE))
    save(Path("people/Dan.png"), portrait(DAN))
    club.remove("Bob Berg")
    club.rename("Dan", "Daniel")
    club.forget("Cy Young")
    assert [named(portrait(person)) for person in (ADA, EVE, DAN)] == ["Ada Byrne", None, None]


@pytest.mark.parametrize("train_between", [False, True])
def test_a_stranger_in_place_of_an_only_photo_is_questioned(club, train_between):
    Path("people/Ada Byrne.png").unlink()
    if train_between:
        club.train()
    save(Path("people/Ada Byrne.jpg"), portrait(EVE))
    assert "may show different people" in doorsight("train").stdout
    assert (named(portrait(ADA)), named(portrait(EVE))) == (None, None)
    save(Path("people/Ada Byrne.jpg"), portrait(ADA, 3))
    assert club.train().left_out == []
    assert named(portrait(ADA)) == "Ada Byrne"


def test_a_face_that_was_replaced_does_not_come_back_with_its_old_photo(club):
    old = Path("people/Ada Byrne.png").read_bytes()
    club.pick(club.add_photo("Ada Byrne", png(portrait(EVE))).file, replace=True)
    assert named(portrait(ADA)) is None
    Path("people/Ada Byrne.png").write_bytes(old)
    club.train()
    assert (named(portrait(ADA)), named(portrait(EVE))) == (None, "Ada Byrne")


def test_reinstating_someone_whose_face_has_another_name_says_so(club):
    club.remove("Bob Berg")
    club.pick(club.add_photo("Robert", png(portrait(BOB, 3))).file)
    assert any("Robert is so like Bob Berg" in warning for warning in club.train().warnings)
    club.store.execute("DELETE FROM told_apart")  # as in a site of 0.2.0, which never asked
    club.train()
    assert named(portrait(BOB, 3)) == "Robert"
    assert "their face is now enrolled as Robert" in refusal(doorsight("remove", "--undo", "Bob Berg"))


def test_different_people_are_not_warned_about_again(club):
    club.pick(club.add_photo("Twin", png(portrait(BOB, 3))).file)
    training = club.train()
    assert (training.problems, training.warnings) == ([], [])
    assert not any(pair.same_face for pair in training.record.look_alikes)
