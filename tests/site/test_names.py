"""Renaming, merging and removing, and the identities that outlast them."""

import shutil
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.photographs import doorsight, face, pair, portrait, refusal, save
from tests.support.sites import ADA, BOB, CY, DAN, EVE, contents, holders, named, png, sighting_ids


def ids():
    return read_manifest(Path("door.bundle"))[1].policy.ids


def confirmed(club):
    return set(club.store.column("SELECT name FROM answers JOIN people ON id = person WHERE verdict = 'yes'"))


def unchanged():
    return contents(Path("people")), Path("door.bundle").read_bytes()


@pytest.mark.parametrize("by_hand", [False, True])
def test_photos_answers_access_and_the_id_follow_a_new_name(club, by_hand):
    before = ids()
    club.answer("Ada Byrne", sighting_ids(club, f"{ADA}-*"))
    Path("people/access.csv").write_text("name,hours\nada byrne,Tue 06:00-08:00\n")
    club.access.publish()
    if by_hand:
        Path("people/Ada Byrne.png").rename("people/Ada King.png")
    assert "Ada Byrne to Ada King" in doorsight(*["train"] if by_hand else ["rename", "ada byrne", "Ada King"]).stdout
    assert ids()["Ada King"] == before["Ada Byrne"]
    assert (named(portrait(ADA, 3)), confirmed(club)) == ("Ada King", {"Ada King"})
    assert doorsight("access").exit_code == 0
    assert club.access.rows() == {"Ada King": [api.Row(hours="Tue 06:00-08:00")]}
    assert Path("people/Ada King.png").exists()
    (change,) = [change for change in club.changes() if change.was]
    assert (change.action, change.was, change.person_id) == ("renamed", "Ada Byrne", before["Ada Byrne"])


def test_two_who_swap_names_keep_their_own_ids_and_answers_in_each_bundle(club):
    api.train(output="side.bundle", models=club.record.recipe.models, liveness=False)
    before = ids()
    club.answer("Ada Byrne", sighting_ids(club, f"{ADA}-*"))
    for old, new in (("Ada Byrne", "x"), ("Bob Berg", "Ada Byrne"), ("x", "Bob Berg")):
        club.rename(old, new)
    for bundle in ("door.bundle", "side.bundle"):
        assert (named(portrait(ADA, 1), bundle), confirmed(club)) == ("Bob Berg", {"Bob Berg"})
        assert read_manifest(Path(bundle))[1].policy.ids["Bob Berg"] == before["Ada Byrne"]
    assert club.train().changes.lost == []


def test_a_bundle_of_other_people_in_the_same_folder_is_another_site(club):
    save(Path("guests/Ada Byrne.png"), portrait(EVE))
    api.train("guests", "guests.bundle", models=club.record.recipe.models, liveness=False)
    assert (named(portrait(EVE), "guests.bundle"), named(portrait(ADA))) == ("Ada Byrne", "Ada Byrne")
    assert (named(portrait(ADA), "guests.bundle"), named(portrait(EVE))) == (None, None)


def test_a_merge_keeps_both_photos_and_a_suspension(club):
    club.add_photo("Ada (2)", png(portrait(ADA, 3)))
    club.access.suspend("Ada (2)")
    assert "Merged" in club.rename("Ada (2)", "Ada Byrne").text
    assert [len(person.photos) for person in club.record.people] == [2, 1, 1]
    assert club.access.suspended() == {"Ada Byrne"}


def test_a_merge_says_when_a_guests_dates_come_to_hold_for_a_member(club):
    Path("people/access.csv").write_text("name,until\nBob Berg,2099-03-01\n")
    club.access.publish()
    assert "rows of both" not in club.rename("Bob Berg", "Guest").text
    said = club.rename("Guest", "Ada Byrne", same_person=True).text
    assert "Ada Byrne now has the rows of both names, and no other access: until 2099-03-01." in said
    assert not any("rows of both" in warning for warning in club.train().warnings)


def test_two_faces_are_merged_only_on_the_operators_word(club):
    before, old = unchanged(), ids()
    assert "--same-person" in refusal(doorsight("rename", "Bob Berg", "Ada Byrne"))
    assert unchanged() == before
    doorsight("rename", "Bob Berg", "Ada Byrne", "--same-person")
    assert named(portrait(BOB)) == named(portrait(ADA)) == "Ada Byrne"
    assert ids() == {name: old[name] for name in ("Ada Byrne", "Cy Young")}


def test_a_photo_moved_into_the_wrong_folder_takes_no_answers_along(club):
    club.answer("Ada Byrne", sighting_ids(club, f"{ADA}-*"))
    club.pick("people/Ada Byrne.png")
    Path("people/Bob Berg").mkdir()
    Path("people/Ada Byrne.png").rename("people/Bob Berg/2.png")
    assert club.train().changes.lost == ["Ada Byrne"]
    assert named(portrait(ADA, 1)) is None


@pytest.mark.parametrize("name", ["answers.json", "former", "access.csv", "../x", "\u200b", ""])
def test_a_name_that_would_break_the_site_is_refused(club, name):
    before = unchanged()
    refusal(doorsight("rename", "Ada Byrne", name))
    assert unchanged() == before


@pytest.mark.parametrize("missing", ["people", "sightings", "door.bundle"])
def test_renaming_and_removing_need_nothing_but_the_record(club, missing):
    shutil.move(missing, "elsewhere")
    assert doorsight("rename", "Ada Byrne", "Ada King").exit_code == 0
    assert doorsight("remove", "Bob Berg").exit_code == 0
    assert [named(portrait(person)) for person in (ADA, BOB, CY)] == ["Ada King", None, "Cy Young"]


def test_an_old_copy_of_the_folder_takes_back_no_rename_and_no_removal(club):
    old = shutil.copytree("people", "old")
    club.rename("Ada Byrne", "Ada King")
    club.remove("Bob Berg")
    shutil.rmtree("people")
    shutil.copytree(old, "people")
    assert "Bob Berg was removed" in doorsight("train").stdout
    assert holders() == ["Ada King", "Cy Young"]


def test_removing_takes_one_key_gives_none_and_can_be_taken_back(club, tmp_path):
    Path("people/Ada Byrne.png").rename(tmp_path / "original.png")
    Path("people/Ada Byrne.png").symlink_to("../../original.png")
    save(Path("people/Dan.png"), portrait(DAN))
    before = ids()
    assert "Removed Ada Byrne" in doorsight("remove", "Ada Byrne").stdout
    assert holders() == ["Bob Berg", "Cy Young"]
    assert club.people()[-1].state == "removed"
    doorsight("remove", "Ada Byrne", "--undo")
    assert ids() == before


@pytest.mark.parametrize("folder", ["former", "Former", "left 2026"])
def test_a_folder_of_those_who_left_gives_no_key(club, folder):
    Path("people", folder).mkdir()
    Path("people/Ada Byrne.png").rename(f"people/{folder}/Ada Byrne.png")
    assert "Lost their key: Ada Byrne" in doorsight("train").stdout
    assert holders() == ["Bob Berg", "Cy Young"]


def test_ids_and_bans_outlast_a_lost_record(club):
    before, models = ids(), club.record.recipe.models
    club.access.suspend("Bob Berg")
    Path("site.sqlite").unlink()
    api.train(models=models, liveness=False)
    assert (ids(), api.SiteAccess().suspended()) == (before, {"Bob Berg"})


@pytest.mark.parametrize("leave", ["remove", "forget", "delete"])
def test_of_two_who_share_a_photo_one_can_leave(club, leave):
    for number, name in enumerate(("Dan", "Eve"), 1):
        club.pick(save(Path(f"people/{name}.png"), pair(face(DAN), face(EVE))), number)
    club.train()
    club.answer("Dan", sighting_ids(club, f"{DAN}-*"))
    club.delete_photo("people/Dan.png") if leave == "delete" else getattr(club, leave)("Dan")
    assert club.train().changes.renamed == {}
    assert (named(portrait(DAN, 1)), named(portrait(EVE))) == (None, "Eve")
