import numpy as np
import pytest

from doorsight.edge.arrays import unit_rows
from doorsight.edge.recognition.dictionary import CodingSettings
from doorsight.edge.recognition.kernels import Kernel
from doorsight.trainer.idgl.algorithm import weighted_means
from doorsight.trainer.kcsdl.atoms import learn_dictionary

every_kernel = pytest.mark.parametrize("kernel", ["linear", "hellinger", "polynomial", "rbf"])


def learn(features, labels, kernel):
    prototypes = weighted_means(features, labels, np.ones(len(labels)))
    return learn_dictionary(features, labels, prototypes, features[:0], CodingSettings(Kernel(kernel), lam=0.05))


def faces_of(counts, seed):
    """Each person has two quite different looks, which alternate."""
    looks = np.random.default_rng(0).random((len(counts), 2, 128)) ** 6
    labels = np.arange(len(counts)).repeat(counts)
    look = np.concatenate([np.arange(count) % 2 for count in counts])
    noise = 0.1 * np.random.default_rng(seed).random((len(labels), 128)) ** 6
    return unit_rows(looks[labels, look] + noise).astype(np.float32), labels


@every_kernel
def test_atoms_cover_each_look_within_three_kilobytes_however_many_faces(kernel):
    counts = [1, 2, 3, 7, 120] * 8
    dictionary = learn(*faces_of(counts, 1), kernel)
    queries, labels = faces_of(np.minimum(counts, 2), 2)
    coding = dictionary.code(queries)
    assert coding.closest.tolist() == labels.tolist()
    assert coding.drop.max(axis=1).min() > 0.9
    assert sum(array.nbytes for array in dictionary.to_arrays().values()) < 3000 * len(counts)
    assert not dictionary.atoms.vectors[0, 1:].any()


@every_kernel
def test_one_photo_each_is_one_atom_each(kernel):
    features, labels = faces_of([1] * 4, 1)
    coding = learn(features, labels, kernel).code(features)
    assert coding.theta.shape == (4, 4, 1) and coding.closest.tolist() == [0, 1, 2, 3]


@every_kernel
@pytest.mark.parametrize("labels", [[0] * 6, [0, 0, 1, 1, 2, 2]])
def test_duplicates_black_pictures_and_a_single_person_give_the_same_numbers_each_time(kernel, labels):
    features = faces_of([6], 1)[0]
    features[1] = features[0]
    features[2:4] = 0
    first, second = (learn(features, np.array(labels), kernel).code(features).drop for _ in range(2))
    assert np.isfinite(first).all() and first[0].argmax() == 0
    np.testing.assert_array_equal(first, second)
