import pickle
import subprocess
import sys
from itertools import cycle

import cv2
import numpy as np
import pytest
import sklearn
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import doorsight
from doorsight import IDGL, KCSDLLDA
from doorsight.edge.vision.models import Networks
from doorsight.export.models import prepare_models
from doorsight.trainer.data.degrade import DEGRADATIONS
from doorsight.trainer.idgl import knn
from tests.support.footage import ORL_LANDMARKS
from tests.support.manual import blocks, read

both = pytest.mark.parametrize("kind", [IDGL, KCSDLLDA])


def clusters(classes, each, noise=0.5):
    """Rows in turn from each class, so that the first `classes` rows are one of each."""
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(classes), each)
    return rng.normal(size=(classes, 40))[labels] + noise * rng.normal(size=(len(labels), 40)), labels


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks(kind):
    check_estimator(kind())


def test_the_manuals_example_recovers_the_covered_eyes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [script] = blocks(read("reference/estimators.md"), "python")
    names = {}
    exec(script, names)
    assert np.mean(names["model"].transduction_ == np.arange(10).repeat(9)) > 0.85
    spoiled, recovered = np.split(cv2.imread("prototypes.png"), 2)
    assert spoiled[45:60].max() == 0
    assert recovered[45:60].mean() > 0.8 * recovered.mean()


def test_feedback_and_generic_faces_each_help_with_spoiled_photos():
    people = list(doorsight.orl_faces().values())
    embed = Networks(prepare_models("pixels", cropped=True, liveness=False, folder=None)).embedder.embed
    labels = np.repeat(np.arange(40), [len(crops) - 1 for crops in people])
    features = embed([crop for crops in people for crop in crops[1:]])
    rng = np.random.default_rng(0)
    flaws = cycle(DEGRADATIONS.values())
    photos = embed([next(flaws)(crops[0], ORL_LANDMARKS, rng) for crops in people[:20]])
    enrolled = labels < 20
    X = np.concatenate([photos, features[enrolled]])
    y = np.concatenate([np.arange(20), np.full(enrolled.sum(), -1)])
    generic = (features[~enrolled], labels[~enrolled])

    models = [IDGL(max_iter=0).fit(X, y), IDGL(max_iter=0).fit(X, y, *generic), IDGL().fit(X, y, *generic)]
    plain, with_variation, with_both = (model.score(features[enrolled], labels[enrolled]) for model in models)
    assert plain + 0.02 < with_variation < with_both - 0.05
    assert with_both > 0.85
    assert models[-1].variation_.shape == (64, X.shape[1])


@pytest.mark.parametrize("container", [list, lambda labels: np.array(labels, object)], ids=["list", "objects"])
def test_unlabeled_rows_may_lie_anywhere_among_named_ones(container):
    X, labels = clusters(3, 8)
    names = np.array(["Zoe", "Ada", "Bo"])[labels].tolist()
    y = container([name if 10 <= row < 13 else -1 for row, name in enumerate(names)])
    model = IDGL().fit(X, y)
    assert model.classes_.tolist() == ["Ada", "Bo", "Zoe"]
    assert model.transduction_.tolist() == names
    assert model.predict(model.prototypes_).tolist() == ["Ada", "Bo", "Zoe"]
    assert model.score(X, y) == 1


def test_minus_one_is_a_class_only_beside_plus_one():
    X, labels = clusters(2, 8)
    signs = 2 * labels - 1
    assert IDGL().fit(X, signs).score(X, np.full(16, -1)) == 0.5
    assert IDGL().fit(X, labels - 1).classes_.tolist() == [0]


@both
def test_two_centered_classes_are_told_apart_in_a_search_that_pickles(kind):
    X, labels = clusters(2, 15)
    y = np.array(["Ada", "Bo"])[labels]
    pipeline = Pipeline([("scale", StandardScaler()), ("faces", kind())])
    search = GridSearchCV(pipeline, {"faces__lam": np.logspace(-2, -1, 2)}, cv=3, error_score="raise").fit(X, y)
    assert search.best_score_ == 1
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == y.tolist()


def test_a_search_does_not_count_unlabeled_rows_as_mistakes():
    X, labels = clusters(3, 12)
    labels[9:] = -1
    assert GridSearchCV(IDGL(), {"n_neighbors": [3, 6]}, cv=3).fit(X, labels).best_score_ == 1


def test_generic_columns_in_another_order_are_refused():
    pandas = pytest.importorskip("pandas")
    X, labels = clusters(3, 2)
    frame = pandas.DataFrame(X).add_prefix("feature")
    assert len(IDGL().fit(frame, labels, frame, labels).variation_)
    with pytest.raises(ValueError, match="same order"):
        IDGL().fit(frame, labels, frame.iloc[:, ::-1], labels)


def test_generic_rows_pass_through_a_pipeline():
    X, labels = clusters(8, 6)
    generic = labels >= 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = IDGL(n_variations=4).set_fit_request(X_generic=True, y_generic=True)
        pipeline = make_pipeline(PCA(12), model, transform_input=["X_generic"])
        pipeline.fit(X[~generic], labels[~generic], X_generic=X[generic], y_generic=labels[generic])
    assert model.variation_.shape == (4, 12)


@both
@pytest.mark.filterwarnings("error")
def test_many_classes_are_shortlisted(kind):
    X, labels = clusters(150, 3)
    model = kind().fit(X[:150], labels[:150])
    assert model.dictionary_.code(X).people.shape == (450, 12)
    assert model.score(X[150:], labels[150:]) > 0.98


def test_feedback_helps_over_several_blocks_and_rounds(monkeypatch):
    monkeypatch.setattr(knn, "BLOCK", 50)
    X, labels = clusters(40, 10, noise=1.2)
    y = np.where(np.arange(len(labels)) < 40, labels, -1)
    model = IDGL().fit(X, y)
    assert model.n_iter_ > 2
    assert model.score(X, labels) > IDGL(max_iter=0).fit(X, y).score(X, labels) + 0.1


def test_atoms_are_vectors_or_weights_by_the_kernel():
    X, labels = clusters(3, 4)
    linear = KCSDLLDA(kernel="linear", n_atoms=2).fit(X, labels)
    assert (linear.atoms_.shape, linear.atom_weights_) == ((3, 2, 40), None)
    assert linear.predict(linear.atoms_[:, 0]).tolist() == [0, 1, 2]
    curved = KCSDLLDA(kernel=doorsight.Kernel("rbf", gamma=1)).fit(X, labels, prototypes=X[:3])
    assert (curved.atoms_.shape, curved.atom_weights_.shape) == ((3, 5, 40), (3, 9, 5))


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        (IDGL(), {"y": [-1] * 6}, "Every label is -1"),
        (IDGL(lam=0), {}, "lam == 0"),
        (IDGL(variation=np.ones((2, 7))), {}, "variation has 7 features, but X has 40"),
        (IDGL(), {"X_generic": np.ones((2, 40))}, "both X_generic and y_generic"),
        (IDGL(), {"X_generic": np.eye(2, 40), "y_generic": [7, 8]}, "one row of each class"),
        (KCSDLLDA(n_atoms=0), {}, "n_atoms == 0"),
        (KCSDLLDA(kernel="poly"), {}, "no kernel 'poly'"),
        (KCSDLLDA(kernel="hellinger"), {}, "no negative value"),
        (KCSDLLDA(), {"prototypes": np.ones((2, 40))}, "2 prototypes for 3 classes"),
    ],
)
def test_a_mistake_is_named(model, arguments, words):
    X, y = clusters(3, 2)
    with pytest.raises((ValueError, doorsight.DoorsightError), match=words):
        model.fit(**{"X": X, "y": y} | arguments)


def test_a_board_without_scikit_learn_imports_doorsight_and_is_told_what_is_missing():
    script = "import sys; sys.modules['sklearn'] = None; import doorsight as d; d.Kernel; print('ok'); d.IDGL"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "ok\n"
    assert "[trainer]" in result.stderr.splitlines()[-1]
