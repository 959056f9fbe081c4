"""Erasing is whole, and harms no one else."""

import errno
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.photographs import doorsight, face, pair, portrait, refusal, save
from tests.support.sites import ADA, BOB, DAN, EVE, collect, contents, holders, journal, named, png, sighting_ids

OTHERS = ["Bob Berg", "Cy Young"]


def forget(*flags):
    return doorsight("forget", "Ada Byrne", "--yes", *flags)


def assert_no_trace(folder, name=b"Byrne"):
    assert not [path for path in folder.rglob("*") if name.decode() in path.name]
    assert not [path for path, data in contents(folder).items() if name in data]


def unmount():
    Path("sightings").rename("disk")
    Path("sightings").mkdir()


def move_sightings_of_another_disk():
    api.train(sightings=Path("sightings").rename("elsewhere"))
    Path("elsewhere").rename("moved")


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (move_sightings_of_another_disk, "elsewhere does not exist"),
        (lambda: Path("keys").rename("moved"), "signing.key does not exist"),
        (unmount, "connect its disk"),
    ],
    ids=["sightings", "key", "disk"],
)
def test_with_something_out_of_reach_nothing_changes(club, mishap, cause):
    doorsight("keys")
    api.train()
    mishap()
    before = contents(Path())
    assert cause in refusal(forget())
    assert contents(Path()) == before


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


def test_a_door_alone_finds_earlier_names_by_the_id_and_crops_by_its_bundle(club, tmp_path):
    state = tmp_path / "door"
    journal(state, "A. Old", "Bob Berg", "Ada Byrne", ids={"A. Old": "1", "Ada Byrne": "1", "Bob Berg": "2"})
    folders = [collect(state / "sightings", person, None, png(portrait(person, 3))) for person in (ADA, EVE)]
    shutil.copy("door.bundle", state / "last-good.bundle")
    said = api.forget("Ada Byrne", states=[state])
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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_that_names_them_is_found_however_it_was_saved(club, encoding):
    club.rename("Ada Byrne", "Ad\u00e9le")
    Path("visits.csv").write_text("date,person\n2027-03-01,Ad\u00e9le\n", encoding)
    assert f"name them: {Path('visits.csv').absolute()}" in club.forget("Ad\u00e9le").text


def test_a_row_as_a_spreadsheet_spells_it_is_listed_and_what_a_killed_backup_left_goes(club):
    club.rename("Ada Byrne", "Ada O'Byrne")
    table = Path("people/access.csv").absolute()
    table.write_text("name,status\nAda O\u2019Byrne,suspended\n", "utf-8")
    club.access.publish()
    Path(".doorsight-scratch-x1").mkdir()
    shutil.copy("door.bundle", ".doorsight-scratch-x1/0.copy")
    assert f"name them: {table}" in club.forget("Ada O'Byrne").text
    assert club.train().people == OTHERS
    table.unlink()
    assert_no_trace(Path(), b"Byrne")


@pytest.mark.parametrize("place", ["a comment", "a workbook", "answers.json", "a conflict copy"])
def test_a_file_of_the_operators_that_names_them_is_listed_and_left(club, place):
    if place == "a comment":
        file = Path("people/access.csv")
        file.write_text("name,status\n# Ada Byrne owes a month\n")
    elif place == "a workbook":
        file = Path("people/access.xlsx")
        workbook = openpyxl.Workbook()
        workbook.active.append(["Ada Byrne", "suspended"])
        workbook.save(file)
    elif place == "answers.json":
        file = Path("people/answers.json")
        file.write_text('{"v": 1, "answers": [{"person": "Ada Byrne", "yes": [], "no": []}]}')
    else:
        file = shutil.copy("site.sqlite", Path("site (conflicted copy).sqlite"))
    before = file.read_bytes()
    said = forget().stdout
    assert f"name them: {file.absolute()}\n" in said and "Erased" not in said
    assert file.read_bytes() == before
    file.unlink()
    assert_no_trace(Path())


def test_a_table_that_names_them_is_listed_and_they_are_not_called_erased(club):
    doorsight("history", "--csv", "visits.csv")
    Path("fees.csv").write_text("name,paid\nAda Byrnes,yes\n")
    said = forget().stdout
    assert f"name them: {Path('visits.csv').absolute()}\n" in said and "Erased" not in said


def test_an_approach_that_stays_as_anothers_loses_their_name(club):
    both = save(Path("sightings/both.png"), pair(face(ADA, 6), face(BOB, 6)))
    folder = collect(Path("sightings/front"), 1, "Ada Byrne", both.read_bytes())
    club.train()
    club.answer(
        "Bob Berg", yes=[max(sighting_ids(club, "both.png"), key=lambda each: int(each.split("-")[2]))], sure=True
    )
    assert forget().exit_code == 0 and (folder / "1.jpg").exists()
    assert_no_trace(Path())


def test_an_old_name_erases_no_one(club):
    club.rename("Ada Byrne", "Ada King")
    assert "now called 'Ada King'" in refusal(forget())


def test_other_bundles_drafts_and_sightings_that_are_no_longer_used_are_reached(club):
    api.train(output="side.bundle", models=club.record.recipe.models, liveness=False, report="side.html")
    Path("sightings").rename("last year")
    api.train(sightings="last year")
    api.train(output="side.bundle", unset="sightings")
    api.train(unset="sightings")
    shutil.copy("door.bundle", "door (1).bak")
    Path(".k3j2h1g0.part").write_bytes(Path("door.bundle").read_bytes()[:9999])
    club.access.suspend("Ada Byrne")
    club.access.suspend("Bob Berg")
    assert forget("--bundle", "door.bundle").exit_code == 0
    assert holders() == holders("side.bundle") == OTHERS
    assert not list(Path("last year").glob(f"{ADA}-*"))
    assert club.access.suspended() == {"Bob Berg"}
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


def test_an_erasure_that_failed_halfway_holds_through_a_training_and_can_be_finished(club, monkeypatch):
    unlink = Path.unlink

    def on_a_failing_disk(path, **flags):
        if path.parent.name == "sightings":
            raise OSError(errno.EIO, "Input/output error", path)
        unlink(path, **flags)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", on_a_failing_disk)
        assert "Input/output error" in refusal(forget())
    assert Path("people/Ada Byrne.png").exists()
    assert "erasure of Ada Byrne is unfinished" in doorsight("train").stdout
    assert holders() == OTHERS
    assert forget().exit_code == 0
    assert not list(Path("sightings").glob(f"{ADA}-*"))
    assert_no_trace(Path())


def test_a_slow_training_does_not_bring_the_person_back(club):
    learning, go_on = threading.Event(), threading.Event()

    def progress(stage, *_):
        if stage == "Learning":
            learning.set()
            assert go_on.wait(60)

    with ThreadPoolExecutor(2) as pool:
        training = pool.submit(api.train, progress=progress)
        assert learning.wait(60)
        try:
            with pytest.raises(api.DoorsightError, match="under way"):
                api.Site(patience=0).forget("Ada Byrne")
            erasure = pool.submit(club.forget, "Ada Byrne")
        finally:
            go_on.set()
        training.result(), erasure.result()
    assert holders() == OTHERS
    assert_no_trace(Path())


def test_a_copy_of_a_site_erases_its_own_files(club, tmp_path):
    before, copy = contents(Path()), shutil.copytree(".", tmp_path / "elsewhere/copy")
    api.forget("Ada Byrne", bundles=[copy / "door.bundle"])
    assert contents(Path()) == before
    assert not (copy / "people/Ada Byrne.png").exists()


def test_a_copy_whose_bundle_lies_far_from_its_photos_does_not_reach_the_original(club, tmp_path):
    api.train("people", "out/2027/door.bundle", models=club.record.recipe.models, liveness=False)
    before, copy = contents(Path()), shutil.copytree(".", tmp_path / "elsewhere/copy")
    assert "is a copy of" in refusal(forget("--bundle", copy / "out/2027/door.bundle"))
    assert contents(Path()) == before


def test_a_copy_that_shares_its_photos_with_the_original_is_refused(club, tmp_path):
    api.train(shutil.move("people", tmp_path / "photos"))
    before, copy = contents(tmp_path / "photos"), shutil.copytree(".", tmp_path / "copy")
    assert "is a copy of" in refusal(forget("--bundle", copy / "door.bundle"))
    assert contents(tmp_path / "photos") == before


def test_an_erasure_waits_for_the_doors_without_the_name(club):
    doorsight("keys", "--door", "front", "--door", "back")
    person_id = read_manifest(club.bundle)[1].policy.ids["Ada Byrne"]
    said = forget().stdout
    assert "Not reached: back, front" in said and "Erased" not in said
    assert read_manifest(club.bundle)[1].policy.erased == (person_id,)
    assert [door.pending[-1] for door in api.Doors().known()] == [
        f"{door} still has the data of 1 erased person" for door in ("back", "front")
    ]
    assert_no_trace(Path())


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


def test_a_bundle_of_other_photos_with_the_same_name_is_pointed_out(club):
    save(Path("staff/Ada Byrne.png"), portrait(EVE))
    api.train("staff", "staff.bundle", features="pixels", cropped=True)
    said = club.forget("Ada Byrne").text
    assert f"name them: {Path('staff.bundle').absolute()}" in said and "Erased" not in said
    assert holders("staff.bundle") == ["Ada Byrne"]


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
