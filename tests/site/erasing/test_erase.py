"""Erasing is whole, and harms no one else."""

import shutil
from pathlib import Path

import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.erasing import OTHERS, assert_no_trace, forget
from tests.support.photographs import doorsight, face, pair, portrait, refusal, save
from tests.support.sites import ADA, BOB, DAN, EVE, collect, holders, journal, named, png, sighting_ids


def test_the_face_is_found_under_other_names_and_in_other_folders(club):
    club.add_photo("Ada (2)", png(portrait(ADA, 3)))
    save(Path("people/Bob Berg/misplaced.png"), portrait(ADA, 4))
    save(Path("people/former/A. B..png"), portrait(ADA, 5))
    group = save(Path("people/Cy Young/party.png"), pair(face(ADA, 6), face(EVE)))
    said = (result := forget()).stdout
    assert result.exit_code == 0  # no face of theirs opens, so a script must go on to send the bundle
    assert all(str(Path("people", name).absolute()) in said for name in ("Ada (2)", "former/A. B..png"))
    assert sorted(path.name for path in Path("people").rglob("*.png")) == ["Bob Berg.png", "Cy Young.png", "party.png"]
    assert f"Kept, though they may show or name them: {group.absolute()}" in said and "Erased" not in said
    assert_no_trace(Path(), b"Ada (2)")
    assert api.train().people == OTHERS
    assert named(portrait(ADA, 7)) is None


@pytest.mark.parametrize("typed", ["Ada Byrne", "Ada King"])
def test_a_photo_that_was_renamed_since_training_goes_by_either_name(club, typed):
    Path("people/Ada Byrne.png").rename("people/Ada King.png")
    assert doorsight("forget", typed, "--yes").exit_code == 0
    assert holders() == OTHERS
    assert_no_trace(Path(), b"Ada ")


def test_a_door_forgets_old_names_and_nameless_crops_but_not_the_next_holder_of_a_name(club, tmp_path):
    state, ids = tmp_path / "door", read_manifest(club.bundle)[1].policy.ids
    journal(state, "Ada Byrne", "Bob Berg", ids=ids)
    club.rename("Ada Byrne", "Ada King")
    journal(state, "Ada Byrne", ids=ids)  # the door has not had the new bundle yet
    club.rename("Cy Young", "Ada Byrne")
    journal(state, "Ada Byrne", "Ada King")
    crops = [
        ("Ada Byrne", portrait(ADA, 3)),
        (None, portrait(ADA, 4)),
        ("Ada Byrne", portrait(9, 1)),
        (None, portrait(EVE)),
    ]
    folders = [collect(state / "sightings", n, name, png(image)) for n, (name, image) in enumerate(crops)]
    shutil.copy("door.bundle", state / "last-good.bundle")
    said = club.forget("Ada King", states=[state]).text
    assert f"name them: {state / 'last-good.bundle'}" in said and "Erased" not in said
    (state / "last-good.bundle").unlink()
    assert [(event.seq, event.person) for event in api.read_journal(state)] == [(2, "Bob Berg"), (4, "Ada Byrne")]
    assert [folder.exists() for folder in folders] == [False, False, True, True]
    assert_no_trace(tmp_path, b"Ada King")


@pytest.mark.parametrize("typed", ["Ada Byrne", "A. Old"])
def test_a_door_alone_finds_other_names_by_the_id_and_crops_by_its_bundle(club, tmp_path, typed):
    state = tmp_path / "door"
    ids = read_manifest(club.bundle)[1].policy.ids
    journal(state, "A. Old", "Bob Berg", "Ada Byrne", ids=ids | {"A. Old": ids["Ada Byrne"]})
    folders = [collect(state / "sightings", person, None, png(portrait(person, 3))) for person in (ADA, EVE)]
    shutil.copy("door.bundle", state / "last-good.bundle")
    said = api.forget(typed, states=[state])
    assert [event.person for event in api.read_journal(state)] == ["Bob Berg"]
    assert [folder.exists() for folder in folders] == [False, True]
    assert "last-good.bundle still holds their face" in said and not said.startswith("Erased")
    (state / "last-good.bundle").unlink()
    assert_no_trace(state)


def test_a_second_name_that_is_too_unlike_to_be_deleted_unasked_is_listed_and_gets_no_key(club):
    own = save(Path("people/Dan.png"), portrait(DAN, 2))
    club.train()
    second = save(Path("people/Daniel.png"), portrait(DAN, 0))
    said = club.forget("Dan").text
    assert not own.exists() and named(portrait(DAN, 1)) is None
    assert second.exists() and f"may show or name them: {second.absolute()}" in said and "Erased" not in said
    assert "may show someone who was erased" in doorsight("train").stdout
    assert "Daniel" not in holders()
    assert doorsight("pick", second).exit_code == 0
    club.train()
    assert "Daniel" in holders()


def test_an_approach_that_stays_as_anothers_loses_their_name(club):
    both = save(Path("sightings/both.png"), pair(face(ADA, 6), face(BOB, 6)))
    folder = collect(Path("sightings/front"), 1, "Ada Byrne", both.read_bytes())
    club.train()
    club.answer(
        "Bob Berg", yes=[max(sighting_ids(club, "both.png"), key=lambda each: int(each.split("-")[2]))], sure=True
    )
    assert forget().exit_code == 0 and (folder / "1.jpg").exists()
    assert_no_trace(Path())


def test_what_is_someone_elses_or_behind_a_link_stays_and_teaches_nothing(club, tmp_path):
    original = save(tmp_path / "album/1.png", portrait(ADA, 3))
    Path("sightings/album").symlink_to(original.parent)
    misnamed = collect(Path("sightings"), 1, "Ada Byrne", png(portrait(BOB, 3)))
    api.train()
    club.answer("Bob Berg", sighting_ids(club, "2027*/*"))
    club.answer("Ada Byrne", no=sighting_ids(club, f"{ADA}-2.png"))
    assert "behind a link" in forget().stdout
    assert original.exists() and (misnamed / "1.jpg").exists() and Path(f"sightings/{ADA}-2.png").exists()
    assert not Path(f"sightings/{ADA}-1.png").exists()
    assert club.store.column("SELECT verdict FROM answers ORDER BY verdict") == ["ignored", "yes"]
    assert_no_trace(Path())


def test_no_one_else_gains_or_loses_a_key(club):
    save(Path("people/Dan.png"), portrait(DAN))
    Path("people/Cy Young.png").unlink()
    Path("people/Bob Berg.png").unlink()
    Path("people/Bob Berg.png").symlink_to("absent/Bob.png")
    assert "Erased Ada Byrne" in forget().stdout
    assert holders() == OTHERS and named(portrait(DAN)) is None


def test_a_face_that_was_picked_for_someone_else_in_a_group_opens_no_more(club):
    group = save(Path("people/Bob Berg/party.png"), pair(face(ADA, 3), face(EVE)))
    club.pick(group, 1)
    club.train()
    assert forget().exit_code == 0
    assert group.exists() and named(portrait(ADA, 3)) is None
    club.train()
    assert (named(portrait(ADA, 3)), named(portrait(BOB))) == (None, "Bob Berg")


def test_a_face_that_still_opens_the_door_is_not_called_erased(club):
    club.answer("Bob Berg", sighting_ids(club, f"{ADA}-*"), sure=True)
    club.train()
    assert "still opens the door as Bob Berg" in refusal(forget())
    assert len(list(Path("sightings").glob(f"{ADA}-*"))) == 2


def test_a_member_whose_photo_was_enrolled_as_the_person_stays(club):
    club.pick(save(Path("people/Ada Byrne/wrong.png"), portrait(BOB, 3)))
    club.train()
    assert forget().exit_code == 0
    assert holders() == OTHERS
    assert len(list(Path("sightings").glob(f"{BOB}-*"))) == 2


def test_a_name_that_only_has_a_members_photo_goes_without_that_member(club):
    shutil.copy("people/Bob Berg.png", "people/Dan.png")
    club.forget("Dan")
    assert not Path("people/Dan.png").exists() and len(list(Path("sightings").glob(f"{BOB}-*"))) == 2
    assert [(member.name, member.state) for member in club.people()][1:] == [(name, "enrolled") for name in OTHERS]
