import pytest

import doorsight as api
from tests.support.bus import wait_for


def picture_with(view, condition):
    return wait_for(lambda: next(filter(condition, [view.picture()]), None))


def test_a_running_door_turns_its_picture_and_keeps_that_through_a_restart(site, only_front, doors, camera):
    with only_front.running(camera), doors.live_view("front") as view:
        upright = picture_with(view, bool)
        doors.aim("front", rotation=90, region=(0.1, 0.2, 0.5, 0.5), min_face=40)
        assert doors.sync().ok
        turned = picture_with(view, lambda picture: picture.size == upright.size[::-1])
    assert (turned.rotation, turned.region, turned.min_face) == (90, (0.1, 0.2, 0.5, 0.5), 40)
    with only_front.running(camera), doors.live_view("front") as view:
        assert picture_with(view, bool).size == turned.size
        doors.aim("front", rotation=None)
        doors.sync()
        assert picture_with(view, lambda picture: picture.size == upright.size).region == turned.region


def test_collecting_starts_and_stops_without_a_restart(site, only_front, doors, camera):
    def kept():
        return set(only_front.state.glob("sightings/*/1.jpg"))

    def await_visits(count):
        before = len(only_front.events)
        wait_for(lambda: sum(event.type == "recognized" for event in only_front.events[before:]) >= count)

    with only_front.running(camera):
        await_visits(2)
        assert not kept()
        doors.aim("front", collect=True)
        doors.sync()
        wait_for(kept)
        doors.aim("front", collect=False)
        doors.sync()
        await_visits(1)
        before = kept()
        await_visits(2)
        assert kept() == before


@pytest.mark.parametrize(
    "change", [{"region": (0.5, 0, 0.9, 1)}, {"rotation": 45}, {"min_face": 2}, {"camera": "rtsp://127.0.0.1/"}]
)
def test_a_setting_that_no_door_could_use_changes_nothing(site, doors, change):
    before = (site / "door.bundle").read_bytes()
    with pytest.raises(api.DoorsightError):
        doors.aim("front", **change)
    assert (site / "door.bundle").read_bytes() == before
