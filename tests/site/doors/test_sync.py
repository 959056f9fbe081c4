import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import msgspec
import pytest

import doorsight as api
from doorsight.edge.bundle.format import read_manifest, read_sealed
from doorsight.edge.bus.client import Unreachable
from doorsight.edge.remote import requests, service, sightings
from doorsight.site.doors import fetching, outgoing
from doorsight.site.doors.link import Link
from doorsight.tools.orl import orl_faces
from tests.support.bus import Door, wait_for
from tests.support.doors import JPEG
from tests.support.photographs import doorsight, save
from tests.support.sites import contents

PASSPHRASE = "four words will do"


def fetched(site, door="front"):
    return [entry.event.seq for entry in api.history(site, door=door) if entry.event]


def suspend(site, name):
    api.SiteAccess(site).suspend(name)


def last_good(board):
    return read_manifest(board.state / "last-good.bundle")


def test_a_ban_is_reported_only_where_it_is_in_force_and_stays_pending_elsewhere(site, front, back, doors):
    with front.running():
        with back.running():
            assert doors.sync().ok
        suspend(site, "Bo")
        result = doorsight("sync")
        assert result.exit_code == 1 and "front: current" in result.stdout
        assert "back: NOT current (unreachable" in result.stdout
        assert "Bo can still enter at back" in result.stdout and "Bo can still enter at back" in result.stderr
        assert last_good(front)[0] == read_manifest(site / "door.bundle")[0]
    assert {door.name: door.pending for door in doors.known()} == {"back": ["Bo can still enter at back"], "front": []}
    with front.running(), back.running():  # front starts from its first file, which is older
        reports = doors.sync().doors
    assert [(door.ok, bool(door.sent), door.pending) for door in reports] == [(True, True, []), (True, False, [])]


def test_a_door_that_was_never_reached_is_not_passed_over(site, front, doors):
    suspend(site, "Bo")
    with front.running():
        result = doors.sync()
    assert not result.ok and result.doors[0].state == "no address" and "Bo may still enter at back" in result.failure


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("side=tcp://127.0.0.1:1", "no door named 'side'"),
        ("tcp://127.0.0.1:1", "Say which door"),
        ("front=front.local", "not a door's address"),
        ("front=tcp://*:5556", "address to bind"),
    ],
)
def test_a_mistaken_address_changes_nothing(site, address, complaint):
    result = doorsight("sync", "back=tcp://127.0.0.1:1", address)
    assert result.exit_code == 1 and complaint in result.stderr and not api.Doors(site).have_addresses()


def test_an_edit_of_access_goes_out_without_the_models_and_a_bad_one_keeps_no_ban_back(site, only_front, doors):
    (site / "people/access.csv").write_text("name,hours\nCy,Tue 06:00-08:00\n")
    with only_front.running():
        result = doors.sync()
        assert result.ok and "Cy" in result.changes and only_front.admitted() == {"Ada", "Bo"}
        assert result.doors[0].sent == len(read_sealed(site / "door.bundle").packed())
        suspend(site, "Bo")
        (site / "people/access.csv").write_text("name,hours\nCyy,\n")
        result = doors.sync()
    assert not result.ok and "Cyy" in result.failure and only_front.admitted() == {"Ada"}


def test_a_cut_transfer_goes_on_where_it_was_and_damaged_parts_are_sent_again(site, only_front, doors, monkeypatch):
    (site / "people/Cy.png").unlink()
    save(site / "people/Ada/2.png", orl_faces()["s01"][1])  # The gallery changes too.
    api.train(output=site / "door.bundle")
    monkeypatch.setattr(outgoing, "CHUNK_BYTES", 200)
    ask, sent = Link.ask, []

    def ask_until_cut(link, request, *details):
        if isinstance(request, requests.Put):
            if len(sent) == 3:
                raise Unreachable("cut")
            sent.append(request)
        return ask(link, request, *details)

    with only_front.running():
        with monkeypatch.context() as patch:
            patch.setattr(Link, "ask", ask_until_cut)
            assert doors.sync().doors[0].pending == ["Cy can still enter at front"]
        monkeypatch.setattr(outgoing, "CHUNK_BYTES", requests.CHUNK_BYTES)
        (part,) = only_front.state.glob("last-good.bundle.*")
        part.write_bytes(b"x" * 600)
        sent.clear()
        monkeypatch.setattr(Link, "ask", lambda link, request, *more: sent.append(request) or ask(link, request, *more))
        assert doors.sync().ok
    assert [put.offset for put in sent if isinstance(put, requests.Put) and part.name.endswith(put.digest)] == [600, 0]
    assert last_good(only_front)[1].people == ["Ada", "Bo"] and not part.exists()


def test_events_that_cannot_be_kept_hold_back_neither_a_ban_nor_an_erasure(site, only_front, doors, monkeypatch):
    only_front.journal("Cy", "Ada")
    api.Site(site).forget("Cy")
    (site / "people/Ada.png").unlink()
    monkeypatch.setattr(fetching, "RESERVE_BYTES", 1 << 60)
    with only_front.running():
        result = doors.sync()
    assert not result.ok and "nearly full" in str(result) and "photos of Ada are gone" in str(result)
    assert only_front.admitted() == {"Ada", "Bo"} and not result.doors[0].pending
    assert [event.person for event in api.read_journal(only_front.state)] == ["Ada"]


def test_a_fault_with_one_door_stops_no_other(site, front, back, doors, monkeypatch):
    ask = Link.ask
    monkeypatch.setattr(Link, "ask", lambda link, *details: 1 / 0 if link.door == "back" else ask(link, *details))
    suspend(site, "Bo")
    with front.running():
        result = doors.sync()
    assert [door.ok for door in result.doors] == [False, True] and "may still enter at back" in result.failure


def test_a_damaged_copy_at_the_door_is_mended(site, only_front, doors):
    with only_front.running():
        with (only_front.state / "last-good.bundle").open("r+b") as copy:
            copy.seek(os.fstat(copy.fileno()).st_size // 2)
            copy.write(b"rot")
        suspend(site, "Bo")
        assert doors.sync().ok


def test_a_bundle_that_the_door_refuses_is_not_called_current(site, only_front, doors):
    suspend(site, "Bo")
    api.set_up_keys(site / "keys", rotate=["signing"])
    api.train(output=site / "door.bundle")
    with only_front.running():
        (report,) = doors.sync().doors
    assert report.state == "behind" and "not signed by" in report.problem
    assert report.pending == ["Bo can still enter at front"]


@pytest.mark.parametrize(("restored", "trainings"), [("everything", 0), ("all but the keys", 3)])
def test_a_restored_site_lifts_no_ban_until_that_is_confirmed(site, only_front, doors, tmp_path, restored, trainings):
    shutil.copytree(site, tmp_path / "backup")
    with only_front.running():
        suspend(site, "Bo")
        assert doors.sync().ok
        banning = last_good(only_front)[0]
        if restored != "everything":
            shutil.copytree(site / "keys", tmp_path / "backup/keys", dirs_exist_ok=True)
        for entry in site.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        shutil.copytree(tmp_path / "backup", site, dirs_exist_ok=True)
        for _ in range(trainings):
            api.train(output=site / "door.bundle")
        result = doorsight("sync")
        assert result.exit_code == 1 and "Bo would gain access at front" in result.stdout
        assert last_good(only_front)[0] == banning and doors.known()[0].gains == ["Bo would gain access at front"]
        assert doorsight("sync", "--yes").exit_code == 0
    assert last_good(only_front)[0] == read_manifest(site / "door.bundle")[0]


def test_a_restored_site_learns_of_an_erasure_from_the_door_and_repeats_it(site, only_front, doors, tmp_path):
    restored = shutil.copytree(site, tmp_path / "backup")
    with only_front.running():
        api.Site(site).forget("Bo")
        result = api.Doors(restored, timeout=30).sync()
        assert "Finished the erasure of Bo" in str(result) and "Bo would gain" not in str(result)
        assert api.sync(site=restored, yes=True).ok
    assert only_front.admitted() == {"Ada", "Cy"} and not (restored / "people/Bo.png").exists()


@pytest.mark.parametrize("how", ["removed", "photo deleted", "face replaced"])
def test_a_restored_site_lists_someone_whose_name_has_passed_to_another(site, only_front, doors, tmp_path, how):
    api.backup(tmp_path / "site.backup", PASSPHRASE, site)
    club = api.Site(site)
    if how == "removed":
        club.remove("Bo")
    elif how == "photo deleted":
        (site / "people/Bo.png").unlink()
        club.train()
    photo = save(site / "people/Bo.png", orl_faces()["s09"][0])
    if how != "removed":
        club.pick(photo, replace=True)
    assert "Bo" in club.train().people
    with only_front.running():
        assert doors.sync().ok
        second = last_good(only_front)[0]
        api.restore(tmp_path / "site.backup", PASSPHRASE, tmp_path / "restored")
        (report,) = api.Doors(tmp_path / "restored", timeout=30).sync().doors
    assert report.state == "unconfirmed" and report.gains[0].startswith("Bo would ")
    assert "may gain access" in report.gains[0] or "would gain access" in report.gains[0]
    assert last_good(only_front)[0] == second


def test_a_door_of_an_earlier_release_is_told_to_update_and_never_looks_current(site, only_front, doors, monkeypatch):
    # Release 0.2.0 describes itself with the first eight fields.
    earlier = msgspec.defstruct("DoorState", requests.DoorState.__struct_fields__[:8])
    monkeypatch.setattr(service, "requests", SimpleNamespace(**vars(requests)))
    service.requests.DoorState = lambda *fields, **more: earlier(*[*fields, *more.values()][:8])
    suspend(site, "Bo")
    with only_front.running():
        (report,) = doors.sync().doors
    assert (report.state, report.sent) == ("needs update", 0) and "update this door" in report.problem
    assert report.admitted == ["Bo may still enter at front"] and doors.known()[0].state == "needs update"


@pytest.mark.parametrize("mishap", ["missing", "older", "cut short"])
def test_a_bundle_is_written_again_from_the_record(site, only_front, doors, mishap):
    bundle = site / "door.bundle"
    older = bundle.read_bytes()
    suspend(site, "Bo")
    latest = read_manifest(bundle)[0]
    bundle.unlink()
    if mishap != "missing":
        bundle.write_bytes(older if mishap == "older" else older[:500])
    with only_front.running():
        assert doors.sync().ok
    assert read_manifest(bundle)[0] == last_good(only_front)[0] == latest


def test_events_and_sightings_are_fetched_once(site, only_front, doors):
    only_front.journal(*["Ada", None] * 3)
    approaches = [only_front.collect(number, "Ada") for number in range(3)]
    with only_front.running(), ThreadPoolExecutor(2) as threads:
        reports = [result.doors[0] for result in threads.map(lambda _: doors.sync(), range(2))]
        assert all(report.ok for report in reports) and sum(report.sightings for report in reports) == 3
        assert fetched(site) == list(range(1, 7))
        kept = site / "sightings/front" / approaches[0].name
        assert (kept / "1.jpg").read_bytes().startswith(JPEG) and kept.stat().st_mode & 0o077 == 0
        shutil.rmtree(kept)
        only_front.collect(9)
        assert doors.sync().doors[0].sightings == 1 and not kept.exists()
    only_front.journal("Bo")
    with only_front.running():
        assert doors.sync().doors[0].events == 1
    assert fetched(site) == list(range(1, 8))


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("../../people/Eve", {}),
        ("20279999T080000Z-00000001", {"1.jpg": JPEG}),
        ("20270101T080000Z-00000001", {"../../../people/Eve.jpg": JPEG}),
        ("20270101T080000Z-00000001", {"1.jpg": b"<html>"}),
        ("20270101T080000Z-00000001", {"1.jpg": JPEG + bytes(2 << 20)}),
        ("20270101T080000Z-00000001", {"approach.json": b"["}),
    ],
)
def test_what_a_door_sends_is_checked(site, only_front, doors, monkeypatch, name, files):
    note = {"approach.json": b'{"v": 1, "person": null, "liveness": "live"}'}
    monkeypatch.setattr(sightings, "list_sightings", lambda *_: requests.SightingList([name]))
    monkeypatch.setattr(sightings, "read_sighting", lambda *_: requests.Sighting(note | files))
    (only_front.state / "sightings").mkdir(parents=True)
    people = contents(site / "people")
    with only_front.running():
        assert not doors.sync().ok
    assert contents(site / "people") == people and not (site / "sightings").exists()


def test_an_erasure_waits_for_a_door_that_is_off_and_then_leaves_no_trace(site, only_front, doors):
    (site / "people/Bo.png").rename(site / "people/Bodil Berg.png")
    api.train(output=site / "door.bundle")
    only_front.install(site)
    only_front.journal("Ada", "Bodil Berg")
    with only_front.running():
        assert doors.sync().ok
    only_front.journal("Bodil Berg", "Ada")
    theirs, others = (only_front.collect(*each) for each in enumerate(["Bodil Berg", "Ada"]))
    api.Site(site).forget("Bodil Berg")
    assert not any(b"Bodil" in data for data in contents(site).values())
    admitted, kept = doors.known()[0].pending
    assert "erased" in admitted and "can still enter" in admitted and "data of 1 erased person" in kept
    with only_front.running():
        assert doors.sync().ok
    assert not any(b"Bodil" in data for data in (contents(only_front.folder) | contents(site)).values())
    assert not theirs.exists() and others.exists() and not doors.known()[0].pending and fetched(site) == [1, 4]
    with only_front.running():
        assert doors.sync().ok


@contextmanager
def watching(doors):
    stop, told = threading.Event(), []
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(doors.watch, stop, told.append)
        try:
            yield told
        finally:
            stop.set()
            ended.result()


def test_watching_delivers_what_is_pending_and_what_comes_later(site, front, back, doors):
    with front.running(), back.running():
        assert doors.sync().ok
    suspend(site, "Bo")
    with watching(api.Doors(site, timeout=1)) as told, front.running():
        wait_for(lambda: any("Bo can still enter at back" in str(report) for report in told))
        with back.running():
            wait_for(lambda: all(door.ok for door in doors.known()))
            (site / "people/access.csv").write_text("name,status\nCy,suspended\n")
            wait_for(lambda: front.admitted() == back.admitted() == {"Ada"})


def test_a_door_with_other_keys_or_none_or_without_the_workstations_is_named(site, only_front, doors):
    with only_front.running():
        assert doors.sync().ok
    unlisted = only_front.folder / "keys/front.door"  # Release 0.1.0 admits no workstation either.
    unlisted.write_bytes(msgspec.json.encode(msgspec.json.decode(unlisted.read_bytes()) | {"workstation": None}))
    api.set_up_keys(site.parent / "other")
    for keys in (unlisted, None, site.parent / "other/front.door"):
        with Door(only_front.endpoint, keys=keys):
            (report,) = doors.sync().doors
        assert report.state == "unreachable" and "other keys or none" in report.problem
        assert "update this door" in report.problem


def test_a_door_without_ids_loses_each_spelling_and_the_visits_after_an_erasure(site, only_front, doors):
    (site / "people/Bo.png").rename(site / "people/Bodil Berg.png")
    api.train(output=site / "door.bundle")
    only_front.journal("Bodil  Berg", "bodil berg", "Bodil Berg", "Ada")
    api.Site(site).forget("Bodil Berg")
    assert "Someone who was erased may still enter at front" in doors.known()[0].pending
    only_front.journal("Bodil  Berg", "Bodil Berg")
    with only_front.running():
        assert doors.sync().ok
    assert not any(b"odil" in data for data in (contents(only_front.folder) | contents(site)).values())
    assert fetched(site) == [4]


def test_fetched_sightings_expire_unless_they_were_confirmed_or_learned_from(site, only_front, doors, monkeypatch):
    faces, here = orl_faces(), {}
    for number, (kind, subject) in enumerate(
        {"learned": "s01", "dismissed": "s20", "idle": "s21", "new": "s22"}.items()
    ):
        cv2.imwrite(str((approach := only_front.collect(number)) / "1.jpg"), faces[subject][0])
        here[kind] = site / "sightings/front" / approach.name
    with only_front.running():
        assert doors.sync().ok
        by_hand = shutil.copytree(approach, site / "sightings/front/20200101T000000Z-0000000a")
        cv2.imwrite(str(by_hand / "1.jpg"), faces["s23"][0])
        record = (club := api.Site(site)).train().record
        ids = {spot.file.parent.absolute(): sighting for sighting, spot in record.sightings.items()}
        assert record.people[0].learned == [ids[here["learned"]]]
        club.answer(None, no=[ids[here["dismissed"]]])

        with monkeypatch.context() as patch:
            patch.setattr("time.time", lambda: 4e9)
            doors.sync()
        assert all(map(Path.exists, here.values()))
        for path in (site / "sightings").rglob("*"):
            if path.parent != here["new"]:
                os.utime(path, (time.time() - 31 * 86400,) * 2)
        assert doors.sync().ok and doors.sync().ok
    assert [kind for kind, folder in here.items() if not folder.exists()] == ["dismissed", "idle"] and by_hand.exists()
    assert club.record.sightings.keys() == set(ids.values()) - {ids[here["dismissed"]], ids[here["idle"]]}
    assert not club.train().warnings
