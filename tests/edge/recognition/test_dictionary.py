import msgspec
import numpy as np
import pytest
from sklearn.linear_model import Lasso

from doorsight.edge.arrays import unit_rows
from doorsight.edge.errors import DoorsightError
from doorsight.edge.recognition import dictionary as module
from doorsight.edge.recognition.dictionary import CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel

KERNELS = [Kernel(name) for name in ("linear", "hellinger", "polynomial", "rbf")]
every_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)


def gallery(people=12, dimensions=48):
    """Three photos of each person, eight variations, and a varied query of each person. No face is negative."""
    rng = np.random.default_rng(0)
    centers = rng.random((people, 1, dimensions)) ** 4
    photos = unit_rows(centers + 0.1 * rng.random((people, 3, dimensions)))
    variation = unit_rows(rng.normal(size=(8, dimensions)))
    queries = unit_rows(np.abs(unit_rows(centers[:, 0]) + 0.4 * variation[np.arange(people) % 8]))
    return photos, variation, queries


def converged_lasso(atoms, queries, lam):
    solver = Lasso(lam / (2 * atoms.shape[1]), fit_intercept=False, tol=1e-10, max_iter=200_000)
    return solver.fit(atoms.T, queries.T).coef_


def whole_code(coding):
    return np.hstack([coding.theta.reshape(len(coding.phi), -1), coding.phi])


@pytest.mark.parametrize("lam", [0.01, 0.3])
def test_code_and_residuals_are_those_of_an_independent_lasso(lam):
    photos, variation, queries = gallery()
    expected = converged_lasso(np.vstack([*photos, variation]), queries, lam)
    theta, phi = expected[:, :-8].reshape(12, 12, 3), expected[:, -8:]
    rest = queries - phi @ variation
    residuals = ((rest[:, None] - np.einsum("nka,kad->nkd", theta, photos)) ** 2).sum(axis=2)
    assert np.abs(theta).max() > 0.3 and np.abs(phi).max() > 0.05

    coding = Dictionary.build(photos, variation, CodingSettings(lam=lam, iterations=3000, shortlist=12)).code(queries)
    np.testing.assert_allclose(whole_code(coding), expected, atol=2e-3)
    np.testing.assert_allclose(coding.rest[:, None] - coding.drop, residuals, atol=2e-3)
    np.testing.assert_allclose(coding.products, np.einsum("nd,kad->nka", rest, photos), atol=2e-3)

    quick = Dictionary.build(photos, variation, CodingSettings(lam=lam, shortlist=12)).code(queries)
    assert quick.closest.tolist() == residuals.argmin(axis=1).tolist()
    np.testing.assert_allclose(quick.drop, coding.drop, atol=0.1)


def test_the_polynomial_kernel_is_a_lasso_in_its_feature_space():
    photos, variation, queries = gallery(people=4, dimensions=10)

    def phi(rows):
        squares = (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)
        return np.hstack([np.full((len(rows), 1), 4), 8**0.5 * rows, squares]) / 5

    atoms = np.vstack([phi(np.vstack(photos)), (phi(variation) - phi(-variation)) / 2])
    settings = CodingSettings(Kernel("polynomial"), lam=0.01, iterations=10_000)
    coding = Dictionary.build(photos, variation, settings).code(queries)
    np.testing.assert_allclose(whole_code(coding), converged_lasso(atoms, phi(queries), 0.01), atol=5e-3)


@every_kernel
def test_a_shortlist_is_coded_as_a_gallery_of_those_people(kernel):
    photos, variation, queries = gallery(people=40)
    photos[::2, 1:] = 0
    settings = CodingSettings(kernel, lam=0.05, shortlist=5)
    dictionary = Dictionary.build(photos, variation, settings)
    coding = dictionary.code(queries)
    assert coding.closest.tolist() == list(range(40))
    for row in (0, 7):
        alone = Dictionary.build(photos[coding.people[row]], variation, settings).code(queries[[row]])
        np.testing.assert_allclose(coding.drop[row], alone.drop[0], atol=1e-3)


def test_the_shortlist_sees_past_a_variation_that_a_face_shares_with_others():
    rng = np.random.default_rng(0)
    people, (scarf,) = np.split(unit_rows(rng.normal(size=(31, 128))), [30])
    photos = np.vstack([people[:1], people[1:] + 2 * scarf])
    dictionary = Dictionary.build(photos, 4 * scarf[None], CodingSettings(shortlist=3))
    assert dictionary.code(people[:1] + 2 * scarf).closest == [0]


def test_batches_change_nothing(monkeypatch):
    photos, variation, queries = gallery()
    dictionary = Dictionary.build(photos, variation, CodingSettings())
    whole = np.sort(dictionary.code(queries).drop)
    monkeypatch.setattr(module, "BATCH_VALUES", 8000)
    np.testing.assert_allclose(np.sort(dictionary.code(queries).drop), whole, atol=1e-5)


@every_kernel
@pytest.mark.parametrize("shortlist", [3, 12])
def test_arrays_and_settings_restore_the_dictionary(kernel, shortlist):
    photos, variation, queries = gallery()
    dictionary = Dictionary.build(photos, variation, CodingSettings(kernel, shortlist=shortlist))
    settings = msgspec.json.decode(msgspec.json.encode(dictionary.settings), type=CodingSettings)
    restored = Dictionary.from_arrays(dictionary.to_arrays(), settings)
    np.testing.assert_array_equal(restored.code(queries).drop, dictionary.code(queries).drop)
    assert restored.code(queries[:0]).drop.shape == (0, shortlist)


@every_kernel
@pytest.mark.parametrize("people", [1, 12])
def test_duplicates_and_black_pictures_give_numbers(kernel, people):
    photos, variation, queries = gallery(people)
    photos[:, 1], photos[0], queries[0] = photos[:, 0], 0, 0
    coding = Dictionary.build(photos, variation[:0], CodingSettings(kernel)).code(queries)
    assert all(np.isfinite(part).all() for part in coding)


def test_hellinger_refuses_negative_features():
    with pytest.raises(DoorsightError, match="negative"):
        Kernel("hellinger").lift(np.array([[0.5, -0.5]]))


def test_kernels_follow_their_formulas():
    x, y = unit_rows(np.random.default_rng(0).random((2, 1, 20)))
    expected = [
        (x * y).sum(),
        np.sqrt(x * y).sum() / np.sqrt(x.sum() * y.sum()),
        (4 + (x * y).sum()) ** 2 / 25,
        np.exp(-0.5 * ((x - y) ** 2).sum()),
    ]
    assert [kernel(kernel.lift(x) @ kernel.lift(y).T).item() for kernel in KERNELS] == pytest.approx(expected, 1e-5)
