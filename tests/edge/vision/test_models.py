"""Detection, alignment and embedding agree with OpenCV's own, which run the files as published."""

import cv2
import numpy as np
import pytest

from doorsight.edge.media.pixels import shrink
from doorsight.edge.tools.bench import drawn_visitor
from doorsight.edge.vision.autotune import load_variant, variants_of
from doorsight.edge.vision.embedder import TEMPLATE, Embedder, similarity
from tests.support.footage import first_frame
from tests.support.peers import OpenCVRecipe, float_models


@pytest.fixture(scope="module")
def opencv(model_folder, tmp_path_factory):
    return OpenCVRecipe(float_models(model_folder, tmp_path_factory.mktemp("float")), min_score=0.6)


@pytest.fixture(scope="module")
def pictures(data):
    """Gray and color, crowded, and of sizes that need padding."""
    photos = [cv2.imread(str(path)) for path in sorted((data / "lfw/generic").glob("*/*"))[::300]]
    frames = [first_frame(path) for path in sorted((data / "clips").glob("*/*.mkv"))[::2]]
    return [*photos, *frames, np.hstack(photos[:5]), frames[0][:333, 101:], cv2.resize(photos[0], (500, 500))]


@pytest.fixture(scope="module")
def embedded(opencv, pictures):
    """Each picture's surest face, and its feature by OpenCV."""
    faces = [(picture, opencv.detect(picture)[0]) for picture in pictures]
    return faces, np.array([opencv.embed(*face) for face in faces])


def test_the_detector_finds_opencvs_faces_and_landmarks(networks, opencv, pictures):
    count = 0
    for picture in pictures:
        ours, theirs = networks.detector.detect(picture, min_score=0.6), opencv.detect(picture)
        assert len(ours) == len(theirs)
        np.testing.assert_allclose(ours.boxes, theirs[:, :4], atol=0.05)
        cells = networks.detector.cells(picture, 0.6)
        best = cells[ours.overlaps(cells).argmax(axis=1)]  # OpenCV reports one cell's landmarks, without a vote
        np.testing.assert_allclose(best.landmarks.reshape(-1, 10), theirs[:, 4:14], atol=0.05)
        np.testing.assert_allclose(ours.scores, theirs[:, 14], atol=1e-4)
        count += len(ours)
    assert count > len(pictures)


def test_voted_landmarks_are_steadier_than_one_cells_as_a_face_slides(networks, pictures):
    voted, single = [], []
    for picture in pictures[:6]:
        views = [(picture[:, shift:], (shift, 0)) for shift in range(16)]
        voted.append(np.std([networks.detector.detect(view, min_score=0.6).landmarks[0] + at for view, at in views], 0))
        found = [(networks.detector.cells(view, 0.6), at) for view, at in views]
        single.append(np.std([cells.landmarks[cells.scores.argmax()] + at for cells, at in found], 0))
    assert np.median(voted) < 0.9 * np.median(single)


@pytest.mark.parametrize("form", ["prelu", "max", "split", "max-int8", "split-int8"])
def test_each_form_gives_opencvs_features(models, embedded, form):
    assert form in variants_of(models.graphs, "embedder")
    embedder = Embedder(load_variant(models.graphs, "embedder", form), (112, 112), 128)
    faces, expected = embedded
    features = embedder.embed([embedder.crop(picture, face[4:14].reshape(5, 2)) for picture, face in faces])
    cosines = (features * expected).sum(axis=1)
    assert cosines.mean() >= 0.999
    assert cosines.min() >= (0.998 if form.endswith("int8") else 0.9999)


@pytest.mark.parametrize("scale", [0.2, 0.37, 0.5, 0.8, 1.5])
def test_a_scaled_search_answers_in_the_pictures_own_pixels(networks, scale):
    picture = drawn_visitor()
    whole, scaled = (networks.detector.detect(picture, scale=factor, min_score=0.6) for factor in (1, scale))
    assert len(whole) == len(scaled) == 1
    assert whole.overlaps(scaled)[0, 0] > 0.75


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (31, 33), (480, 640)])
@pytest.mark.parametrize("shade", [0, 255])
def test_a_blank_picture_of_any_size_has_no_face(networks, shape, shade):
    for scale in (1, 0.1):
        assert not len(networks.detector.detect(np.full((*shape, 3), shade, np.uint8), scale=scale))


def test_shrinking_averages_fine_stripes_away():
    stripes = np.zeros((300, 400, 3), np.uint8)
    stripes[:, ::2] = 200
    small = shrink(stripes, 0.21)
    assert small.shape == (63, 84, 3)
    assert np.abs(small.astype(int) - 100).max() <= 1


def test_alignment_undoes_any_turn_scale_and_shift_and_never_mirrors():
    rng = np.random.default_rng(0)
    for _ in range(50):
        move = cv2.getRotationMatrix2D(rng.uniform(-500, 500, 2), rng.uniform(-180, 180), rng.uniform(0.1, 10))
        moved = cv2.transform(TEMPLATE[None], move)
        np.testing.assert_allclose(cv2.transform(moved, similarity(moved[0], TEMPLATE))[0], TEMPLATE, atol=1e-6)
    assert np.linalg.det(similarity(TEMPLATE * (-1, 1), TEMPLATE)[:, :2]) >= 0
    assert np.isfinite(similarity(np.ones((5, 2)), TEMPLATE)).all()
