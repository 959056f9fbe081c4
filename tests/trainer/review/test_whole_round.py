"""From a door that collects, through the page and Retrain, to that door letting a new person in."""

import doorsight as api
from tests.support.cameras import MjpegCamera
from tests.support.footage import clips_by_person, first_frame
from tests.support.page import expect, press, reviewing, told
from tests.support.photographs import save
from tests.support.programs import Program, decisions, doorsight, wait_for


def test_a_regular_is_collected_named_and_let_in_by_the_running_door(browser, data, model_folder, endpoint, tmp_path):
    clips, bundle, collected = clips_by_person(data), tmp_path / "door.bundle", tmp_path / "state" / "sightings"
    for name in "ac":
        save(tmp_path / "people" / f"{name}.png", first_frame(clips[name][0]))
    collected.mkdir(parents=True)
    api.train(output=bundle, sightings=collected, models=model_folder, threads=1)

    camera = MjpegCamera()
    flags = ("--camera", camera.source, "--bind", endpoint, "--state", collected.parent, "--collect", "--json")
    with Program(doorsight("run", bundle, *flags)) as door, reviewing(browser, bundle, "questions") as page:

        def visit(clip, **event):
            start = len(door.out)
            camera.plug(clip)
            try:
                return door.expect(start, **event)
            finally:
                camera.unplug()

        for visits, clip in enumerate(clips["b"][:2], 1):
            visit(clip, type="unknown")
            wait_for(lambda visits=visits: len(list(collected.glob("2*"))) >= visits, "the visit was collected")
        press(page, "Retrain")
        expect(page.locator("#report")).to_contain_text("No one gained or lost a key")
        press(page, "Enroll…")
        page.get_by_label("Name", exact=True).fill("Bea")
        press(page, "Save")
        told(page, "Enrolled Bea")
        assert {event["person"] for event in decisions(door.messages())} == {None}

        press(page, "Retrain")
        expect(page.locator("#report")).to_contain_text("Gained a key: Bea")
        door.expect(type="status", bundle=api.Site(bundle).record.bundle)
        assert visit(clips["b"][2], type="recognized", liveness="live")["person"] == "Bea"
