import json

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Decision, Event, Status, from_frames, to_frames, to_json, topic
from doorsight.edge.journal.reader import read_journal
from doorsight.edge.text import checked_name
from doorsight.edge.wording import describe
from tests.support.bus import Door, Program, event, joined, take, wait_for
from tests.support.manual import blocks, read

SCHEMA = json.loads(read("events.schema.json"))
names = st.text(min_size=1, max_size=12)


@settings(derandomize=True, database=None, deadline=None)
@given(door=names, person=names, suffix=names)
def test_any_name_survives_the_wire_and_stays_in_its_own_topic(door, person, suffix):
    message = event(person=person, door=door)
    assert from_frames(to_frames(message)) == message
    prefix = topic(message).removesuffix(b"recognized")
    assert prefix.count(b"/") == 1
    assert not topic(event(door=door + suffix)).startswith(prefix)


def test_a_door_cannot_borrow_the_topic_of_another():
    assert topic(event(door="front/recognized", type="unknown")) == b"front%2Frecognized/unknown"


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        ([b"front/recognized"], "1 frames"),
        ([b"front/recognized", b"\xff\xfe"], "malformed"),
        ([b"front/recognized", b'{"x":' + b"[" * 60000], "recursion|truncated"),
        ([b"front/recognized", b'{"v": 2, "door": []}'], "version 2, so upgrade"),
        ([b"front/recognized", b'{"v": 1}'], "missing"),
        ([b"front/recognized", to_frames(event(door="back"))[1]], "disagree"),
        ([b"front/recognized", to_frames(event(type="spoof"))[1]], "disagree"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_junk_is_refused_with_a_reason(frames, reason):
    with pytest.raises(ValueError, match=reason):
        from_frames(frames)


@pytest.mark.parametrize("name", ["", "a\nb", "x" * 101, "caf\udce9"], ids=["empty", "break", "long", "not-utf8"])
def test_unusable_names_are_refused(name):
    with pytest.raises(DoorsightError, match="printable characters"):
        checked_name(name)


def test_a_name_cannot_steer_the_terminal():
    line = describe(event(person="Zoë 李\x1b[2J\nGranted"))
    assert r"Zoë 李\x1b[2J\nGranted" in line


def test_events_of_a_later_version_are_passed_over_live_and_when_catching_up(tmp_path, caplog):
    with Door(state=tmp_path) as door, Subscriber(door.endpoint) as live:
        joined(live)
        for kind in ("recognized", "waved", "recognized"):
            door.see(type=kind)
        assert [(each.seq, each.caught_up) for each in take(live, 2)] == [(1, False), (3, False)]
        with Subscriber(door.endpoint, since=0) as late:
            assert [each.seq for each in take(late, 2)] == [1, 3]
    assert [each.seq for each in read_journal(tmp_path)] == [1, 3]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_an_event_of_a_later_version_needs_only_its_number():
    assert from_frames([b"front/waved", b'{"v": 1, "door": "front", "seq": 4, "type": "waved"}']).seq == 4


def test_a_hint_is_sent_at_once_and_shown():
    with Door() as door, door.turn:
        status = door.publisher.status(camera="ok", fps=30, bundle="3f2a9c1e", hint="more_light")
    assert status.health != door.status.health
    assert "hint: more_light" in describe(from_frames(to_frames(status)))


def test_published_messages_fit_the_documented_schema():
    with Door() as door:
        from_numpy = Decision("unknown", None, np.float32(0.25), "unchecked", np.int64(3), np.arange(4.0))
        with door.turn:
            messages = [door.status, door.publisher.publish(from_numpy, "b")]
        messages += [door.see(), door.see(None, "spoof", "spoof"), door.see("Ada", "unverified", "unchecked")]
    for message in messages:
        jsonschema.validate(json.loads(to_json(message)), SCHEMA)
    for name, kind in (("event", Event), ("status", Status)):
        assert {*SCHEMA["required"], *SCHEMA["$defs"][name]["required"]} == set(kind.__struct_fields__)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(to_json(event(type="unknown", person="Ada"))), SCHEMA)


def test_the_documented_event_fits_the_schema():
    (example,) = blocks(read("reference/events.md"), "json")
    jsonschema.validate(json.loads(example), SCHEMA)


@pytest.mark.parametrize("library", ["import zmq", "import doorsight"])
def test_the_documented_clients_work_with_keys(library, keys):
    scripts = blocks(read("reference/events.md"), "python")
    script = next(script for script in scripts if library in script)
    with (
        Door(keys=keys / "front.door") as door,
        Program("-uc", script.replace("tcp://127.0.0.1:5556", door.endpoint), cwd=keys.parent) as client,
    ):
        wait_for(lambda: door.see("Grace") and client.lines)
        client.expect("Grace")
