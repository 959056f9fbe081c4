"""IDGL's protocols: one enrollment photo of each person, and a generic set of other people."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tqdm import tqdm

from benchmarks.common import print_table
from benchmarks.papers import baselines
from benchmarks.papers.baselines import centered_variation
from benchmarks.papers.faces import Crops, Faces
from benchmarks.papers.scoring import percent, spread
from doorsight import IDGL, KCSDLLDA
from doorsight.edge.arrays import Flags, Floats, Ints
from doorsight.edge.recognition.dictionary import CodingSettings
from doorsight.trainer.idgl.variation import compress
from doorsight.trainer.kcsdl.atoms import KcsdlSettings

RATIOS = (10, 30, 50, 70, 90)
REPEATS = 5
PAPERS_LAMBDA2 = 0.05
PAPERS_LAMBDA3 = 0.001
# The atoms of the compact V.
RAW_ATOMS = 640
NORMALIZED_ATOMS = 256
SFACE_ATOMS = 64


@dataclass(frozen=True)
class Study:
    """One set in one kind of feature, with the variation dictionaries of its generic people."""

    name: str
    faces: Faces
    lam2: float | None
    lam3: float
    atoms: int

    @classmethod
    def of(cls, crops: Crops, *, normalize: bool) -> "Study":
        faces = crops.pixels(normalize=normalize)
        if normalize:
            return cls(f"{crops.name}, normalized", faces, None, PAPERS_LAMBDA3, NORMALIZED_ATOMS)
        # With fewer than 1 / lambda2 faces a person, the optimum of Eq. 17 is L = 0, and V is the faces themselves.
        lam2 = PAPERS_LAMBDA2 if np.bincount(crops.labels).min() * PAPERS_LAMBDA2 > 1 else None
        return cls(f"{crops.name}, raw pixels", faces, lam2, PAPERS_LAMBDA3, RAW_ATOMS)

    @property
    def generic(self) -> tuple[Floats, Ints]:
        return self.faces.features[self.faces.generic], self.faces.labels[self.faces.generic]

    @cached_property
    def whole(self) -> Floats:
        features, labels = self.generic
        model = IDGL(lam2=self.lam2, n_variations=None, max_iter=0)
        return model.fit(features, labels, X_generic=features, y_generic=labels).variation_

    @cached_property
    def learned(self) -> Floats:
        return compress(self.whole, self.atoms)

    @cached_property
    def centered(self) -> Floats:
        return compress(centered_variation(*self.generic), self.atoms)

    def right(self, model: IDGL | KCSDLLDA, queries: Ints) -> Flags:
        right: Flags = model.predict(self.faces.features[queries]) == self.faces.labels[queries]
        return right

    def without_feedback(self, prototypes: Floats, variation: Floats) -> IDGL:
        return IDGL(lam=self.lam3, variation=variation, max_iter=0).fit(prototypes, np.arange(len(prototypes)))

    def with_feedback(self, gallery: Ints, variation: Floats, unlabeled: Ints) -> IDGL:
        features = self.faces.features[np.concatenate([gallery, unlabeled])]
        labels = np.concatenate([self.faces.labels[gallery], np.full(len(unlabeled), -1)])
        return IDGL(lam=self.lam3, variation=variation).fit(features, labels)

    def right_by_photos(self, gallery: Ints, variation: Floats, queries: Ints) -> Flags:
        """With the enrollment photos as the prototypes."""
        return self.right(self.without_feedback(self.faces.features[gallery], variation), queries)

    def queries(self, gallery: Ints) -> Ints:
        return np.setdiff1d(np.flatnonzero(~self.faces.generic), gallery)


def clean_table(crops: Crops) -> None:
    """Table II: standard enrollment photos, and no prototype learning."""
    subsets = np.unique(crops.subsets[crops.subsets > 1])
    for normalize in (False, True):
        study = Study.of(crops, normalize=normalize)
        gallery = np.flatnonzero((crops.subsets == 0) & ~study.faces.generic)
        queries = study.queries(gallery)
        rows: list[list[str | float]] = []
        for method, variation in {
            "SRC": study.whole[:0],
            "SSRC": centered_variation(*study.generic),
            f"Dict-IDGL, whole V ({len(study.whole)})": study.whole,
            f"Dict-IDGL, compact V ({len(study.learned)})": study.learned,
        }.items():
            right = study.right_by_photos(gallery, variation, queries)
            rates = [percent(right[crops.subsets[queries] == subset]) for subset in subsets]
            rows.append([method, *rates, float(np.mean(rates))])
        print_table(f"{study.name}: clean enrollment", ["Method", *(f"Subset {s}" for s in subsets), "Mean"], rows)


def contaminated_tables(crops: Crops) -> None:
    """Tables III and IV, and the ablation of Fig. 10."""
    for normalize in (False, True):
        study = Study.of(crops, normalize=normalize)
        esrc = compress(baselines.esrc_variation(*study.generic, crops.subsets[study.faces.generic] == 0), study.atoms)
        results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for gallery, queries in tqdm(list(_splits(crops, study)), desc=study.name, leave=False, disable=None):
            seen, new = np.array_split(queries, 2)
            fixed = {"SRC": esrc[:0], "ESRC": esrc, "SSRC": study.centered, "Dict-IDGL": study.learned}
            for method, variation in fixed.items():
                right = study.right_by_photos(gallery, variation, queries)
                results["transductive"][method].append(percent(right))
                results["inductive"][method].append(percent(right[len(seen) :]))
            for setting, unlabeled, tested in (("transductive", queries, queries), ("inductive", seen, new)):
                for method, model in _feedback_methods(study, gallery, unlabeled):
                    results[setting][method].append(percent(study.right(model, tested)))
        for setting, methods in results.items():
            print_table(
                f"{study.name}: contaminated enrollment, {setting}",
                ["Method", *(f"{ratio}%" for ratio in RATIOS), "Mean"],
                (
                    [method, *map(spread, np.reshape(rates, (-1, REPEATS)).tolist()), float(np.mean(rates))]
                    for method, rates in methods.items()
                ),
            )


def compact_table(crops: Crops) -> None:
    """What compressing V costs, on one split of each contamination ratio."""
    rows: list[list[str | float]] = []
    for normalize in (False, True):
        study = Study.of(crops, normalize=normalize)
        for variation in (study.whole, study.learned):
            rates = []
            for gallery, queries in list(_splits(crops, study))[::REPEATS]:
                seen, new = np.array_split(queries, 2)
                learned = study.with_feedback(gallery, variation, seen)
                by_photos = study.right_by_photos(gallery, variation, new)
                rates.append([percent(by_photos), percent(study.right(learned, new))])
            rows.append([study.name, str(len(variation)), *np.mean(rates, axis=0)])
    print_table("Whole and compact V, inductive", ["Features", "Atoms of V", "Dict-IDGL", "IDGL"], rows)


def lfw_table(faces: Faces) -> None:
    """Table VII: the first 50 people, each enrolled from a random photo; all their other photos are queries."""
    study = Study("LFW", faces, None, CodingSettings().lam, SFACE_ATOMS)
    results = defaultdict(list)
    for seed in range(REPEATS):
        random = np.random.default_rng(seed)
        gallery = np.array([random.choice(np.flatnonzero(faces.labels == k)) for k in range(faces.evaluated)])
        queries = study.queries(gallery)
        nearest = baselines.nearest_neighbor(faces.features[gallery], faces.labels[gallery], faces.features[queries])
        results["NN"].append(percent(nearest == faces.labels[queries]))
        results["Dict-IDGL, whole V"].append(percent(study.right_by_photos(gallery, study.whole, queries)))
        results["Dict-IDGL"].append(percent(study.right_by_photos(gallery, study.learned, queries)))
        for method, model in _feedback_methods(study, gallery, queries):
            results[method].append(percent(study.right(model, queries)))
    rows = ([method, f"{np.mean(rates):.2f} ± {np.std(rates):.2f}"] for method, rates in results.items())
    print_table("LFW, with SFace", ["Method", "Accuracy"], rows)


def _splits(crops: Crops, study: Study) -> Iterator[tuple[Ints, Ints]]:
    """Enrollment photos and shuffled queries, for each repeat of each ratio."""
    for ratio in RATIOS:
        for repeat in range(REPEATS):
            random = np.random.default_rng([ratio, repeat])
            spoiled = random.permutation(crops.evaluated) < round(crops.evaluated * ratio / 100)
            choices = (crops.subsets > 1 if bad else crops.subsets == 0 for bad in spoiled)
            gallery = np.array(
                [random.choice(np.flatnonzero(ok & (crops.labels == k))) for k, ok in enumerate(choices)]
            )
            yield gallery, random.permutation(study.queries(gallery))


def _feedback_methods(study: Study, gallery: Ints, unlabeled: Ints) -> Iterator[tuple[str, IDGL | KCSDLLDA]]:
    photos = study.faces.features[gallery]
    queries = study.faces.features[unlabeled]
    averages = baselines.averaging_feedback(photos, queries, study.learned, study.lam3)
    yield "Averaging feedback", study.without_feedback(averages, study.learned)
    yield "Proto-IDGL", study.with_feedback(gallery, study.centered, unlabeled)
    idgl = study.with_feedback(gallery, study.learned, unlabeled)
    yield "IDGL", idgl
    as_in_train = KcsdlSettings()
    kcsdl = KCSDLLDA(
        kernel="linear",
        lam=study.lam3,
        n_atoms=as_in_train.atoms,
        max_iter=as_in_train.iterations,
        variation=study.learned,
    )
    yield "IDGL and KCSDL-LDA", kcsdl.fit(np.concatenate([photos, queries]), idgl.transduction_, idgl.prototypes_)
