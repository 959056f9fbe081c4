import shutil

import pytest

from doorsight.site.faces.sightings import read_sightings, still_in
from doorsight.trainer.data.cache import Cache
from doorsight.trainer.data.features import FeatureReader
from tests.support.photographs import face, film, no_face, pair, portrait, save, scene


@pytest.fixture(scope="module")
def reader(models):
    with Cache() as cache:
        yield FeatureReader(models, cache)


def collected(folder, note='{"v":1,"person":null,"liveness":"live"}'):
    for shot in range(3):
        save(folder / f"{shot}.jpg", scene((face(9), 5, 30, 1.2), (face(0, shot), 115, 60, 1)))
    (folder / "approach.json").write_text(note)


def test_each_face_of_a_photo_is_a_track_and_a_video_or_an_approach_is_one(reader, tmp_path):
    save(tmp_path / "loose.png", pair(face(1), face(2)))
    film(tmp_path / "clip.avi", [portrait(3)] * 10)
    collected(tmp_path / "20270101T080000Z-00000000")
    collected(tmp_path / ".20270101T080001Z-half-written")
    seen = read_sightings(reader, [tmp_path])
    tracks = {}
    for spot, track in zip(seen.spots, seen.tracks, strict=True):
        tracks.setdefault(track, []).append(spot.file.name)
    assert list(tracks.values()) == [["0.jpg", "1.jpg", "2.jpg"], ["clip.avi"] * 4, ["loose.png"], ["loose.png"]]
    assert all(spot.box[0] > 0.3 for spot in seen.spots[:3]), "the bystander is not of the approach"
    assert (len(set(seen.ids)), seen.features.shape, seen.problems) == (9, (9, 128), [])


def test_an_id_follows_the_content_and_a_copy_counts_once(reader, tmp_path):
    first = save(tmp_path / "a/1.png", portrait(0))
    (before,) = read_sightings(reader, [tmp_path]).ids
    moved = shutil.copy(first.rename(tmp_path / "moved.png"), tmp_path / "copy.png")
    assert read_sightings(reader, [tmp_path]).ids == [before]
    assert still_in(before, moved)
    assert not still_in(before, save(moved, portrait(1)))


def test_what_gives_nothing_is_listed(reader, tmp_path):
    collected(tmp_path / "20270101T080000Z-00000000", '{"v":99}')
    save(tmp_path / "wall.png", no_face())
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    seen = read_sightings(reader, [tmp_path])
    assert seen.features.shape == (0, 128)
    for word in ("newer doorsight", "wall.png shows no face", "cut.jpg"):
        assert sum(word in problem for problem in seen.problems) == 1


def test_a_stray_note_does_not_make_loose_sightings_one_face(reader, tmp_path):
    for person in (1, 2, 3):
        save(tmp_path / f"{person}.jpg", portrait(person))
    (tmp_path / "approach.json").write_text('{"v":1,"person":null,"liveness":"live"}')
    assert read_sightings(reader, [tmp_path]).tracks.tolist() == [0, 1, 2]
