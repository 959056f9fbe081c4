"""The site of release 0.2.0 becomes a record, whole, and the same people may enter at the same times."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import doorsight
from doorsight.edge.bundle.format import read_manifest
from doorsight.site.access.table import pending_edits
from doorsight.site.faces.verdicts import read_verdicts
from doorsight.site.opening import open_site
from doorsight.site.people import everyone, find, ids_of, names_of
from tests.release.test_release import HERE, contents, python, substitute

PASSPHRASE = "made up for the tests"
RECORD, LOG, TABLE = Path("door.bundle.record.json"), Path("doorsight-changes.json"), Path("people/access.csv")


def admissions(expected, bundle="door.bundle"):
    """As make_archive_0_2.py notes them."""
    policy = read_manifest(Path(bundle), Path(bundle).with_name("keys") / "signing.pub")[1].policy
    moments = [datetime.fromisoformat(moment.replace("Z", "+00:00")) for moment in expected["moments"]]
    times = [*(moment.astimezone(ZoneInfo(policy.timezone)) for moment in moments), None]

    def marks(person_id, door):
        return "".join("0" if policy.objection(person_id, door, now) else "1" for now in times)

    doors = ("front", "back")
    return {name: {door: marks(person_id, door) for door in doors} for name, person_id in policy.ids.items()}


def assert_whole(expected, folder="."):
    site = open_site(folder)
    assert doorsight.inspect(site.bundle).format == 3
    assert admissions(expected, site.bundle) == expected["admissions"]
    people = {(each.name, each.id, "removed" if each.removed else "enrolled") for each in everyone(site).values()}
    assert people == set(map(tuple, expected["people"]))

    def outline(time, door, kind, person, opened):
        return round(time.timestamp(), 3), door, kind, person, opened

    history = [outline(each.time, each.door, each.type, each.person, each.opened) for each in doorsight.history(folder)]
    assert history == [
        outline(datetime.fromisoformat(each["time"]), each["door"], each["type"], each["person"], each["opened"])
        for each in expected["history"]
    ]
    ids = {name: person_id for name, person_id, _ in expected["people"]}
    verdicts = read_verdicts(site)
    answers = expected["answers"]
    assert verdicts.confirmed == dict.fromkeys(answers["Grace disguised"], ids["Grace"])
    assert verdicts.rejected == {face: {ids["Zoë Ng"]} for face in answers["Zoë Ng"]}
    assert (verdicts.dismissed, verdicts.ignored) == (set(answers["stranger"]), set(answers["courier"]))
    assert [set(pair) for pair in site.rows("SELECT * FROM told_apart")] == [{ids["Kay"], ids["Kim"]}]
    assert not list(site.folder.glob("*.json"))


def edit_json(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))


def test_the_site_migrates_whole(expected, caplog):
    before = {file.name: data for file, data in contents(".").items()}
    assert_whole(expected)
    assert len(caplog.messages) == 1 and "before-0.3" in caplog.text
    for name in (RECORD.name, LOG.name, "doorsight-site.json", "answers.json", "door.bundle"):
        assert Path("before-0.3", name).read_bytes() == before[name]
    assert TABLE.read_bytes() == before[TABLE.name]
    assert not any(path.stat().st_mode & 0o077 for path in Path().rglob("*"))

    site = open_site(".")
    assert pending_edits(site) == []
    assert names_of(site, find(site, "Hal")) == ["Hal", "Harry"]
    assert len(ids_of(site, find(site, "Dan"))) == 2
    assert doorsight.inspect("door.bundle").revision == expected["inspect"]["revision"] + 1
    assert doorsight.Recognizer("door.bundle").identify("photo.jpg")[0].person == "Ada"


def test_it_needs_no_photos_models_or_libraries_of_training(expected):
    for folder in ("people/Grace", "generic", "sightings"):
        shutil.rmtree(folder)
    Path("tiny.onnx").unlink()
    program = "import sys, doorsight; doorsight.SiteAccess().suspended(); print(*sys.modules)"
    modules = subprocess.check_output(**python("-c", program), text=True).split()
    assert {"scipy", "sklearn", "onnx"}.isdisjoint(modules)
    assert_whole(expected)


def test_training_changes_no_ones_access(expected):
    training = doorsight.Site().train()
    assert (training.changes.gained, training.changes.lost, training.proposals) == ([], [], [])
    assert admissions(expected) == expected["admissions"]
    learned = {person.name: person.learned for person in training.record.people}
    assert set(expected["answers"]["Grace disguised"]) <= set(learned["Grace"])
    assert set(expected["answers"]["Zoë Ng"]).isdisjoint(learned["Zoë Ng"])


def test_those_who_were_removed_come_back_with_their_limits_and_suspensions(expected):
    TABLE.write_text("".join(line for line in TABLE.read_text("utf-8").splitlines(True) if "Finn" not in line), "utf-8")
    site = doorsight.Site()
    site.reinstate("Eve")
    site.reinstate("Finn")
    site.train()
    after = admissions(expected)
    assert "1" in after["Eve"]["back"] and "0" in after["Eve"]["back"]
    assert "1" not in after["Eve"]["front"] + after["Finn"]["front"] + after["Finn"]["back"]


def test_an_unpublished_edit_narrows_at_the_next_sync_and_waits_if_it_widens(expected):
    substitute(TABLE, "Hal,,,Tue 10:00-12:00", "Hal,,,Tue 10:00-20:00")
    substitute(TABLE, "Ivy,suspended", "Ada,suspended")
    assert_whole(expected)
    access = doorsight.SiteAccess()
    access.publish()
    assert access.suspended() >= {"Ada", "Ivy"}
    assert admissions(expected)["Hal"] == expected["admissions"]["Hal"]
    assert [edit.person.name for edit in pending_edits(open_site("."))] == ["Hal"]


@pytest.mark.parametrize("fault", ["missing", "damaged", "older"])
def test_a_faulty_bundle_lifts_no_suspension_and_no_limit(expected, fault, caplog):
    bundle = Path("door.bundle")
    substitute(TABLE, "Ivy,suspended,,,,\n", "")
    if fault == "missing":
        bundle.unlink()
    else:
        bundle.write_bytes(
            bundle.read_bytes()[:9999] if fault == "damaged" else Path("../site-back", bundle).read_bytes()
        )
    site = doorsight.Site()
    assert "doorsight train" in caplog.text
    site.train()
    assert admissions(expected) == expected["admissions"]
    assert doorsight.inspect(bundle).revision > expected["inspect"]["revision"]


def test_limits_that_are_in_no_file_any_more_shut_the_door(expected):
    Path("door.bundle").unlink()
    TABLE.unlink()
    doorsight.Site().train()
    assert not any("1" in marks for doors in admissions(expected).values() for marks in doors.values())


def test_an_erasure_that_was_cut_can_be_finished(expected):
    def begin_erasing(record):
        next(identity for identity in record["identities"] if identity["name"] == "Ada")["erasing"] = []

    edit_json(RECORD, begin_erasing)
    site = doorsight.Site()
    assert "Ada" not in doorsight.inspect("door.bundle").people
    site.store.execute("UPDATE doors SET endpoint = NULL")  # They don't run, and would be waited for.
    site.forget("Ada")
    assert not Path("people/Ada.jpg").exists()


def test_forget_reaches_the_files_that_were_kept_aside(expected):
    site = doorsight.Site()
    site.store.execute("UPDATE doors SET endpoint = NULL")  # They don't run, and would be waited for.
    site.forget("Hal")
    assert not Path("before-0.3").exists()
    kept = {file: data for file, data in contents(".").items() if file != TABLE and file.suffix != ".jpg"}
    assert [file for file, data in kept.items() if b"Harry" in data] == []
    del expected["admissions"]["Hal"]
    assert admissions(expected) == expected["admissions"]


def test_no_history_expires_because_the_settings_were_lost(expected):
    with closing(sqlite3.connect("history.sqlite")) as history, history:
        history.execute("UPDATE events SET at = at - 900 * 86400 WHERE person = 'Ada'")
    Path("doorsight-site.json").unlink()
    assert [entry.type for entry in doorsight.history(person="Ada") if entry.door] == ["recognized"]
    assert admissions(expected) == expected["admissions"]


def test_an_old_copy_that_is_put_back_is_not_imported_again(expected, tmp_path):
    old_copy = shutil.copytree(".", tmp_path / "old copy")
    doorsight.SiteAccess().suspend("Ada")
    shutil.copytree(old_copy, ".", dirs_exist_ok=True)
    assert "Ada" in doorsight.SiteAccess().suspended()
    assert "1" not in admissions(expected)["Ada"]["front"]
    assert not RECORD.exists()


def test_bundles_of_the_same_people_share_a_record_and_others_get_their_own(expected):
    shutil.copy("door.bundle", "shed.bundle")
    shutil.copy(RECORD, "shed.bundle.record.json")
    other = json.loads(RECORD.read_bytes())
    other |= {"people": [], "questions": [], "look_alikes": [], "identities": [{"id": "0" * 16, "name": "Ada"}]}
    other["recipe"]["people"] = "visitors"
    Path("other.bundle.record.json").write_text(json.dumps(other))
    assert_whole(expected)
    assert list(everyone(open_site("other.bundle"))) == ["0" * 16]
    doorsight.SiteAccess().suspend("Ada")
    assert "1" not in admissions(expected, "shed.bundle")["Ada"]["front"]


@pytest.mark.parametrize("name", [RECORD.name, LOG.name, "history.sqlite", "people/answers.json"])
def test_a_damaged_file_is_named_and_nothing_is_lost(expected, name):
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[1:])
    with pytest.raises(doorsight.DoorsightError, match=Path(name).name):
        doorsight.Site()
    Path(name).write_bytes(whole)
    assert_whole(expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_migration_that_is_killed_at_any_write_is_run_again(expected, tmp_path):
    subprocess.run(**python(HERE / "cut_migrations.py", ".", tmp_path / "cut"), check=True)
    copies = list((tmp_path / "cut").iterdir())
    stages = {((copy / "site.sqlite").exists(), (copy / LOG).exists(), (copy / RECORD).exists()) for copy in copies}
    assert stages == {(False, True, True), (True, True, True), (True, False, True), (True, False, False)}
    for copy in copies:
        assert_whole(expected, copy)
        assert (copy / "before-0.3" / "door.bundle").read_bytes() == Path("door.bundle").read_bytes()


def test_the_releases_backup_restores(expected, tmp_path):
    folder = doorsight.restore(tmp_path / "site.backup", PASSPHRASE, tmp_path / "new" / "laptop").path
    assert (folder / "site.sqlite").exists()
    assert_whole(expected, folder)
    shutil.copytree("generic", folder / "generic", dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "site")
    os.chdir(folder)
    assert doorsight.Site().train().people == expected["inspect"]["people"]


def test_a_backup_of_the_site_migrates_it_and_holds_none_of_the_earlier_files(expected, tmp_path):
    doorsight.backup(tmp_path / "new.backup", PASSPHRASE)
    folder = doorsight.restore(tmp_path / "new.backup", PASSPHRASE, tmp_path / "new").path
    assert_whole(expected, folder)
    assert not (folder / "before-0.3").exists()
