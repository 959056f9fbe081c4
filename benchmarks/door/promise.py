"""The share of strangers admitted, against `--fpir`, with nothing but enrollment photos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.rig import FLAWS, Rig, admitted
from doorsight.edge.arrays import Floats
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.pooling import PooledTemplate

FPIRS = (0.01, 0.001)
GALLERIES = {1: 30, 5: 12, 30: 6, 158: 3}  # people, and how many such galleries are drawn
TRIES = 90  # a minute in view


def _rates(rig: Rig, people: Sequence[Floats], size: int, photos: int, strangers: Floats) -> str:
    rng, shares = np.random.default_rng(10), []
    for _ in range(GALLERIES[size]):
        gallery = [rng.permutation(people[k])[:photos] for k in rng.permutation(len(people))[:size]]
        shares.append([admitted(rig.learn(gallery, fpir).classifier, strangers) / len(strangers) for fpir in FPIRS])
    return "{:.2f} ({:.3f})".format(*100 * np.mean(shares, axis=0))


def promise(rig: Rig) -> None:
    people, strangers = [rig.descriptions(rig.portraits(photos[:20])) for photos in rig.frequent], rig.strangers()
    rows = [[size, *(_rates(rig, people, size, photos, strangers) for photos in (1, 3, 20))] for size in GALLERIES]
    print_table("Strangers admitted, %, for 1% (0.1%)", ["People", "1 photo each", "3", "10 to 20"], rows)

    spoiled = []
    for flaw in FLAWS:
        people = [rig.descriptions(rig.portraits(photos[:3], flaw)) for photos in rig.frequent]
        spoiled.append([flaw, *(_rates(rig, people, size, 1, rig.strangers(flaw)) for size in (5, 158))])
    print_table("The same, with photos and strangers spoiled alike", ["Flaw", "5 people", "158 people"], spoiled)


def lingering(rig: Rig) -> None:
    """Each look is another news photo of the stranger: far more varied than a minute of video."""
    rng, rows = np.random.default_rng(10), []
    people = [rig.descriptions(rig.portraits(photos[:20])) for photos in rig.frequent]
    names, got_in = [photos[0].parent.name for photos in rig.frequent], Counter[str]()
    for photos in (1, 20):
        counts, approaches = np.zeros((2, len(FPIRS)), int), 0
        for _ in range(12):
            order = rng.permutation(len(people))
            gallery = [rng.permutation(people[k])[:photos] for k in order[:30]]
            classifiers = [rig.learn(gallery, fpir).classifier for fpir in FPIRS]
            for stranger in order[30:]:
                looks, approaches = rng.choice(people[stranger][:, 0], TRIES), approaches + 1
                taken_for = [_taken_for(each, looks) for each in classifiers]
                counts += [
                    [name is not None for name in taken_for],
                    [admitted(each, looks) > 0 for each in classifiers],
                ]
                if taken_for[-1]:
                    got_in[f"{names[stranger]} as {names[order[int(taken_for[-1])]]}"] += 1
        rows.append([photos, f"{approaches:,}", *("{:.2f} ({:.2f})".format(*100 * row / approaches) for row in counts)])
    header = ["Photos each", "Approaches", "At the door", "If each look were judged alone"]
    print_table(f"Strangers with {TRIES} tries admitted, %, for 1% (0.1%); 30 people", header, rows)
    print(f"\nAdmitted at {FPIRS[-1]:.1%}:", dict(got_in))


def _taken_for(classifier: Classifier, looks: Floats) -> str | None:
    evidence = PooledTemplate(classifier)
    return next(filter(None, (evidence.add(look).person for look in looks)), None)
