import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.edge.recognition.dictionary import CodingSettings
from doorsight.trainer.idgl import knn
from doorsight.trainer.idgl.algorithm import idgl, recover_prototypes


def crowd(people, each):
    rng = np.random.default_rng(0)
    centers = unit_rows(rng.normal(size=(people, 128)))
    labels = np.tile(np.arange(people), each)
    faces = unit_rows(centers[labels] + 0.05 * rng.normal(size=(len(labels), 128))).astype(np.float32)
    return centers, faces, labels, np.arange(len(labels)) < people


def test_wrong_estimates_are_overruled_but_enrollment_labels_are_not():
    centers, faces, truth, enrolled = crowd(8, 14)
    labels = truth.copy()
    labels[[20, 30, 40, 50]] = 7
    faces[0] = faces[9]
    found = recover_prototypes(faces, labels, enrolled)
    assert found.converged and found.labels.tolist() == truth.tolist()
    assert (found.prototypes * centers).sum(axis=1).min() > 0.97


def test_a_face_like_no_other_hardly_counts():
    _, faces, labels, enrolled = crowd(8, 14)
    faces[0] = unit_rows(np.random.default_rng(1).normal(size=128))
    weights = recover_prototypes(faces, labels, enrolled).weights
    assert weights[0] < 0.2 * np.median(weights)


def test_a_large_set_is_solved_in_districts_of_bounded_size(monkeypatch):
    monkeypatch.setattr(knn, "BLOCK", 100)
    centers, faces, labels, enrolled = crowd(70, 9)
    blocks = knn.find_blocks(faces, labels, faces[:0], rho=1, size=6)
    assert max(len(block.faces) for block in blocks) <= 100
    assert sorted(np.concatenate([block.faces for block in blocks])) == list(range(len(faces)))
    assert (recover_prototypes(faces, labels, enrolled).prototypes * centers).sum(axis=1).min() > 0.95


@pytest.mark.parametrize("people", [1, 3])
@pytest.mark.parametrize("queries", [0, 1, 8])
def test_duplicates_black_pictures_and_a_single_person_give_numbers(people, queries):
    _, faces, labels, _ = crowd(people, 1)
    unlabeled = faces[[0] * queries]
    unlabeled[::3] = 0
    learned = idgl(faces, labels, unlabeled, faces[:0], CodingSettings())
    assert learned.converged and len(learned.labels) == queries
    np.testing.assert_allclose(learned.dictionary.prototypes, faces, atol=1e-5)
