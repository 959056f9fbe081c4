from doorsight.edge.cameras.frame import Frame
from doorsight.edge.watch.aiming import with_unfollowed_faces
from doorsight.edge.watch.settings import WatchSettings
from tests.support.video_scenes import lineup

LEFT, RIGHT = WatchSettings(region=(0, 0, 0.4, 1)), WatchSettings(region=(0.6, 0, 0.4, 1))


def test_a_new_region_counts_at_once_and_the_face_outside_it_gets_a_box_and_a_reason(pipeline, clips, clip, networks):
    people = [clip(f"{person}/{clips[person][0].stem}") for person in "ab"]
    images = list(lineup(people, [frames[0].shape[1] / 2 for frames in people], (1280, 480)))
    door, now = pipeline(), 0.0
    for watch, inside in ((LEFT, "a"), (RIGHT, "b")):
        door.aim(watch, None)
        named = set()
        for image in images:
            now += 1 / 25
            named |= {decision.person for decision in door.step(Frame(now, image)) if decision.person}
        faces = with_unfollowed_faces(images[-1], door.in_view, watch, networks.detector)
        assert named == {inside}
        assert sorted(face.person or face.ignored for face in faces) == [inside, "outside_region"]
