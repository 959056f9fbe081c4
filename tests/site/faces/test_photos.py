"""Photos, picks and answers."""

import shlex
from pathlib import Path

import pytest

import doorsight as api
from doorsight.site.faces.verdicts import read_verdicts
from tests.support.photographs import doorsight, face, pair, portrait, refusal, save
from tests.support.sites import ADA, BOB, DAN, EVE, contents, holders, named, png, sighting_ids


def states(club):
    return {member.name: (member.state, sorted(photo.state for photo in member.photos)) for member in club.people()}


def test_the_list_shows_who_waits_who_is_left_out_and_who_needs_a_photo(club):
    assert not club.needs_training()
    club.add_photo("ada  byrne", png(portrait(ADA, 3)))
    club.add_photo("Dan", png(portrait(DAN)))
    save(Path("people/Émile.png"), pair(face(20), face(21)))
    club.delete_photo("people/Cy Young.png")
    assert holders() == ["Ada Byrne", "Bob Berg"]
    assert states(club) == {
        "Ada Byrne": ("enrolled", ["enrolled", "waiting"]),
        "Bob Berg": ("enrolled", ["enrolled"]),
        "Cy Young": ("needs a photo", []),
        "Dan": ("waiting", ["waiting"]),
        "Émile": ("waiting", ["waiting"]),
    }
    assert club.needs_training()
    changes = club.train().changes
    assert (changes.gained, changes.lost, changes.replaced) == (["Dan"], [], [])
    assert next(iter(states(club).items())) == ("Émile", ("left out", ["doubted"]))
    assert not club.needs_training()


@pytest.mark.parametrize(
    ("change", "keyholders"),
    [
        (lambda: save(Path("people/Dan.png"), portrait(DAN)), ["Ada Byrne", "Bob Berg", "Cy Young", "Dan", "Eve"]),
        (lambda: Path("people/Cy Young.png").unlink(missing_ok=True), ["Ada Byrne", "Bob Berg", "Eve"]),
    ],
    ids=["added", "deleted"],
)
def test_a_photo_that_is_changed_by_hand_during_a_training_calls_for_another(club, change, keyholders):
    def change_once_the_photos_are_read(stage, done, total):
        if stage == "People" and done == total:
            change()

    save(Path("people/Eve.png"), portrait(EVE))
    club.train(change_once_the_photos_are_read)
    assert holders() == ["Ada Byrne", "Bob Berg", "Cy Young", "Eve"]
    assert club.needs_training()
    club.train()
    assert holders() == keyholders
    assert not club.needs_training()


def test_a_photo_that_is_moved_calls_for_a_training_only_if_that_was_done_by_hand(club):
    club.remove("Bob Berg")
    club.rename("Ada Byrne", "Ada King")
    assert not club.needs_training()
    Path("people/Cy Young.png").rename("people/former/Cy Young.png")
    assert club.needs_training()
    club.train()
    assert holders() == ["Ada King"]
    assert not club.needs_training()


def test_a_face_in_a_group_gets_a_key_by_the_command_that_train_prints(club):
    save(Path("people/O'Neil.png"), pair(face(EVE), face(DAN)))
    printed = doorsight("train").stdout.split("`doorsight pick")[1].split("`")[0]
    assert "O'Neil" not in holders()
    assert "from 1 to 2" in refusal(doorsight("pick", "people/O'Neil.png"))
    doorsight("pick", *shlex.split(printed)[:-1], 2)
    assert "Gained a key: O'Neil" in doorsight("train").stdout
    assert (named(portrait(DAN, 1)), named(portrait(EVE, 1))) == ("O'Neil", None)


@pytest.mark.parametrize(
    ("choice", "opens"), [("wait", [ADA]), ("cancel", [ADA]), ("same person", [ADA, EVE]), ("replace", [EVE])]
)
def test_a_second_photo_that_is_unlike_the_first_waits_for_a_choice(club, choice, opens):
    club.answer("Ada Byrne", sighting_ids(club, f"{ADA}-*"))
    before = contents(Path("people"))
    added = club.add_photo("Ada Byrne", png(portrait(EVE)))
    assert (added.doubt.kind, added.doubt.beside.file.name) == ("unlike", "Ada Byrne.png")
    if choice == "cancel":
        added.undo()
        assert contents(Path("people")) == before
    elif choice == "same person":
        club.same_person(added.file)
    elif choice == "replace":
        club.pick(added.file, replace=True)
    training = club.train()
    assert [person for person in (ADA, EVE) if named(portrait(person)) == "Ada Byrne"] == opens
    assert training.changes.replaced == ["Ada Byrne"] * (choice == "replace")
    assert bool(read_verdicts(club.store).confirmed) == (choice != "replace")


def test_a_photo_is_replaced_and_that_can_be_undone(club):
    before = contents(Path("people"))
    replaced = club.replace_photo("people/Ada Byrne.png", png(portrait(ADA, 3)))
    assert [photo.file for photo in club.people()[0].photos] == [replaced.file]
    replaced.undo()
    assert contents(Path("people")) == before


def test_a_face_that_has_a_key_gets_none_under_a_second_name_unless_it_is_a_twin(club):
    copy = club.add_photo("Ada (2)", "people/Ada Byrne.png")
    twin = club.add_photo("Twin", png(portrait(BOB, 3)))
    assert [(each.doubt.kind, each.doubt.other) for each in (copy, twin)] == [
        ("taken", "Ada Byrne"),
        ("taken", "Bob Berg"),
    ]
    assert club.train().left_out == ["Ada (2)", "Twin"]
    assert named(portrait(ADA, 3)) == "Ada Byrne"
    with pytest.raises(api.DoorsightError, match="the same photo"):
        club.pick(copy.file)
    club.pick(twin.file)
    assert club.train().changes.gained == ["Twin"]
    club.forget("Twin")
    assert named(portrait(BOB)) == "Bob Berg"


def test_only_photos_in_the_people_folder_are_deleted(club, tmp_path):
    original = save(tmp_path / "album/1.png", portrait(DAN))
    Path("people/Dan").symlink_to(original.parent)
    for path in ("door.bundle", f"sightings/{ADA}-1.png", "people/../door.bundle", "people/Dan/1.png"):
        with pytest.raises(api.DoorsightError):
            club.delete_photo(path)
        assert Path(path).exists()


def test_a_stale_view_overrules_no_newer_answer_and_each_undo_is_its_own(club):
    other, stale = api.Site(), club.answers_mark()
    first, second = ([each] for each in sighting_ids(club, f"{DAN}-*"))
    other.answer("Bob Berg", no=first, seen=stale)
    with pytest.raises(api.DoorsightError, match="in the meantime"):
        club.answer("Bob Berg", first, seen=stale)
    mine = club.answer(None, no=second, seen=stale)
    other.answer("Bob Berg", first, seen=other.answers_mark(), sure=True)
    mine.undo()
    verdicts = read_verdicts(club.store)
    assert (list(verdicts.confirmed), verdicts.rejected, verdicts.dismissed) == (first, {}, set())


def test_an_undo_does_not_bring_back_someone_who_was_erased(club):
    deleted = club.delete_photo("people/Ada Byrne.png")
    club.forget("Ada Byrne")
    with pytest.raises(api.DoorsightError, match="no longer be undone"):
        deleted.undo()
    assert not Path("people/Ada Byrne.png").exists()
