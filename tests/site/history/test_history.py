"""Fetched events: kept once, shown in the site's time, and gone when they should be."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import doorsight as api
from doorsight.edge.bus.protocol import Reply
from doorsight.edge.events import CaughtUp, Outcome
from doorsight.site.history import query
from doorsight.site.history.moments import seconds_of
from doorsight.site.history.store import append, read_cursor
from doorsight.site.opening import open_site
from doorsight.site.store import FILE_NAME
from tests.support.photographs import doorsight, refusal

NOW = datetime.now(timezone.utc)
TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.fixture
def store(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.store.set_setting("timezone", TOKYO.key)
    return site.store


def event(seq, person="Ada", days_ago=0.01, **more):
    time = (NOW - timedelta(days_ago)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    fields = {"type": "recognized" if person else "unknown", "liveness": "live", "time": time} | more
    return CaughtUp(door="front", seq=seq, person=person, score=0.5, track=seq, box=(0, 0, 9, 9), bundle="b", **fields)


def fetch(store, *events, door="front", journal="j", until=None, outcomes=()):
    reply = Reply(journal=journal, events=list(events), until=until or events[-1].seq, outcomes=list(outcomes))
    return append(store, door, read_cursor(store, door), reply)


def at_doors(**filters):
    return [entry for entry in api.history(**filters) if entry.door]


def test_it_says_whether_the_lock_opened_and_if_not_why(store):
    events = [
        event(1),
        event(2),
        event(3),
        event(4, type="denied", reason="suspended"),
        event(5, None),
        event(6, liveness="unchecked"),
        event(7, None, type="opened"),
    ]
    outcomes = [
        Outcome(seq=seq, time=events[0].time, opened=opened, reason=reason, relay=relay, number=number)
        for number, (seq, opened, reason, relay) in enumerate(
            [(1, False, "no", "a"), (1, True, "", "b"), (2, False, "no rule names her", "a"), (7, True, "", "a")], 1
        )
    ]
    assert fetch(store, *events[:2], outcomes=outcomes).outcome == 3  # the last one waits for its event
    assert fetch(store, *events[2:], outcomes=outcomes[3:]).outcome == 4
    found = at_doors()
    assert [entry.opened for entry in found] == [True, False, None, False, False, False, True]
    words = ["opened", "no rule names her", "no relay has said", "suspended", "unknown", "is live", "by hand"]
    assert all(word in entry.text for word, entry in zip(words, found, strict=True))
    assert str(found[0]).startswith(f"{(NOW - timedelta(0.01)).astimezone(TOKYO):%Y-%m-%d %H:%M:%S}  front")


def test_programs_that_fetch_at_once_double_nothing(store):
    def read_door(_):
        own = open_site(".")
        cursor = read_cursor(own, "front")
        while (seq := cursor.position.seq) < 60:
            cursor = append(own, "front", cursor, Reply(journal="j", events=[event(seq + 2)], until=seq + 2))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(read_door, range(4)))
    assert [entry.type for entry in at_doors()] == ["gap", "recognized"] * 30


def test_gaps_and_a_new_journal_are_shown_whoever_is_asked_for(store):
    fetch(store, event(4), until=5)
    assert fetch(store, event(6), journal="other").position.seq == 0
    fetch(store, event(6, "Zoë", 0.001), journal="other")
    notes = sorted(entry.text for entry in at_doors(person="Zoë") if entry.type == "gap")
    assert [note[:24] for note in notes] == [
        "the door dropped 1 event",
        "the door dropped 3 event",
        "the door's journal was r",
    ]
    assert [entry.event.seq for entry in at_doors() if entry.event] == [4, 6]


def test_a_wrong_clock_at_the_door_loses_no_event_and_is_named(store):
    fetch(store, event(1, days_ago=1), event(2, time="1970-01-01T00:00:09.000Z"), event(3), event(4, days_ago=-900))
    found = at_doors(since="2 days ago")
    assert [(entry.event.seq, "guess" in entry.text) for entry in found] == [(1, 0), (2, 1), (3, 0), (4, 1)]


def test_filters_merge_the_doors_and_changes_in_order_over_pages(store, monkeypatch):
    monkeypatch.setattr(query, "PAGE", 2)
    fetch(store, event(1, days_ago=9), event(2, "Zoë", 5), *(event(seq, days_ago=3) for seq in (3, 4, 5)))
    fetch(store, event(1, "Zoë", 7), event(2, "Stranger to this site", 4), door="Back")
    api.SiteAccess().suspend("Zoë")

    def seen(**filters):
        return [(entry.door, entry.event.seq) if entry.event else entry.text for entry in api.history(**filters)]

    assert seen(since="6 days ago", until="2d") == [("front", 2), ("Back", 2), ("front", 3), ("front", 4), ("front", 5)]
    assert seen(person="ZOË") == [("Back", 1), ("front", 2), "enrolled", "suspended"]
    assert seen(door="back") == [("Back", 1), ("Back", 2)]
    assert seen(person="stranger to this site") == [("Back", 2)]
    assert seen(door="front", last=2) == [("front", 4), ("front", 5)]
    assert "did you mean 'Ada'" in refusal(doorsight("history", "--person", "Adda"))
    assert "Back, front" in refusal(doorsight("history", "--door", "side"))
    assert "yesterday" in refusal(doorsight("history", "--since", "03/04/2027"))


def test_typed_times_are_the_sites():
    midnight = datetime.now(TOKYO).replace(hour=0, minute=0, second=0, microsecond=0)
    assert seconds_of(" Yesterday", TOKYO) == midnight.timestamp() - 86400
    assert seconds_of("yesterday", TOKYO, is_end=True) == pytest.approx(midnight.timestamp(), abs=1e-3)
    assert seconds_of("last night", TOKYO) == midnight.timestamp() - 6 * 3600
    assert seconds_of(f"{midnight:%A}", TOKYO) == seconds_of("0:00", TOKYO) == midnight.timestamp()
    assert seconds_of("2027-03-01T00:00:00Z", TOKYO) == seconds_of("1 Mar 2027 09:00", TOKYO)


def test_old_events_are_deleted(store):
    fetch(store, event(1, "Too Old", 400), event(2, "Last Month", 30), event(3))
    assert [entry.person for entry in at_doors()] == ["Last Month", "Ada"]
    doorsight("history", "--keep-days", "7")
    assert [entry.person for entry in at_doors()] == ["Ada"]
    assert not any(b"Last Month" in file.read_bytes() for file in Path().glob(f"{FILE_NAME}*"))


def test_a_clock_far_ahead_erases_nothing(store, monkeypatch):
    fetch(store, event(1, "Last Month", 30), event(2, days_ago=10))
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: NOW.timestamp() + 10 * 365 * 86400)
        doorsight("history")
    assert [entry.person for entry in at_doors()] == ["Last Month", "Ada"]
    doorsight("history", "--keep-days", "7")
    assert not at_doors()


def test_what_is_fetched_while_the_clock_here_is_years_behind_keeps_its_time(store, monkeypatch):
    fetch(store, event(1, days_ago=3))
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: NOW.timestamp() - 3 * 365 * 86400)
        fetch(store, event(2, days_ago=2))
    fetch(store, event(3))
    assert [(entry.event.seq, "guess" in entry.text) for entry in at_doors()] == [(1, 0), (2, 0), (3, 0)]


def test_history_follows_a_rename_a_merge_and_an_erasure(site, store):
    club = api.Site()
    ids = {person.name: person.id for person in club.record.people}
    fetch(
        store,
        event(1, "Zoë", person_id=ids["Zoë"]),
        event(2, "Zoë", person_id="lost"),
        event(3),
        event(4, site.odd_name),
    )
    club.rename("Zoë", "Zoe King")
    fetch(store, event(5, "Zoë", 0))  # from a door of 0.1.0 that has yet to hear of it
    assert [entry.person for entry in at_doors(person="Zoe King")] == ["Zoe King", "Zoë", "Zoe King"]
    club.rename("Ada", "Zoe King", same_person=True)
    assert len(at_doors(person="Zoe King")) == 4
    assert "events (4)" in club.erasure("Zoe King").preview()
    api.set_up_keys("keys")
    club.forget("Zoe King")
    fetch(store, event(6, "Zoë", person_id=ids["Zoë"]), event(7, "Ada", person_id=ids["Ada"]), event(8, "Zoe King"))
    assert [entry.person for entry in at_doors()] == [site.odd_name]
    stored = b"".join(file.read_bytes() for file in Path().glob(f"{FILE_NAME}*"))
    assert not any(name.encode() in stored for name in ("Zoë", "zoë", "Zoe King", "zoe king"))
    assert "someone was erased" in doorsight("history").stdout


def test_json_has_the_events_fields_and_a_spreadsheet_gets_text(site, store):
    fetch(store, event(1, "=1+1\x1b"))
    lines = [json.loads(line) for line in doorsight("history", "--json").stdout.splitlines()]
    assert lines[0].keys() > set(api.Event.__struct_fields__)
    assert (lines[0]["time"], lines[0]["local_time"][-6:], lines[1]["type"]) == (event(1).time, "+09:00", "change")
    assert "\x1b" not in doorsight("history").stdout
    for _ in range(2):
        doorsight("history", "--csv", "out.csv")
    assert next(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))["person"] == "'=1+1\x1b"
    Path("people/access.csv").write_text("name\n")
    assert "stays as it is" in refusal(doorsight("history", "--csv", "people/access.csv"))


def test_a_damaged_file_is_named(site):
    (site.folder / FILE_NAME).write_bytes(b"not a database" * 99)
    with pytest.raises(api.DoorsightError, match="restore a backup"):
        api.history(site.folder)
