"""What each constant of training is for: a trial with the constant as it is, and with its effect taken away.

No footage at hand needs `PASSING_SECONDS`; `tests/site/faces/test_subject.py` has a video that does.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from math import inf
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import changed_constants, print_table
from benchmarks.door.members import ALIKE, muct
from benchmarks.door.misses import Door
from benchmarks.door.rig import FLAWS, Rig, admitted
from benchmarks.door.sets import FaceSet, real_sets
from doorsight.edge.arrays import Floats
from doorsight.edge.bundle.format import load_bundle
from doorsight.trainer.calibration.prior import prior_for
from doorsight.trainer.calibration.threshold import Calibration
from doorsight.trainer.data.subject import choose, mutual, one_face_from, people_shown
from doorsight.trainer.fit import fit
from doorsight.trainer.types import Enrolled, LearningSettings, Sighted, as_kernel

SEED = 0  # the one for tuning
LAX = 0.01  # a rate that a small set can measure


def constants(rig: Rig) -> None:
    def rows() -> Iterator[list[object]]:
        for constant, value, title in CHANGES:
            with changed_constants({f"trainer.{constant}": value}):
                changed = TRIALS[title](rig)
            yield [constant.rpartition(".")[2], f"{value:g}", title, unchanged(title), changed]
        # No value of this one is neutral, so the check that it belongs to is left out.
        title = "MUCT, RBF kernel, 1%"
        with patch.object(Calibration, "_added_by_coding", return_value=np.zeros(1, np.float32)):
            changed = TRIALS[title](rig)
        yield ["CHECKED_RATE", "no check", title, unchanged(title), changed]

    unchanged = cache(lambda title: TRIALS[title](rig))
    header = ["Constant", "Tried at", "Trial", "As it is", "Changed"]
    print_table("Strangers named / visits missed, %, unless the trial says otherwise", header, rows())


def _galleries(rig: Rig, name: str, size: int, settings: LearningSettings, *, generic: int = 0) -> str:
    """The shipped prior is loaded afresh, as it keeps what it has computed from the constants."""
    faces = _face_set(rig, name)
    extractor = rig.reader("pixels" if "pixels" in name else "sface", cropped=False).networks.extractor
    prior = prior_for(extractor, _generic_people(rig, extractor.name, generic) if generic else None)
    counts = np.zeros(4)
    for gallery in faces.galleries(size, 200 // size, SEED):
        classifier = fit(_enrolled(faces.descriptions[gallery]), None, prior, settings).classifier
        counts += np.sum(faces.outcome(gallery, classifier), axis=1)
    return _errors(counts)


def _own_strangers(rig: Rig) -> str:
    """The site gives 120 strangers to calibrate on, and the others are the test."""
    faces = _face_set(rig, "RMFD")
    rng = np.random.default_rng(SEED)
    counts = np.zeros(4)
    for gallery in faces.galleries(5, 100, SEED):
        strangers = np.flatnonzero(~np.isin(faces.callers, faces.owners[gallery]))
        given = rng.choice(strangers, 120, replace=False)
        enrolled = _enrolled(faces.descriptions[gallery])
        classifier = fit(enrolled, None, rig.prior, LearningSettings(LAX), faces.features[given]).classifier
        counts += np.delete(faces.outcome(gallery, classifier), given, axis=1).sum(axis=1)
    return _errors(counts)


def _confirmed(rig: Rig) -> str:
    """The operator confirms every other visit, and the rest are the test."""
    faces = _face_set(rig, "RMFD")
    counts = np.zeros(4)
    for gallery in faces.galleries(5, 60, SEED):
        visits, owners = (found[::2] for found in np.nonzero(faces.visits[:, gallery]))
        sighted = Sighted(faces.features[visits], np.arange(len(visits)), dict(enumerate(owners.tolist())))
        outcome = faces.outcome(gallery, faces.fitted(rig, gallery, sighted).classifier)
        counts += np.delete(outcome, visits, axis=1).sum(axis=1)
    return _errors(counts)


def _strangers_learned(rig: Rig) -> str:
    learned = 0
    for flaw in ("plain", *FLAWS):
        people = [rig.descriptions(rig.portraits(photos[:3], flaw))[:1] for photos in rig.frequent]
        assigned = rig.learn(people, sightings=rig.strangers(flaw)).assigned
        learned += len(assigned) - assigned.count(None)
    return str(learned)


def _door_protocol(rig: Rig) -> str:
    counts = np.zeros(4)
    for seed in range(3):  # These are the seeds for tuning.
        door = Door(rig, 0.9, seed)
        missed, _, visits, named, strangers, *_ = door.errors(load_bundle(door.trained(sightings=True)).classifier)
        counts += strangers, visits, named, missed
    return _errors(counts)


def _mistaken_no(rig: Rig) -> str:
    """One of a member's six sightings is refused under their own name."""
    refused_passing = 0
    missed = 0
    for photos in rig.frequent[:60]:
        files = rig.portraits(photos[:10])
        features = rig.features(files[1:])
        sighted = Sighted(features[:6], np.arange(6), rejected={0: {0}})
        classifier = fit(_enrolled(rig.descriptions(files[:1])), sighted, rig.prior, LearningSettings()).classifier
        refused_passing += admitted(classifier, features[:1])
        missed += len(features[1:]) - admitted(classifier, features[1:])
    return f"{refused_passing} of 60; {missed} of 480"


def _taken_for_one_face(rig: Rig) -> str:
    faces = _face_set(rig, "AR crops")
    firsts = faces.descriptions[:, 0]
    table = mutual(firsts[20:], firsts[:20], rig.prior.likeness)
    return f"{(table.max(axis=1) >= one_face_from(table)).sum()} of {len(table)}"


def _subjects(rig: Rig) -> str:
    """LFW's subject is the face in the middle."""
    files = [min(person.iterdir()) for person in sorted((rig.lfw / "strangers").iterdir())[:900]]
    readings = rig.reader("sface", cropped=False).faces(files, "Photos")
    shown = [people_shown(reading, rig.prior.likeness) for reading in readings]
    choices = [choose([faces], [], rig.prior.likeness).chosen for faces in shown if len(faces) > 1]
    wrong = sum(not chosen[0].face.is_central for chosen in choices if chosen)
    return f"{wrong}; {choices.count([])} of {len(choices)}"


@cache
def _face_set(rig: Rig, name: str) -> FaceSet:
    if name == "MUCT":
        return muct(rig, without=ALIKE[1])
    if not name.startswith("AR"):
        return real_sets(rig)[name]
    reader = rig.reader("pixels" if "pixels" in name else "sface", cropped=True)
    people = sorted(filter(Path.is_dir, (rig.data / "ar").iterdir()))[:60]
    files = [file for person in people for file in sorted(person.iterdir())[:4]]
    descriptions = np.stack([reading.shots[0].rows for reading in reader.portraits(files, "Photos")])
    callers = np.array([file.parent.name for file in files])
    visits = callers[:, None] == callers[::4]
    visits[::4] = False
    return FaceSet(descriptions[::4], callers[::4], descriptions[:, 0], callers, visits, files)


@cache
def _generic_people(rig: Rig, features: str, count: int) -> Enrolled:
    """For pixels, these are AR's people who are not in its set."""
    folder = rig.data / "ar" if features == "pixels" else rig.lfw / "generic"
    people = sorted(filter(Path.is_dir, folder.iterdir()))[-count:]
    files = [file for person in people for file in sorted(person.iterdir())[:4]]
    readings = [
        each for each in rig.reader(features, cropped=features == "pixels").surveys(files, "Generic") if each.shots
    ]
    names, labels = np.unique([reading.file.parent.name for reading in readings], return_inverse=True)
    return Enrolled(names.tolist(), labels, np.stack([reading.shots[0].rows for reading in readings]))


def _enrolled(descriptions: Floats) -> Enrolled:
    places = np.arange(len(descriptions))
    return Enrolled(list(map(str, places)), places, descriptions)


def _errors(counts: Floats) -> str:
    strangers, visits, named, missed = counts
    return f"{100 * named / strangers:.2f} / {100 * missed / visits:.1f}"


def _of(name: str, size: int, settings: LearningSettings | None = None, generic: int = 0) -> Callable[[Rig], str]:
    return partial(_galleries, name=name, size=size, settings=settings or LearningSettings(), generic=generic)


CROPPED = LearningSettings(LAX, cropped=True)
TRIALS: dict[str, Callable[[Rig], str]] = {
    "RMFD, 2 people": _of("RMFD", 2),
    "RMFD, 20 people": _of("RMFD", 20),
    "MUCT, 3 people": _of("MUCT", 3),
    "MUCT, RBF kernel, 1%": _of("MUCT", 20, LearningSettings(LAX, as_kernel("rbf"))),
    "AR pixels, 1 person, 1%": _of("AR pixels", 1, CROPPED),
    "AR pixels, 3 people, 1%": _of("AR pixels", 3, CROPPED),
    "AR pixels, 39 generic people, 1%": _of("AR pixels", 10, CROPPED, generic=39),
    "CFP, 200 generic people": _of("CFP frontal", 20, generic=200),
    "MFR2, 200 generic people": _of("MFR2, masked visits", 5, generic=200),
    "RMFD, 120 own strangers, 1%": _own_strangers,
    "RMFD, confirmed visits": _confirmed,
    "Strangers learned, of 10,400": _strangers_learned,
    "LFW with sightings": _door_protocol,
    "A mistaken no: it is not obeyed; other visits missed": _mistaken_no,
    "AR crops taken for a member's face": _taken_for_one_face,
    "LFW's groups: a bystander is enrolled; it asks": _subjects,
}
CHANGES = (
    ("calibration.threshold.AIM", 1, "RMFD, 20 people"),
    ("calibration.threshold.FEWEST_ADMITTED", 1, "RMFD, 120 own strangers, 1%"),
    ("calibration.threshold.FOREIGN_SHIFT", 0, "AR pixels, 1 person, 1%"),
    ("calibration.threshold.FOREIGN_SPREAD", 0.11, "AR pixels, 1 person, 1%"),
    ("calibration.threshold.FOREIGN_PAIRS", 10, "AR pixels, 3 people, 1%"),
    ("calibration.domain_shift.SAME_CAMERA", 0, "RMFD, 2 people"),
    ("calibration.domain_shift.CROWDED", 0, "MUCT, 3 people"),
    ("calibration.domain_shift.BELIEF_PAIRS", 0.01, "RMFD, 2 people"),
    ("calibration.znorm.SPREAD_DISCOUNT", 1, "AR pixels, 3 people, 1%"),
    ("calibration.impostor_tail.FEWEST_PAIRS", 1, "CFP, 200 generic people"),
    ("calibration.background.RESTORING_RIDGE", 1, "CFP, 200 generic people"),
    ("calibration.prior.SHARED_LENGTH", 0.01, "MFR2, 200 generic people"),
    ("calibration.prior.LONGEST_VARIATION", 0.01, "AR pixels, 39 generic people, 1%"),
    ("fit.COSTLY_SHIFT", 0, "RMFD, confirmed visits"),
    ("openset.pseudolabel.FALSE_SHARE", inf, "Strangers learned, of 10,400"),
    ("openset.pseudolabel.WAITING_SHARE", 0.5, "LFW with sightings"),
    ("openset.pseudolabel.FEW_VISITS", 1, "LFW with sightings"),
    ("openset.refusals.OWN_ROOM", 0, "A mistaken no: it is not obeyed; other visits missed"),
    ("data.subject.FEWEST_FOR_MEDIAN", inf, "AR crops taken for a member's face"),
    ("data.subject.DOMINANT", 1, "LFW's groups: a bystander is enrolled; it asks"),
    ("data.subject.PORTRAIT_PIXELS", 0, "LFW's groups: a bystander is enrolled; it asks"),
)
