"""Obeying the operator's "no": that face does not get that name, and the person keeps it."""

from typing import NamedTuple

import numpy as np

from doorsight.edge.arrays import Flags, Floats, Ints, unit_rows
from doorsight.edge.recognition.classifier import CLEAR_LEAD
from doorsight.edge.recognition.likeness import OTHER_FACE, SURELY_SAME_FACE
from doorsight.edge.recognition.refusals import Refusals
from doorsight.edge.recognition.znorm import SIGMA
from doorsight.trainer.calibration.znorm import Scorer
from doorsight.trainer.groupby import sums_by
from doorsight.trainer.openset.pseudolabel import NO_ONE, Known, Tracks

MOST_UNANSWERED = 24  # of a refused face's other tracks, that are kept for one person
OWN_ROOM = 0.02  # of a cosine, by which a person's own faces stay clear of a refused one


class RefusedFace(NamedTuple):
    """Tracks that are not `person`."""

    person: int
    answered: Ints  # those that the operator refused
    others: Ints  # those that seem to show the same face
    is_distinct: bool  # from the person's own


def find_refused(known: Known, tracks: Tracks, owners: Ints, groups: Ints, scorer: Scorer) -> list[RefusedFace]:
    """What each "no" reaches. `groups` are equal for tracks of one face, and NO_ONE for those that were not grouped."""
    if not tracks.refused:
        return []
    rows = np.array(list(tracks.refused))
    certain = sums_by(known.labels, known.faces)
    estimated = np.flatnonzero((owners != NO_ONE) & (groups != NO_ONE))
    learned = certain.copy()
    np.add.at(learned, owners[estimated], tracks.faces[estimated])
    scores = scorer.table(tracks.features[rows], unit_rows(certain))
    with_learned = scorer.table(tracks.features[rows], unit_rows(learned))
    answered: dict[int, list[int]] = {}
    for place, track in enumerate(rows.tolist()):
        people = np.array(list(tracks.refused[track]))
        if len(people) > 1:  # "no one who is enrolled" matters only for those whom the face resembles
            people = people[np.maximum(scores[place, people], with_learned[place, people]) >= OTHER_FACE * SIGMA]
        for person in people.tolist():
            answered.setdefault(person, []).append(place)

    found = []
    for person, places in answered.items():
        refused = rows[places]
        is_distinct = scores[places, person] < SURELY_SAME_FACE * SIGMA
        in_refused_group = (owners == NO_ONE) & np.isin(groups, groups[refused])
        may_be_same = (groups != NO_ONE) & ((owners == person) | in_refused_group)
        may_be_same[refused] = False
        candidates = np.flatnonzero(may_be_same)
        rivals = unit_rows(tracks.faces[refused[is_distinct]])
        is_same = _nearer_to(rivals, tracks.faces[candidates], certain[person], owners[candidates] == person)
        found.append(RefusedFace(person, refused, candidates[is_same], bool(is_distinct.all())))
    return found


def _nearer_to(rivals: Floats, faces: Floats, certain: Floats, is_learned: Flags) -> Flags:
    """Which `faces` are nearer to one of the `rivals` than to the person.

    The person is their `certain` faces, and the learned faces that are nearer to those than to a rival. A face is left
    out of that sum when it is judged itself.
    """
    units = unit_rows(faces)
    to_rivals = (units @ rivals.T).max(axis=1, initial=-1)
    is_trusted = is_learned & (units @ unit_rows(certain) >= to_rivals)
    trusted = faces * is_trusted[:, None]
    to_person = (units * unit_rows(certain + trusted.sum(axis=0) - trusted)).sum(axis=1)
    nearer: Flags = to_rivals > to_person
    return nearer


def refusals_for(
    refused: list[RefusedFace], features: Floats, faces: Floats, labels: Ints, scorer: Scorer, scores: Floats
) -> Refusals | None:
    """What the bundle holds, from the tracks' `features` and everyone's learned `faces`.

    scores: (len(refused),) how far each refused face is above the threshold, at most.
    """
    parts = []
    for (person, answered, others, _), score in zip(refused, scores.tolist(), strict=True):
        if score < -CLEAR_LEAD:  # A face that is clearly below the threshold needs no place in the bundle.
            continue
        own_faces = faces[labels == person]
        prototype = unit_rows(own_faces.sum(axis=0))
        seen = scorer.prototypes(features[np.concatenate([answered, others])])
        refused_faces, other_faces = np.split(seen, [len(answered)])
        closest = np.argsort(-other_faces @ prototype)[:MOST_UNANSWERED]
        rivals = np.unique(np.vstack([refused_faces, other_faces[closest]]).round(4), axis=0)
        parts.append((rivals, np.full(len(rivals), person), _margins(rivals, own_faces, prototype)))
    return Refusals(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _margins(rivals: Floats, own_faces: Floats, prototype: Floats) -> Floats:
    """What still refuses each rival, and leaves each of the person's faces its name when judged by the rest."""
    if len(own_faces) == 1:
        return np.zeros(len(rivals), np.float32)
    units = unit_rows(own_faces)
    with_rest = (units * unit_rows(own_faces.sum(axis=0) - own_faces)).sum(axis=1)
    needed = (rivals @ units.T - with_rest).max(axis=1) + OWN_ROOM
    margins: Floats = np.maximum(np.minimum(needed, 1 - rivals @ prototype - OWN_ROOM), 0).astype(np.float32)
    return margins
