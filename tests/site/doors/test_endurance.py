"""Quick versions of `python -m benchmarks.sync`, without its timings."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import doorsight as api
from doorsight.edge.bundle import reload
from doorsight.edge.bus.server import Server
from tests.support.bus import wait_for
from tests.support.doors import Board, pixel_site
from tests.support.stand_in_doors import stand_ins
from tests.support.sync_kills import kill_during_syncs


def test_no_kill_loses_a_bundle_or_an_event_or_reports_a_ban_that_is_not_in_force(site, only_front, camera):
    tally = kill_during_syncs(site, only_front, camera, kills=4)
    assert tally["events"] > 500 and tally["sightings"] >= 18


def test_many_doors_are_done_while_one_is_still_waited_for(tmp_path):
    names = [f"door-{number}" for number in range(20)]
    site, reported = pixel_site(tmp_path / "site", ["a-late-one", *names]), []
    late, all_others_done = Board(site, "a-late-one"), threading.Event()

    def note(report):
        reported.append(report.name)
        if len(reported) == len(names):
            all_others_done.set()

    with stand_ins(site, names):
        api.SiteAccess(site).suspend("Bo")
        results = []
        sync = threading.Thread(target=lambda: results.append(api.Doors(site, timeout=60).sync(on_report=note)))
        sync.start()
        assert all_others_done.wait(50)
        with late.running():
            sync.join()
    assert results[0].ok and reported[-1] == late.name


def test_a_door_can_be_synced_as_soon_as_its_first_status_is_out(tmp_path, monkeypatch):
    site = pixel_site(tmp_path / "site", ["front"])
    board, send, synced = Board(site, "front"), Server.send, threading.Event()

    def send_and_stall(server, frames):
        wait_for(lambda: server.joins)
        send(server, frames)
        synced.wait(30)

    monkeypatch.setattr(Server, "send", send_and_stall)
    with ThreadPoolExecutor(1) as thread:
        sync = thread.submit(api.Doors(site, timeout=60).sync)
        sync.add_done_callback(lambda _: synced.set())
        with board.running():
            assert sync.result().doors[0].problem is None


def test_a_suspension_is_in_force_when_sync_returns(site, only_front, doors, camera):
    def next_about_bo():
        start = len(only_front.events)
        return wait_for(lambda: [event.type for event in only_front.events[start:] if event.person == "Bo"])[0]

    with only_front.running(camera):
        assert next_about_bo() == "recognized"
        api.SiteAccess(site).suspend("Bo")
        assert doors.sync(fetch=False).ok
        assert next_about_bo() == "denied"


def test_the_door_decides_on_while_a_synced_bundle_loads_and_someone_watches(
    site, only_front, doors, camera, monkeypatch
):
    load, visits = reload.load_bundle, []

    def load_after_four_visits(*arguments, **options):
        def named():
            return [name for name, _ in groupby(event.person for event in only_front.events[start:] if event.person)]

        start = len(only_front.events)
        wait_for(lambda: view.picture() and len(named()) >= 4)
        visits.extend(named())
        return load(*arguments, **options)

    with only_front.running(camera), doors.live_view("front") as view:
        api.SiteAccess(site).suspend("Cy")
        monkeypatch.setattr(reload, "load_bundle", load_after_four_visits)
        assert doors.sync().ok
    assert set(visits) == {"Ada", "Bo"}
