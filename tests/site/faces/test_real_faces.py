"""Cases that went wrong on real faces, through `train` and `identify`."""

import shutil
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

import doorsight as api
from doorsight.edge.vision.crops import photo_crops
from doorsight.site.report.wording import advice
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.data.degrade import dark
from doorsight.trainer.data.enhance import BETTER, PLAIN, describe
from tests.support.sites import write_answers


@pytest.fixture
def trained(tmp_path, model_folder):
    """Trains on `people`: the files of each name."""

    def train(people, **flags):
        for name, files in people.items():
            (tmp_path / "people" / name).mkdir(parents=True, exist_ok=True)
            for file in files:
                shutil.copy(file, tmp_path / "people" / name)
        return api.train(tmp_path / "people", tmp_path / "door.bundle", models=model_folder, liveness=False, **flags)

    return train


def photos(data, name):
    return sorted((data / "lfw/frequent" / name).iterdir())


def others(data, count):
    return {person.name: [person / "frontal-1.jpg"] for person in sorted((data / "color/cfp").iterdir())[:count]}


def named(training, files):
    recognizer = api.Recognizer(training.bundle, threads=1)
    return [recognizer.identify_subject(file).person for file in files]


def test_after_a_no_a_sister_is_unknown(data, trained, tmp_path):
    serena, venus = photos(data, "Serena_Williams"), photos(data, "Venus_Williams")
    people = others(data, 19) | {"Serena": serena[:1]}
    before = trained(people, sightings=venus[:8])
    assert "Serena" in named(before, venus[8:])
    write_answers(tmp_path / "people", {"person": "Serena", "no": list(before.record.sightings)})
    after = trained(people, sightings=venus[:8])
    assert set(named(after, venus)) == {None}
    assert set(named(after, serena[12:22])) == {"Serena"}


def test_a_no_outlives_its_picture(data, trained, tmp_path):
    serena, venus = photos(data, "Serena_Williams"), photos(data, "Venus_Williams")
    (tmp_path / "sightings").mkdir()
    files = [shutil.copy(file, tmp_path / "sightings") for file in venus[:8]]
    before = trained(others(data, 19) | {"Serena": serena[:1]})
    site = api.Site(tmp_path)
    site.answer("Serena", no=list(before.record.sightings))
    for file in files:
        Path(file).unlink()
    after = site.train()
    assert set(named(after, venus)) == {None}
    assert set(named(after, serena[12:22])) == {"Serena"}


def test_a_sister_who_was_removed_does_not_pass_as_the_other(data, trained, tmp_path):
    serena, venus = photos(data, "Serena_Williams"), photos(data, "Venus_Williams")
    assert "Serena" in named(trained(others(data, 19) | {"Serena": serena[:1]}), venus)
    site = api.Site(tmp_path)
    added = site.add_photo("Venus", venus[0])
    site.pick(added.file)
    with_both = named(site.train(), venus)
    site.remove("Venus")
    assert named(site.train(), venus) == [None if name == "Venus" else name for name in with_both]
    assert with_both.count("Serena") == 0


def test_one_mistaken_no_about_a_member_with_a_blurred_photo_is_questioned(data, trained, tmp_path):
    visits = photos(data, "Colin_Powell")
    blurred = tmp_path / "blurred.jpg"
    cv2.imwrite(str(blurred), cv2.GaussianBlur(cv2.imread(str(visits[0])), (0, 0), 3))
    training = trained(others(data, 19) | {"Colin": [blurred]}, sightings=visits[1:10])
    learned = next(person.learned for person in training.record.people if person.name == "Colin")
    site = api.Site(tmp_path)
    slip = site.answer("Colin", no=learned[:1])
    assert (slip.doubt.kind, len(slip.doubt.faces)) == ("refuses", len(learned) - 1)
    assert any("is not Colin" in warning for warning in site.train().warnings)
    slip.undo()
    assert named(site.train(), visits[10:20]).count("Colin") >= 9


def test_a_man_who_shares_only_the_camera_is_not_offered_as_likely(data, trained):
    training = trained(others(data, 19) | {"d": [data / "clips/d/eat.mkv"]}, sightings=data / "clips/b")
    assert training.record.unknown
    assert all(question.chance < 0.1 for question in training.record.questions)


def test_two_people_before_one_webcam_let_no_third_in(data, trained):
    training = trained({name: [min((data / "clips" / name).iterdir())] for name in "ad"})
    assert named(training, [data / "clips/b/milk.mkv", data / "clips/e/want.mkv", data / "clips/a/no.mkv"]) == [
        None,
        None,
        "a",
    ]


def test_only_photos_that_were_taken_in_the_dark_are_called_dark(data, trained, tmp_path):
    dim = {}
    for name in ("Tony_Blair", "Hu_Jintao", "Serena_Williams", "Colin_Powell"):
        photo, dim[name] = cv2.imread(str(photos(data, name)[0]))[35:215, 50:200], [tmp_path / f"{name}.png"]
        cv2.imwrite(str(dim[name][0]), dark(photo, None, np.random.default_rng(0)))
    studio = {f"London {person.name}": [person / "neutral.jpg"] for person in (data / "color/london").iterdir()}
    people = trained(others(data, 40) | studio | dim).record.people
    assert set() < {person.name for person in people if person.photos[0].flaw == "dark"} <= set(dim)


@pytest.mark.parametrize("spoil", [partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=4), lambda photo: photo // 6])
def test_mending_a_blurred_or_dark_photo_brings_it_nearer_to_its_person(data, networks, spoil):
    likeness, gains = prior_for(networks.extractor).likeness, []
    for person in sorted((data / "lfw/frequent").iterdir())[:20]:
        photo, visit = (cv2.imread(str(file))[35:215, 50:200] for file in sorted(person.iterdir())[:2])
        rows = describe(photo_crops(networks, spoil(photo), thorough=True)[0])
        plain, better = likeness(photo_crops(networks, visit)[0].feature[None], rows[[PLAIN, BETTER]])[0]
        gains.append(better - plain)
    assert np.mean(gains) > 0.3  # standard deviations; the further views alone give under 0.1


def test_two_blurred_photos_are_not_called_good(data, trained, tmp_path):
    sharp, blurred = (
        cv2.imread(str(photos(data, "Tony_Blair")[0]))[35:215, 50:200],
        [tmp_path / "1.png", tmp_path / "2.png"],
    )
    for picture, file in zip((sharp, cv2.flip(sharp, 1)), blurred, strict=True):  # unrelated ones would need a `pick`
        cv2.imwrite(str(file), cv2.GaussianBlur(picture, (0, 0), 4.5))
    training = trained({"Blurred": blurred, "Sharp": [data / "color/london/001/neutral.jpg"]})
    people = training.record.people
    assert training.people == ["Blurred", "Sharp"], training.problems
    assert people[0].expected_misses > 0.15 > 0.05 > people[1].expected_misses
    assert advice(people[0])
    assert not advice(people[1])


def test_motion_blur_and_overexposure_are_called_by_their_names(data, trained, tmp_path):
    people = others(data, 6)
    spoils = {"Blurred": partial(cv2.blur, ksize=(21, 1)), "Too bright": partial(cv2.convertScaleAbs, alpha=3)}
    expected = dict(zip(people, spoils, strict=False))
    for name, flaw in expected.items():
        cv2.imwrite(str(spoiled := tmp_path / f"{name}.png"), spoils[flaw](cv2.imread(str(people[name][0]))))
        people[name] = [spoiled]
    record = trained(people).record
    assert {person.name: advice(person)[0] for person in record.people if person.photos[0].flaw} == expected
