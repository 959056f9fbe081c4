"""What V and KCSDL-LDA add on real faces, at the same stranger rate."""

from dataclasses import replace

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.color import outcomes, percent, sizes
from benchmarks.door.rig import Rig
from benchmarks.door.sets import FaceSet, real_sets
from doorsight.edge.arrays import Floats
from doorsight.trainer.calibration.prior import LONGEST_VARIATION, Prior
from doorsight.trainer.data.enhance import FIRST_MASKED, PLAIN
from doorsight.trainer.fit import fit
from doorsight.trainer.idgl.variation import compress, directions, learn_variation
from doorsight.trainer.types import Enrolled, LearningSettings

BAR = 4.2  # standard deviations of the set's own strangers: about 0.1% of them, with 30 people enrolled
TRIED_ATOMS = 16


def parts(rig: Rig) -> None:
    sets, shipped = real_sets(rig), rig.prior
    names = ["MFR2, masked visits", "CFP frontal", "NUAA, across sittings"]
    photos = [photo for person in sorted((rig.lfw / "generic").iterdir()) for photo in sorted(person.iterdir())]
    photos = [photo for photo in photos if len(list(photo.parent.iterdir())) > 1]
    generic = _variation(shipped, rig.features(photos), [photo.parent.name for photo in photos])
    columns = []
    for faces in (sets[name] for name in names):
        described = shipped.centered(faces.descriptions)
        painted = directions(np.concatenate(described[:, FIRST_MASKED:] - described[:, PLAIN, None]))
        # The site's V may not know the very visits that are tested: each half of the people gets the other half's.
        halves = np.unique(faces.callers, return_inverse=True)[1] % 2 == np.array([[0], [1]])
        own = [_variation(shipped, faces.features[~half], faces.callers[~half].tolist()) for half in halves]
        columns.append(
            [
                _misses(faces, replace(shipped, variation=shipped.variation[:0]), FIRST_MASKED),
                _misses(faces, replace(shipped, variation=shipped.variation[:0])),
                _misses(faces, shipped, FIRST_MASKED),
                _misses(faces, shipped),
                _misses(faces, _with(shipped, generic)),
                _misses(faces, _with(shipped, painted)),
                np.where(halves[0], *(_misses(faces, _with(shipped, variation)) for variation in own)),
            ]
        )
    labels = ["Prototypes", "With KCSDL-LDA's masked atom", "With V: mean face and mask", "With both: doorsight"]
    labels += [f"doorsight + V from {source}" for source in ("generic people", "the painted masks", "the site's faces")]
    rows = [
        [
            label,
            *(100 * column[row].sum() / sets[name].visits.sum() for name, column in zip(names, columns, strict=True)),
        ]
        for row, label in enumerate(labels)
    ]
    print_table(f"Misses, %, at {BAR} standard deviations above the set's strangers", ["", *names], rows)
    _masked_atom(rig, sets[names[0]])


def _masked_atom(rig: Rig, faces: FaceSet) -> None:
    rows = []
    for label, kept in (("Without", FIRST_MASKED), ("With", None)):
        some = replace(faces, descriptions=faces.descriptions[:, :kept])
        for size, count in sizes(faces):
            strangers, visits, named, missed = outcomes(rig, some, size, count)
            rows.append(
                [label, size, percent(named, strangers, some.callers, 2), percent(missed, visits, some.callers, 1)]
            )
    print_table("MFR2 at --fpir 0.001", ["Masked atom", "People", "Strangers named, %", "Visits missed, %"], rows)


def _variation(prior: Prior, features: Floats, names: list[str]) -> Floats:
    seen = features.any(axis=1)
    return learn_variation(prior.centered(features[seen]), np.unique(np.array(names)[seen], return_inverse=True)[1])


def _with(prior: Prior, variation: Floats) -> Prior:
    atoms = compress(variation, TRIED_ATOMS)
    atoms = atoms * LONGEST_VARIATION / np.linalg.norm(atoms, axis=1).max()
    return replace(prior, variation=np.vstack([prior.variation, atoms]).astype(np.float32))


def _misses(faces: FaceSet, prior: Prior, rows: int | None = None) -> Floats:
    """(faces,) with how many photos of its person each face fails. Every photo is enrolled, with its first `rows`."""
    photos = np.arange(len(faces.owners))
    fitted = fit(
        Enrolled(list(map(str, photos)), photos, faces.descriptions[:, :rows]), None, prior, LearningSettings()
    )
    scorer, atoms = fitted.calibration.scorer, fitted.classifier.dictionary.atoms.vectors
    plain, masked = (scorer.likeness(faces.features, atoms[:, place]) for place in (0, -1))
    scale = scorer.scale(atoms[:, 0], atoms[:, -1])
    table = scale.scores(faces.features, scorer.faces(faces.features), plain, None, masked)
    strangers = table[faces.visits.any(axis=1, keepdims=True) & (faces.callers[:, None] != faces.owners)]
    missed: Floats = (faces.visits & (table < strangers.mean() + BAR * strangers.std())).sum(axis=1)
    return missed
