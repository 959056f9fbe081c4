"""The share of strangers admitted, against `--fpir`, with nothing but enrollment photos."""

from collections.abc import Sequence

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.rig import FLAWS, Rig, admitted
from doorsight.edge.arrays import Floats

FPIRS = (0.01, 0.001)
GALLERIES = {1: 30, 5: 12, 30: 6, 158: 3}  # people, and how many such galleries are drawn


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
