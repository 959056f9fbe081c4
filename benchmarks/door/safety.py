"""Whether learning from sightings lets strangers in."""

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.misses import Door
from benchmarks.door.rig import FLAWS, REPORTED_SEEDS, Rig, admitted, seen


def safety(rig: Rig) -> None:
    _strangers_alone(rig)
    _regulars(rig)
    _rounds(rig)


def _strangers_alone(rig: Rig) -> None:
    rows = []
    for flaw in ("plain", *FLAWS):
        people = [rig.descriptions(rig.portraits(photos[:3], flaw))[:1] for photos in rig.frequent]
        strangers = rig.strangers(flaw)
        before, after = (rig.learn(people, sightings=sightings) for sightings in (None, strangers))
        first, second = (each.classifier.to_arrays() for each in (before, after))
        same = before.classifier.gallery == after.classifier.gallery
        same &= all(np.array_equal(first[name], second[name]) for name in first)
        rows.append(
            [flaw, len(strangers), sum(person is not None for person in after.assigned), "yes" if same else "no"]
        )
    print_table(
        "Sightings of strangers alone; 158 people", ["Photos and strangers", "Sightings", "Learned", "Same"], rows
    )


def _regulars(rig: Rig) -> None:
    """Those with 50 photos or more are the regulars. Of the rest, each with a spoiled photo, half never come."""
    often = [k for k, photos in enumerate(rig.frequent) if len(photos) >= 50]
    rest = [k for k in range(len(rig.frequent)) if k not in often]
    regulars = seen(rig.features(rig.portraits([photo for k in often for photo in rig.frequent[k][:50]])))
    rows = []
    for flaw in FLAWS:
        absorbed = taught = 0
        for photo in range(3):
            people = [rig.descriptions(rig.portraits(rig.frequent[k][:3], flaw)) for k in rest]
            people = [own[photo % len(own), None] for own in people]
            coming = [seen(rig.features(rig.portraits(rig.frequent[k][3:6]))) for k in rest[photo % 2 :: 2]]
            learned = rig.learn(people, sightings=np.concatenate([regulars, *coming]))
            absorbed += sum(person is not None for person in learned.assigned[: len(regulars)])
            taught += len(set(learned.assigned) - {None})
        rows.append([flaw, f"{absorbed} of {3 * len(regulars):,}", f"{taught} of about {3 * len(rest) // 2}"])
    header = ["Enrollment photos", "Regulars' sightings learned", "People who came and learned"]
    print_table(f"{len(often)} regulars, seen 50 times each, in 3 galleries", header, rows)


def _rounds(rig: Rig) -> None:
    """Each round collects another tenth of the photos that are not test photos, of the enrolled and of strangers."""
    door, rng = Door(rig, 0.5, REPORTED_SEEDS[0]), np.random.default_rng(10)
    tested = {photo.name for photo in door.visits + door.others}
    names = [photo.parent.name for photo in door.people]
    pool = [photo for photos in rig.frequent for photo in photos[:20]]
    pool += [min(person.iterdir()) for person in sorted((rig.lfw / "strangers").iterdir())]
    pool += [photo for photos in rig.frequent for photo in photos[20:50]]
    pool = [photo for photo in pool if photo.name not in tested]
    pool = [pool[at] for at in rng.permutation(len(pool))]
    features = rig.features(rig.portraits(pool))
    people, rows = [rig.descriptions([photo]) for photo in door.people], []
    for number in range(11):
        count = number * len(pool) // 10
        learned = rig.learn(people, sightings=features[:count] if count else None)
        taken = [
            (names[k], photo.parent.name) for k, photo in zip(learned.assigned, pool, strict=False) if k is not None
        ]
        matches = zip(learned.classifier.classify(door.visitors), door.visits, strict=True)
        missed = np.mean([match.person != str(names.index(visit.parent.name)) for match, visit in matches])
        wrong = [whose for name, whose in taken if name != whose]
        outsiders, strangers = sum(whose not in names for whose in wrong), admitted(learned.classifier, door.strangers)
        rows.append([number, count, len(taken), outsiders, len(wrong) - outsiders, f"{missed:.1%}", strangers])
    header = ["Round", "Sightings", "Learned", "of a stranger", "of someone else", "Misses", "Strangers admitted"]
    print_table(f"Ten rounds of collecting and retraining; {len(door.strangers):,} test strangers", header, rows)
