"""Erasing among the files around a site: copies, tables, other disks, and jobs that are cut off."""

import errno
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest
from tests.support.erasing import OTHERS, assert_no_trace, forget
from tests.support.photographs import doorsight, face, portrait, refusal, save
from tests.support.sites import ADA, BOB, CY, DAN, EVE, contents, holders, sighting_ids

PIXELS = {"features": "pixels", "cropped": True, "liveness": False}


@pytest.fixture(scope="module")
def original_club(tmp_path_factory):
    """Pixels will do where no face has to be told from another, and make a site a hundredth of the size."""
    folder = tmp_path_factory.mktemp("club") / "site"
    for name, person in {"Ada Byrne": ADA, "Bob Berg": BOB, "Cy Young": CY}.items():
        save(folder / "people" / f"{name}.png", face(person))
    for person in (ADA, BOB, DAN):
        for shot in (1, 2):
            save(folder / "sightings" / f"{person}-{shot}.png", face(person, shot))
    api.train(output=folder / "door.bundle", threads=1, **PIXELS)
    club = api.Site(folder)
    club.answer("Ada Byrne", sighting_ids(club, f"{ADA}-*"), sure=True)
    return folder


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


def test_an_old_name_erases_no_one(club):
    club.rename("Ada Byrne", "Ada King")
    assert "now called 'Ada King'" in refusal(forget())


def test_other_bundles_drafts_and_sightings_that_are_no_longer_used_are_reached(club):
    api.train(output="side.bundle", report="side.html", **PIXELS)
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
    api.train("people", "out/2027/door.bundle", **PIXELS)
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


def test_a_bundle_of_other_photos_with_the_same_name_is_pointed_out(club):
    save(Path("staff/Ada Byrne.png"), portrait(EVE))
    api.train("staff", "staff.bundle", features="pixels", cropped=True)
    said = club.forget("Ada Byrne").text
    assert f"name them: {Path('staff.bundle').absolute()}" in said and "Erased" not in said
    assert holders("staff.bundle") == ["Ada Byrne"]
