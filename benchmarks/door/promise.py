"""The share of strangers admitted, against `--fpir`, with nothing but enrollment photos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.rig import FLAWS, Rig, admitted, seen
from doorsight.edge.arrays import Floats, unit_rows
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.recognition.pooling import POOLED_LOOKS, PooledTemplate

FPIRS = (0.01, 0.001)
GALLERIES = {1: 30, 5: 12, 30: 6, 158: 3}  # people, and how many such galleries are drawn
TRIES = 90  # a minute in view
MISLABELED = ("Recep_Tayyip_Erdogan_0004", "Michael_Schumacher_0008")  # each matches another person far better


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
    rng, rows, got_in = np.random.default_rng(10), [], Counter[str]()
    files = [[photo for photo in photos if photo.stem not in MISLABELED][:20] for photos in rig.frequent]
    people = [seen(rig.features(rig.portraits(photos))) for photos in files]
    for photos in (1, 20):
        at_door = alone = approaches = 0
        for _ in range(12):
            order = rng.permutation(len(people))
            # The plain feature stands in for the better one, which spares describing 3,000 photos.
            classifier = rig.learn(
                [rng.permutation(people[k])[:photos, None].repeat(2, 1) for k in order[:30]]
            ).classifier
            for stranger in order[30:]:
                approaches, alone = approaches + 1, alone + (admitted(classifier, people[stranger]) > 0)
                if name := _taken_for(classifier, rng.choice(people[stranger], TRIES)):
                    at_door += 1
                    got_in[f"{files[stranger][0].parent.name} as {files[order[int(name)]][0].parent.name}"] += 1
        rows.append([photos, f"{approaches:,}", at_door, alone])
    header = ["Photos each", "Approaches", "Admitted", "If each look were judged alone"]
    print_table(f"Strangers with {TRIES} tries; 30 people, --fpir 0.001", header, rows)
    print("\nAdmitted:", dict(got_in))


def _taken_for(classifier: Classifier, looks: Floats) -> str | None:
    pooled = np.stack([looks[max(0, end - POOLED_LOOKS) : end].sum(axis=0) for end in range(1, len(looks) + 1)])
    if not admitted(classifier, unit_rows(pooled)):  # even with no price on tries; this only saves time
        return None
    evidence = PooledTemplate(classifier)
    return next(filter(None, (evidence.add(look).person for look in looks)), None)
