"""What `--collect` keeps, and for how long."""

import shutil
import stat
import time

import numpy as np
import pytest

from doorsight.edge.errors import DoorsightError
from doorsight.edge.media.images import read_image
from doorsight.edge.watch.collector import MAX_CROPS, NOTE_NAME, BestShots, Collector, read_note
from doorsight.edge.watch.settings import CollectSettings
from tests.support.footage import play
from tests.support.spoof_scenes import MEDIA, present


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "sightings"


@pytest.fixture
def shots():
    shots = BestShots()
    shots.jpegs = [bytes(100_000)]
    return shots


def test_each_person_on_one_track_gets_a_private_folder_of_their_own_crops(pipeline, networks, knowing, clip, folder):
    play(pipeline("ac", Collector(folder, CollectSettings())), clip("a/brother") + clip("b/please"))
    found = {}
    for approach in folder.iterdir():
        crops = [read_image(path) for path in approach.glob("*.jpg")]
        assert 2 <= len(crops) <= MAX_CROPS
        aligned = [networks.embedder.crop(c, networks.detector.detect(c, min_score=0.7).landmarks[0]) for c in crops]
        matches = knowing("ab").classify(networks.embedder.embed(aligned))
        found[read_note(approach).person] = {match.closest for match in matches}
    assert found == {"a": {"a"}, None: {"b"}}
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o600, 0o700}


@pytest.mark.parametrize("people", ["ab", "bd"], ids=["enrolled", "not enrolled"])
def test_a_fake_is_never_kept(pipeline, clip, folder, people):
    scene = [np.hstack([image[:, :200], image[:, 440:], image[:, 400:]]) for image in clip("c/book")[:50]]
    images = present(clip("a/help"), np.array([288, 69, 66, 91]), scene, MEDIA[1], np.random.default_rng(0))
    assert play(pipeline(people, Collector(folder, CollectSettings())), images)
    assert not list(folder.iterdir())


def test_the_oldest_go_first_and_the_limit_holds_over_restarts(folder, shots):
    settings = CollectSettings(max_megabytes=0.35)
    collector = Collector(folder, settings)
    for person in "abcde":
        collector.keep(shots, person, "live")
    assert {read_note(approach).person for approach in folder.iterdir()} == set("cde")
    Collector(folder, settings).keep(shots, "f", "live")
    assert len(list(folder.iterdir())) == 3


def test_sightings_grow_old_while_no_one_comes_and_other_files_stay(folder, shots, monkeypatch):
    for name in ("mine", "20279999T000000Z-0123abcd", ".20270101T000000Z-0123abcd"):
        (folder / name).mkdir(parents=True)
    collector = Collector(folder, CollectSettings(max_days=2))
    collector.keep(shots, "a", "live")
    for days, left in ((1, 3), (3, 2)):
        with monkeypatch.context() as patch:
            for clock in ("time", "monotonic"):
                later = getattr(time, clock)() + days * 86400
                patch.setattr(time, clock, lambda later=later: later)
            collector.tidy()
        assert len(list(folder.iterdir())) == left


def test_a_folder_dated_in_the_future_does_not_stop_the_others_expiring(folder, shots, monkeypatch):
    (folder / "20990101T000000Z-0123abcd").mkdir(parents=True)
    collector = Collector(folder, CollectSettings(max_days=2))
    collector.keep(shots, "a", "live")
    for clock, seconds in (("time", 3 * 86400), ("monotonic", 3600)):
        later = getattr(time, clock)() + seconds
        monkeypatch.setattr(time, clock, lambda later=later: later)
    collector.tidy()
    assert [path.name[:4] for path in folder.iterdir()] == ["2099"]
    monkeypatch.setattr(time, "monotonic", lambda: later + 3 * 86400)
    collector.tidy()
    assert not list(folder.iterdir())


def test_trouble_with_the_disk_is_reported_and_passes(folder, shots):
    collector = Collector(folder, CollectSettings())
    shutil.rmtree(folder)
    folder.touch()
    collector.keep(shots, "a", "live")
    assert "Cannot keep sightings" in collector.problem
    folder.unlink()
    collector.keep(shots, "a", "live")
    assert collector.problem is None
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(("text", "complaint"), [('{"v": 2}', "newer"), ("{", "is damaged")])
def test_a_newer_or_broken_note_is_refused(tmp_path, text, complaint):
    (tmp_path / NOTE_NAME).write_text(text)
    with pytest.raises(DoorsightError, match=complaint):
        read_note(tmp_path)
