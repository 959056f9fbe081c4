"""From a door that collects, through the page, to that door letting a new person in."""

import re
import signal
from contextlib import ExitStack

import doorsight as api
from tests.support.cameras import MjpegCamera
from tests.support.footage import clips_by_person, first_frame
from tests.support.page import expect, learned, press, told, visiting
from tests.support.photographs import film, save
from tests.support.programs import Program, decisions, doorsight, wait_for


def test_a_regular_is_collected_named_and_let_in_by_the_running_door(browser, data, model_folder, endpoint, tmp_path):
    clips, bundle, collected = clips_by_person(data), tmp_path / "door.bundle", tmp_path / "state" / "sightings"
    for name in "ac":
        save(tmp_path / "people" / f"{name}.png", first_frame(clips[name][0]))
    collected.mkdir(parents=True)
    api.train(output=bundle, sightings=collected, models=model_folder, threads=1)

    camera, empty = MjpegCamera(), film(tmp_path / "empty.avi", [first_frame(clips["b"][0]) * 0 + 90] * 150)
    flags = ("--camera", camera.source, "--bind", endpoint, "--state", collected.parent, "--collect", "--json")
    with ExitStack() as stack:
        door = stack.enter_context(Program(doorsight("run", bundle, *flags)))
        review = stack.enter_context(Program(doorsight("review", bundle, "--no-browser")))
        (announced,) = wait_for(lambda: review.out, "the page started")
        page = stack.enter_context(visiting(browser, re.search(r"http://127\.0\.0\.1:\S+", announced)[0]))

        def visit(clip, until):
            camera.plug(clip, empty)
            try:
                return wait_for(until, "the door dealt with the visit")
            finally:
                camera.unplug()

        for clip in clips["b"][:2]:
            earlier = set(collected.glob("2*"))
            visit(clip, lambda earlier=earlier: set(collected.glob("2*")) - earlier)
        page.reload()
        press(page, "Look at new visits")
        learned(page)
        press(page, "Enroll…")
        page.get_by_label("Name", exact=True).fill("Bea")
        press(page, "Save")
        assert {event["person"] for event in decisions(door.messages())} == {None}
        told(page, "Enrolled Bea")
        learned(page)
        door.expect(type="status", bundle=api.Site(bundle).record.bundle)
        assert visit(clips["b"][2], lambda: door.messages(type="recognized", liveness="live"))[0]["person"] == "Bea"

        review.process.send_signal(signal.SIGINT)
        assert (review.wait(), review.err) == (0, [])
        expect(page.get_by_role("alert")).to_contain_text("this page is out of date")
