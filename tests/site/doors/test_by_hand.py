import shutil

import cv2
import msgspec
import numpy as np
import pytest

import doorsight as api
from doorsight.edge.bus.client import Refused
from doorsight.edge.bus.protocol import Endpoint, Outcomes, Request
from doorsight.edge.journal.writer import Journal, JournalError
from doorsight.edge.remote import opening, requests
from doorsight.site.doors import by_hand
from doorsight.site.doors.link import Link
from tests.support.bus import wait_for
from tests.support.photographs import doorsight
from tests.support.sites import contents


@pytest.fixture(autouse=True)
def patient_tickets(monkeypatch):
    monkeypatch.setattr(opening, "TICKET_SECONDS", 10)


def link_to(board, key_file):
    return Link(board.name, Endpoint.parse(board.endpoint), key_file, 30)


def kinds(board):
    return [event.type for event in api.read_journal(board.state)]


def test_a_door_with_a_dead_camera_opens_by_hand_and_its_relay_says_so(site, only_front, doors, monkeypatch):
    monkeypatch.setattr(by_hand, "TAKER_PATIENCE", 0.2)
    with only_front.running():
        with pytest.raises(api.DoorsightError, match="no relay or bridge took"):
            doors.open("Front")
        with only_front.relay("--allow", "Ada") as relay:
            wait_for(lambda: any("Ada" in note for note in doors.sync().doors[0].notes))
            result = doorsight("open", "front")
            assert (result.exit_code, result.stdout, only_front.times_opened) == (0, "Opened front.\n", 1)
            wait_for(lambda: relay.said("Granted an opening by hand at front"))
        monkeypatch.setattr(by_hand, "RELAY_PATIENCE", 0.2)
        with pytest.raises(api.DoorsightError, match="has not said that it opened"):
            doors.open("front")
        doors.sync()
    assert kinds(only_front) == ["opened"] * 3
    assert [entry.opened for entry in api.history(site, door="front") if entry.event] == [None, True, None]


def test_a_relay_whose_lock_is_on_another_door_stays_shut(site, only_front, doors):
    only_front.config.write_text(
        only_front.config.read_text().replace("everyone = true", 'everyone = true, doors = ["back"]')
    )
    with only_front.running(), only_front.relay():
        wait_for(lambda: doors.sync().doors[0].relays)
        result = doorsight("open", "front")
    assert result.exit_code == 1 and "no rule names this door" in result.stderr and not only_front.times_opened


def test_a_request_to_open_works_once_and_only_at_once(site, front, monkeypatch):
    with front.running(), link_to(front, site / "keys/workstation.key") as link:
        used, late, unused = (requests.Open(link.ask(requests.AskTicket(), requests.Ticket).ticket) for _ in range(3))
        link.ask(used, requests.Opened)
        with monkeypatch.context() as patch:
            for request in (used, requests.Open(""), late):
                patch.setattr(opening, "TICKET_SECONDS", 0 if request is late else 10)
                with pytest.raises(Refused, match="nothing was opened"):
                    link.ask(request, requests.Opened)
    with front.running(), link_to(front, site / "keys/workstation.key") as link, pytest.raises(Refused):
        link.ask(unused, requests.Opened)
    assert kinds(front) == ["opened"]


def test_nothing_is_opened_or_shown_unrecorded_nor_later(front, doors, camera, monkeypatch):
    append = Journal.append

    def full_disk(journal, event):
        if event.type in ("opened", "watched"):
            raise JournalError("The disk is full.")
        return append(journal, event)

    with front.running(camera), doors.live_view("front") as view, monkeypatch.context() as patch:
        patch.setattr(Journal, "append", full_disk)
        for action in (view.picture, lambda: doors.open("front")):
            with pytest.raises(api.DoorsightError, match="can't record"):
                action()
    assert not {"opened", "watched"} & set(kinds(front))


@pytest.mark.parametrize("client", ["relay", "mqtt", "listen"])
def test_a_subscribers_key_can_do_none_of_it(site, front, client):
    assert "keys of a client" in doorsight("open", "front", "--keys", f"keys/{client}.client").stderr
    relabelled = site / "relabelled.key"
    shutil.copy(site / f"keys/{client}.client", relabelled)
    relabelled.write_text(relabelled.read_text().replace('"client"', '"workstation"'))
    digest, name = "0" * 64, "20270101T080000Z-00000001"
    asked = [
        *(requests.Describe(), requests.ReadManifest(), requests.Prepare(digest, {}), requests.Put(digest, 0, b"")),
        *(
            requests.Install(digest, "0" * 8),
            requests.ListPeople(),
            requests.Erase([], [], []),
            requests.ListSightings(),
        ),
        *(requests.ReadSighting(name), requests.AskTicket(), requests.Open(""), requests.Look()),
        requests.EndHold(),
    ]
    assert set(map(type, asked)) == {kind for kind in Request.__subclasses__() if kind.__module__ == requests.__name__}
    with front.running(), link_to(front, relabelled) as link:
        for request in (*asked, Outcomes()):
            with pytest.raises(Refused, match="Only the workstation"):
                link.ask(request, msgspec.Struct)


def test_a_live_view_shows_faces_is_journaled_once_and_stores_nothing(site, front, doors, camera):
    before = contents(site)
    with front.running(camera), doors.live_view("front") as view:
        picture = wait_for(lambda: next((each for each in [view.picture()] if "Ada" in str(each.faces)), None))
        view.picture()
    assert cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_COLOR).shape[1::-1] == picture.size
    assert kinds(front).count("watched") == 1 and "recognized" in kinds(front)
    assert contents(site) == before and not any(b"JFIF" in data for data in contents(front.state).values())


def test_a_dead_camera_and_a_dead_door_are_explained(site, front, doors):
    with front.running(), doors.live_view("front") as view, pytest.raises(api.DoorsightError, match="absent"):
        view.picture()
    assert not kinds(front)
    with pytest.raises(api.DoorsightError, match=r"front was not opened\. No answer"):
        api.Doors(site, timeout=0.2).open("front")
