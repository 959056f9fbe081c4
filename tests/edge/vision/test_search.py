import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from doorsight.edge.vision.crops import photo_crops
from doorsight.edge.vision.faces import Faces
from doorsight.edge.vision.search import find_faces, prominence
from doorsight.edge.watch.video import file_crops, split_at_cuts
from tests.support.galleries import prior
from tests.support.photographs import face, film, no_face, portrait, save, scene


def tilted(image, degrees):
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((160, 120), degrees, 1), (320, 240), borderValue=(60,) * 3)


def dim(image):
    noise = np.random.default_rng(0).normal(0, 1.5, (*image.shape[:2], 1))
    return np.clip(image * 0.15 + noise, 0, 255).astype(np.uint8)


def masked(image):
    return cv2.ellipse(image.copy(), ((159, 168), (100, 70), 0), (205,) * 3, -1)


def page(crop):
    sheet = scene((crop, 300, 400, 1), size=(2480, 3508), shade=245)
    for line in range(700, 3300, 130):
        cv2.putText(
            sheet, "Name, department and badge number", (200, line), cv2.FONT_HERSHEY_SIMPLEX, 2.5, (0, 0, 0), 4
        )
    return sheet


# Each with the least cosine to the clean photo. Two people are near 0.1, and seldom over 0.4.
PHOTOS = {
    "sideways": (lambda: np.rot90(portrait(0)), 0.97),
    "other way sideways": (lambda: np.rot90(portrait(0), -1), 0.97),
    "upside down": (lambda: np.rot90(portrait(0), 2), 0.97),
    "tilted": (lambda: tilted(portrait(0), 35), 0.9),
    "filling the frame": (lambda: cv2.resize(face(0)[25:, 5:-5], None, fx=12, fy=12), 0.85),
    "cut by the frame": (lambda: scene((face(0), -25, 30, 1.5)), 0.8),
    "small on a page": (lambda: page(face(0)), 0.9),
    "small on a sideways page": (lambda: np.rot90(page(face(0))), 0.9),
    "dim": (lambda: dim(portrait(0)), 0.6),
    "masked": (lambda: masked(portrait(0)), 0.5),
}


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("kind", PHOTOS)
def test_an_awkward_photo_gives_the_face_of_a_clean_one(networks, kind, thorough):
    make, least = PHOTOS[kind]
    (clean,) = photo_crops(networks, portrait(0), thorough=thorough)
    (awkward,) = photo_crops(networks, make(), thorough=thorough)
    assert awkward.feature @ clean.feature > least


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_box_is_given_in_the_photo_as_it_is_stored(networks, turns):
    upright = scene((face(0), 20, 10, 1.2))
    left, top, width, height = photo_crops(networks, upright)[0].face.shown_box
    inside = np.zeros(upright.shape[:2], np.uint8)
    inside[top : top + height, left : left + width] = 1
    expected = cv2.boundingRect(np.ascontiguousarray(np.rot90(inside, turns)))
    assert photo_crops(networks, np.rot90(upright, turns))[0].face.shown_box == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("scale", [1.3, 30])
def test_fifty_megapixels_give_the_same_face_in_the_files_own_pixels(networks, tmp_path, scale):
    path = save(tmp_path / "huge.jpg", scene((face(0), 3000, 2000, scale), size=(8160, 6120)))
    (crop,) = file_crops(networks, path, thorough=True)
    left, top, width, height = crop.face.shown_box
    assert (left + width / 2, top + height / 2) == pytest.approx((3000 + 46 * scale, 2000 + 60 * scale), abs=12 * scale)
    assert crop.feature @ photo_crops(networks, portrait(0), thorough=True)[0].feature > 0.9


def test_a_group_gives_every_face_near_and_far(networks):
    far = [(face(person), 60 + 200 * person, 60, 0.7) for person in range(8)]
    faces, _ = find_faces(networks.detector, scene(*far, (face(9), 500, 300, 8), size=(1920, 1280)))
    assert len(faces) == 9
    assert faces.boxes[0, 3] > 500


def test_pictures_without_a_face_give_none_however_hard_one_is_sought(networks):
    plain = [np.full((*shape, 3), shade, np.uint8) for shape, shade in (((1, 1), 0), ((2, 3000), 9), ((99, 99), 255))]
    for image in (*plain, no_face(), *(rgb[..., ::-1] for rgb in load_sample_images().images)):
        assert not len(find_faces(networks.detector, image, thorough=True)[0])


def test_a_face_that_peeks_in_is_never_the_subject_however_large():
    boxes = np.array([[560, 60, 110, 260], [200, 50, 60, 80]], np.float32)
    peeking, whole = prominence(Faces(boxes, np.zeros((2, 5, 2)), np.ones(2)), (480, 640))
    assert whole > peeking


def test_a_video_gives_a_few_looks_at_each_face_and_parts_them_at_a_cut(networks, tmp_path):
    crops = file_crops(networks, film(tmp_path / "door.avi", [portrait(0)] * 40 + [portrait(5)] * 40))
    assert 4 <= len(crops) <= 12
    faces = list(split_at_cuts([crop.face for crop in crops], lambda row: prior().centered(crops[row].feature)))
    tracks = [{face.track for face in faces if (face.frame < 40) == early} for early in (True, False)]
    assert [len(own) for own in tracks] == [1, 1]
    assert tracks[0] != tracks[1]
