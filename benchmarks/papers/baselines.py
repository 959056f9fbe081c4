"""The methods that the papers compare with. ESRC, SSRC and CSDL are settings of the estimators."""

import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.dictionary import CodingSettings, Dictionary
from doorsight.edge.recognition.kernels import Kernel
from doorsight.edge.recognition.lasso import ridge_inverse
from doorsight.trainer.groupby import same_sized
from doorsight.trainer.idgl.algorithm import weighted_means
from doorsight.trainer.idgl.variation import directions


def nearest_neighbor(train: Floats, labels: Ints, queries: Floats) -> Ints:
    nearest: Ints = labels[(queries @ train.T).argmax(axis=1)]
    return nearest


def svm(train: Floats, labels: Ints, queries: Floats, kernel: Kernel) -> Ints:
    """One against all, with a hard margin."""
    gram, products = _kernel_values(train, queries, kernel)
    found: Ints = OneVsRestClassifier(SVC(C=1e4, kernel="precomputed")).fit(gram, labels).predict(products)
    return found


def crc(train: Floats, labels: Ints, queries: Floats, kernel: Kernel, ridge: float) -> Ints:
    """A ridge code, and the class with the smallest residual (KCSDL-LDA, Eq. 2-3)."""
    gram, products = _kernel_values(train, queries, kernel)
    code = products @ ridge_inverse(gram, ridge)
    drops = code * (2 * products - code @ (gram * (labels[:, None] == labels)))
    found: Ints = (drops @ np.eye(labels.max() + 1)[labels]).argmax(axis=1)
    return found


def src(photos: Floats, queries: Floats, kernel: Kernel, lam: float) -> Ints:
    """A sparse code over the photos themselves, (people, each, d), and the class with the smallest residual."""
    coding = CodingSettings(kernel, lam, shortlist=len(photos))
    return Dictionary.build(photos, queries[:0], coding).code(queries).closest


def esrc_variation(features: Floats, labels: Ints, standard: Flags) -> Floats:
    """Each generic face less its person's standard photo."""
    references = features[standard][np.searchsorted(labels[standard], labels[~standard])]
    return unit_rows(features[~standard] - references)


def centered_variation(features: Floats, labels: Ints) -> Floats:
    """SSRC's dictionary: each face less its person's mean (IDGL, Eq. 2)."""
    groups = (features[rows] for _, rows in same_sized(labels))
    return directions(np.concatenate([np.concatenate(faces - faces.mean(axis=1, keepdims=True)) for faces in groups]))


def averaging_feedback(gallery: Floats, queries: Floats, variation: Floats, lam: float) -> Floats:
    """Prototypes without SSLRR: the mean of each person's surest queries, a fifth more in each of five rounds."""
    coding = CodingSettings(lam=lam, shortlist=len(gallery))
    dictionary = Dictionary.build(gallery, variation, coding)
    features = np.concatenate([gallery, queries])
    people = np.arange(len(gallery))
    for share in np.linspace(0.2, 1, 5):
        coded = dictionary.code(queries)
        second, best = np.sort(coded.drop, axis=1)[:, -2:].T
        margins = (best - second) / np.maximum(coded.rest, 1e-6)
        labels = coded.closest
        bars = np.zeros(len(gallery))
        for person in np.unique(labels):
            bars[person] = np.quantile(margins[labels == person], 1 - share)
        weights = np.concatenate([np.ones(len(gallery)), margins >= bars[labels]])
        prototypes = weighted_means(features, np.concatenate([people, labels]), weights)
        dictionary = Dictionary.build(prototypes, variation, coding)
    return dictionary.prototypes


def _kernel_values(train: Floats, queries: Floats, kernel: Kernel) -> tuple[Floats, Floats]:
    train, queries = (kernel.lift(rows).astype(np.float64) for rows in (train, queries))
    return kernel(train @ train.T), kernel(queries @ train.T)
