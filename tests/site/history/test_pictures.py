from datetime import datetime, timezone

import msgspec

from doorsight.edge.events import Event
from doorsight.edge.watch.collector import NOTE_NAME, Note
from doorsight.site.history.pictures import picture_of


def test_an_event_gets_the_picture_of_its_own_approach_or_none(tmp_path):
    def collected(began, ended, track):
        folder = tmp_path / "sightings" / "front" / f"20270101T0800{ended:02}Z-{ended:08x}"
        folder.mkdir(parents=True)
        since = began and datetime(2027, 1, 1, 8, 0, began, tzinfo=timezone.utc)
        (folder / NOTE_NAME).write_bytes(
            msgspec.json.encode(Note(person=None, liveness="live", track=track, began=since))
        )
        (folder / "1.jpg").touch()
        return folder / "1.jpg"

    def picture(second, track):
        fields = {"person": None, "score": 0.0, "liveness": "live", "box": (0, 0, 9, 9), "bundle": "b"}
        time = f"2027-01-01T08:00:{second:02}.500Z"
        return picture_of(tmp_path, Event(door="front", seq=1, time=time, type="unknown", track=track, **fields))

    assert picture(2, 1) is None
    lingering, passing, after_a_restart = collected(1, 20, 1), collected(3, 6, 2), collected(40, 45, 3)
    collected(None, 55, None)  # by release 0.1.0
    assert (picture(2, 1), picture(4, 2), picture(41, 3)) == (lingering, passing, after_a_restart)
    assert (picture(25, 3), picture(42, 1), picture(53, 4)) == (None, None, None)
