"""Whole approaches, as the door meets them: look after look, until one gives a name."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.color import SEED, percent, sizes
from benchmarks.door.rig import Rig, seen
from benchmarks.door.sets import real_sets
from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.pooling import PooledTemplate
from doorsight.edge.recognition.znorm import SIGMA

TRIES = 90  # a minute in view
ENROLLED = 30
GALLERIES = {1: 120, 3: 40, 20: 40}  # photos of each person, and how many such galleries are drawn
# To save time, a stranger is not tried if their best photo is this far below the threshold: no mean of them passes.
OUT_OF_REACH = 0.5 * SIGMA
SIBLINGS = ({"George_W_Bush", "Jeb_Bush"}, {"Serena_Williams", "Venus_Williams"})
# Michael_Schumacher_0008 and Recep_Tayyip_Erdogan_0004 match the other man far better than their own label.
MISLABELED = ({"Michael_Schumacher", "Rubens_Barrichello"}, {"Recep_Tayyip_Erdogan", "Abdullah_Gul"})


class Naming(NamedTuple):
    person: int
    failed_tries: int


def approaches(rig: Rig) -> None:
    """Each video is one approach, of which up to six looks are taken."""

    def rows() -> Iterator[list[object]]:
        for name in ("NUAA, across sittings", "Webcam clips"):
            faces = real_sets(rig)[name]
            _, firsts, video_of = np.unique(list(map(str, faces.files)), return_index=True, return_inverse=True)
            videos, callers = [faces.features[video_of == k] for k in range(len(firsts))], faces.callers[firsts]
            for size, count in sizes(faces):
                outcomes = []
                for gallery in faces.galleries(size, count, SEED):
                    classifier, owners = faces.fitted(rig, gallery).classifier, faces.owners[gallery]
                    namings = (_naming(classifier, looks) for looks in videos)
                    names = np.array([owners[naming.person] if naming else "" for naming in namings])
                    is_visit = faces.visits[firsts][:, gallery].any(axis=1)
                    outcomes.append((names != "", ~np.isin(callers, owners), names != callers, is_visit))
                named, strangers, missed, visits = np.stack(outcomes, axis=1)
                yield [name, size, percent(named, strangers, callers, 2), percent(missed, visits, callers, 1)]

    print_table("Approaches, at --fpir 0.001", ["Set", "People", "Strangers named, %", "Visits missed, %"], rows())


def lingering(rig: Rig) -> None:
    """Each look is another news photo of the stranger: far more varied than a minute of video."""
    header = ["Photos each", "Track", "Approaches", "Admitted, %", "Siblings", "Wrong labels", "Others"]
    rows = (row for photos, count in GALLERIES.items() for row in _lingering(rig, photos, count))
    title = f"Strangers with {TRIES} tries; {ENROLLED} people, --fpir 0.001"
    print_table(title, [*header, "Without wrong labels, %", "Others, %", "Admitted after a failed try"], rows)


def _lingering(rig: Rig, photos: int, count: int) -> Iterator[list[object]]:
    rng, files = np.random.default_rng(SEED), [rig.portraits(own[:20]) for own in rig.frequent]
    names = np.array([own[0].parent.name for own in files])
    described, looks = [rig.descriptions(own) for own in files], [seen(rig.features(own)) for own in files]
    tried, late = np.zeros((count, len(names)), bool), Counter[str]()
    causes = {track: np.full(tried.shape, "", object) for track in ("whole", "broken")}
    for gallery in range(count):
        enrolled, strangers = np.split(rng.permutation(len(names)), [ENROLLED])
        classifier = rig.learn([rng.permutation(described[k])[:photos] for k in enrolled]).classifier
        tried[gallery, strangers] = True
        for stranger in strangers:
            tries = rng.choice(looks[stranger], TRIES)
            if classifier.rank(looks[stranger])[1].max() < classifier.threshold - OUT_OF_REACH:
                continue
            for track, table in causes.items():
                if naming := _naming(classifier, tries, broken=track == "broken"):
                    table[gallery, stranger] = _cause({names[stranger], names[enrolled[naming.person]]})
                    late[track] += naming.failed_tries > 0
    for track, table in causes.items():
        kinds = table != "", (table != "") & (table != "label"), table == "other"
        everyone, *fewer = (percent(some, tried, names, 2) for some in kinds)
        counts = [(table == cause).sum() for cause in ("sibling", "label", "other")]
        yield [photos, track, f"{tried.sum():,}", everyone, *counts, *fewer, late[track]]


def _cause(pair: set[str]) -> str:
    return "sibling" if pair in SIBLINGS else "label" if pair in MISLABELED else "other"


def _naming(classifier: Classifier, looks: Floats, *, broken: bool = False) -> Naming | None:
    """A `broken` track is lost after every look, so each is judged alone, at the price of the tries so far."""
    template = PooledTemplate(classifier)
    for look in looks:
        if person := template.add(look).person:
            return Naming(int(person), template.tries)
        if broken:
            template.restart()
    return None
