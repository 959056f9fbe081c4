"""The two papers as scikit-learn classifiers. They only check the input, and map labels; the solvers do the rest."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array, check_consistent_length, check_scalar, check_X_y, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.dictionary import CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.idgl.algorithm import IdglSettings, classify, idgl
from doorsight.trainer.idgl.variation import compress, learn_variation
from doorsight.trainer.kcsdl.atoms import KcsdlSettings, learn_atoms, with_prototypes
from doorsight.trainer.types import KernelName, as_kernel

# Coding over all classes at once takes the cube of their number, so with more than this many, a row gets a shortlist.
MOST_CODED = 100
SHORTLIST = 12


class _DictionaryClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Both papers code a row over [each class's atoms | V], and name the class that leaves the smallest residual."""

    lam: float
    variation: ArrayLike | None
    shortlist: int | None

    def _encode(self, y: NDArray[Any]) -> Ints:
        # Doubling the labels avoids a warning about having one row of each class, which is what IDGL is for.
        check_classification_targets(y.repeat(2))
        self.classes_, labels = np.unique(y, return_inverse=True)
        return labels

    def _coding(self, kernel: Kernel) -> CodingSettings:
        self._check_positive(Real, "lam")
        if self.shortlist is None:
            shortlist = MOST_CODED if len(self.classes_) <= MOST_CODED else SHORTLIST
        else:
            shortlist = check_scalar(self.shortlist, "shortlist", Integral, min_val=1)
        return CodingSettings(kernel, float(self.lam), shortlist=int(shortlist))

    def _check_positive(self, kind: type, *parameters: str) -> None:
        for name in parameters:
            check_scalar(getattr(self, name), name, kind, min_val=0, include_boundaries="neither")

    def _rows_like_x(self, rows: ArrayLike, name: str) -> Floats:
        checked: Floats = check_array(rows, dtype=np.float32, ensure_min_samples=0, input_name=name)
        if checked.shape[1] != self.n_features_in_:
            raise ValueError(f"{name} has {checked.shape[1]} features, but X has {self.n_features_in_}.")
        if hasattr(rows, "columns"):  # A data frame must have the columns of X, in their order.
            validate_data(self, rows, reset=False, skip_check_array=True)
        return checked

    def _given_variation(self) -> Floats:
        if self.variation is None:
            return np.empty((0, self.n_features_in_), np.float32)
        return self._rows_like_x(self.variation, "variation")

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        queries: Floats = validate_data(self, X, dtype=np.float32, reset=False)
        return queries


class IDGL(_DictionaryClassifier):
    """Recovers each class's prototype from a poor labeled row and from unlabeled ones (Pang and others, 2021).

    Rows are scaled to length 1. Every row is taken to be of one of the classes.

    Parameters
    ----------
    lam : The weight of the code's l1 norm, the paper's lambda3. The paper has 0.001; embeddings do well at 0.3.
    lam1 : How firmly a labeled row keeps its label.
    lam2 : The weight of V's l2,1 norm. By default it leaves each generic class a low-rank part of rank one.
    alpha, beta : The weights of the nuclear norm and of the errors, in each neighborhood's low-rank problem.
    n_neighbors : The most rows in a neighborhood.
    max_iter : The most rounds of label feedback. With 0, a prototype is the mean of its labeled rows (Dict-IDGL).
    n_variations : The most rows of a V that is learned from generic data. None keeps them all.
    variation : A ready V, (v, n_features), in place of generic data.
    shortlist : How many classes a row is coded over. By default that is all of up to 100, and else 12.

    Attributes
    ----------
    prototypes_ : P, (n_classes, n_features), in the order of `classes_`. Its rows have length 1.
    variation_ : V, (v, n_features).
    transduction_ : (n_samples,) the label of each row of X.
    weights_ : (n_samples,) how much each row of X counts in its class's prototype.
    n_iter_ : The rounds of feedback that were run.
    """

    def __init__(
        self,
        *,
        lam: float = 0.03,
        lam1: float = IdglSettings.lam1,
        lam2: float | None = None,
        alpha: float = IdglSettings.alpha,
        beta: float = IdglSettings.beta,
        n_neighbors: int = IdglSettings.neighborhood,
        max_iter: int = IdglSettings.rounds,
        n_variations: int | None = 64,
        variation: ArrayLike | None = None,
        shortlist: int | None = None,
    ) -> None:
        self.lam = lam
        self.lam1 = lam1
        self.lam2 = lam2
        self.alpha = alpha
        self.beta = beta
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.n_variations = n_variations
        self.variation = variation
        self.shortlist = shortlist

    def fit(
        self, X: ArrayLike, y: ArrayLike, X_generic: ArrayLike | None = None, y_generic: ArrayLike | None = None
    ) -> "IDGL":
        """The label -1 marks an unlabeled row, unless the only other label is +1.

        V is learned from the generic rows, which are several each of classes that are not in `y`.
        """
        rows, targets = validate_data(self, X, y, dtype=np.float32)
        unlabeled = _is_minus_one(targets)
        if unlabeled.all():
            raise ValueError("Every label is -1, which marks an unlabeled row; label a row of each class.")
        if set(targets.tolist()) == {-1, 1}:  # This is the usual way to write two classes.
            unlabeled[:] = False
        labels = self._encode(targets[~unlabeled])
        settings = self._settings()
        coding = self._coding(Kernel())
        self.variation_ = self._variation(X_generic, y_generic)

        feedback = idgl(rows[~unlabeled], labels, rows[unlabeled], self.variation_, coding, settings)
        places = np.argsort(np.argsort(unlabeled, kind="stable"))  # The solver has the labeled rows first.
        self.dictionary_ = feedback.dictionary
        self.prototypes_ = feedback.dictionary.prototypes
        self.transduction_ = self.classes_[feedback.recovery.labels[places]]
        self.weights_ = feedback.recovery.weights[places]
        self.n_iter_ = feedback.rounds
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        queries = self._queries(X)
        predicted: NDArray[Any] = self.classes_[classify(self.dictionary_, queries)]
        return predicted

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the labeled rows, so that cross-validation does not count the others as mistakes."""
        predicted = self.predict(X)
        targets = column_or_1d(y)
        check_consistent_length(predicted, targets, sample_weight)
        counted = ~_is_minus_one(targets) | _is_minus_one(self.classes_).any()
        weights = None if sample_weight is None else np.asarray(sample_weight)[counted]
        return float(accuracy_score(targets[counted].tolist(), predicted[counted].tolist(), sample_weight=weights))

    def _settings(self) -> IdglSettings:
        self._check_positive(Real, "lam1", "alpha", "beta")
        self._check_positive(Integral, "n_neighbors")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=0)
        return IdglSettings(
            rounds=self.max_iter, lam1=self.lam1, alpha=self.alpha, beta=self.beta, neighborhood=self.n_neighbors
        )

    def _variation(self, X_generic: ArrayLike | None, y_generic: ArrayLike | None) -> Floats:
        if X_generic is None and y_generic is None:
            return self._given_variation()
        if X_generic is None or y_generic is None or self.variation is not None:
            raise ValueError("To learn V, give both X_generic and y_generic, and leave `variation` as None.")
        if self.lam2 is not None:
            self._check_positive(Real, "lam2")
        rows, targets = check_X_y(self._rows_like_x(X_generic, "X_generic"), y_generic)
        classes, labels = np.unique(targets, return_inverse=True)
        if len(classes) == len(rows):
            raise ValueError("X_generic has only one row of each class, so it shows no variation; give several.")
        variation = learn_variation(rows, labels, self.lam2)
        if self.n_variations is None:
            return variation
        self._check_positive(Integral, "n_variations")
        return compress(variation, self.n_variations)


class KCSDLLDA(_DictionaryClassifier):
    """Learns a few discriminant atoms for each class, in a kernel's space (Liu and others, 2016).

    Rows are scaled to length 1. A class of many rows is first merged by k-means: to 48 rows, or under the polynomial
    and RBF kernels to `n_atoms`.

    Parameters
    ----------
    kernel : "linear", "hellinger", "polynomial", "rbf", or a `doorsight.Kernel`. The linear one can't tell x from -x.
    lam : The weight of the code's l1 norm, which is twice the paper's alpha.
    beta : The weight of the discriminant term. With 0 this is CSDL.
    n_atoms : The most atoms of a class. One of N rows gets up to 2 N.
    max_iter : The most passes over the codes and the atoms.
    variation : V, (v, n_features), such as IDGL's `variation_`.
    shortlist : How many classes a row is coded over. By default that is all of up to 100, and else 12.
    random_state : The seed of the first atoms.

    Attributes
    ----------
    atoms_ : (n_classes, atoms, n_features), in the order of `classes_`, and padded with zeros. Under the polynomial
        and RBF kernels an atom is no vector, and these are the rows that the atoms combine.
    atom_weights_ : (n_classes, atoms, rows) those combinations, or None under the other kernels.
    variation_ : V, (v, n_features).
    n_iter_ : The passes that were run.
    """

    def __init__(
        self,
        *,
        kernel: Kernel | KernelName = "rbf",
        lam: float = 0.03,
        beta: float = KcsdlSettings.beta,
        n_atoms: int = 10,
        max_iter: int = 100,
        variation: ArrayLike | None = None,
        shortlist: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.lam = lam
        self.beta = beta
        self.n_atoms = n_atoms
        self.max_iter = max_iter
        self.variation = variation
        self.shortlist = shortlist
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, prototypes: ArrayLike | None = None) -> "KCSDLLDA":
        """`prototypes`, such as IDGL's, become each class's first atom. A shortlist goes by those, or by the means."""
        rows, targets = validate_data(self, X, y, dtype=np.float32)
        labels = self._encode(targets)
        settings = self._settings()
        coding = self._coding(as_kernel(self.kernel))
        self.variation_ = self._given_variation()
        first_atoms = self._first_atoms(prototypes, rows, labels, coding)

        atoms, self.n_iter_ = learn_atoms(rows, labels, coding.kernel, coding.lam / 2, settings)
        if first_atoms is not None:
            atoms = with_prototypes(atoms, labels, first_atoms, coding.kernel)
        self.dictionary_ = Dictionary.build(atoms, self.variation_, coding)
        self.atoms_ = atoms.vectors
        self.atom_weights_ = atoms.weights
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        queries = self._queries(X)
        predicted: NDArray[Any] = self.classes_[self.dictionary_.code(queries).closest]
        return predicted

    def _settings(self) -> KcsdlSettings:
        self._check_positive(Integral, "n_atoms", "max_iter")
        check_scalar(self.beta, "beta", Real, min_val=0)
        return KcsdlSettings(float(self.beta), self.n_atoms, self.max_iter, self.random_state)

    def _first_atoms(
        self, prototypes: ArrayLike | None, rows: Floats, labels: Ints, coding: CodingSettings
    ) -> Floats | None:
        if prototypes is None:
            is_shortlisted = len(self.classes_) > coding.shortlist
            return sums_by(labels, unit_rows(rows)) if is_shortlisted else None
        given = self._rows_like_x(prototypes, "prototypes")
        if len(given) != len(self.classes_):
            raise ValueError(f"There are {len(given)} prototypes for {len(self.classes_)} classes; give one for each.")
        return given


def _is_minus_one(targets: NDArray[Any]) -> Flags:
    """In a list of strings, numpy has turned -1 into "-1"."""
    marked: Flags = (targets == -1) | (targets == "-1")
    return marked
