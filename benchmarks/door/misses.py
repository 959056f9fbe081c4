"""Misses on the door protocol, beside OpenCV's recipe."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_table
from benchmarks.door.rig import REPORTED_SEEDS, Rig, admitted, seen
from doorsight.edge.arrays import Floats, Ints
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.recognition.classifier import Classifier
from doorsight.site.training import train
from tests.support.programs import doorsight

CONTAMINATIONS, RATES = (0.0, 0.5, 0.9), (0.01, 0.001)
PEER, UNTAUGHT, DEFAULT = "OpenCV's recipe", "doorsight without sightings", "doorsight"


class Trial(NamedTuple):
    visits: Floats  # the score of each, or -inf if the closest person is not the visitor
    strangers: Floats

    def misses(self, rate: float) -> float:
        """In percent, at the lowest threshold that admits no more than `rate` of the strangers."""
        return 100 * float((self.visits <= np.sort(self.strangers)[-1 - int(rate * len(self.strangers))]).mean())


class Door:
    def __init__(self, rig: Rig, contamination: float, seed: int) -> None:
        self.rig, self.folder = rig, rig.door(contamination, seed)
        self.people, self.visits, self.others = (self.photos(part) for part in ("people", "visitors", "strangers"))
        self.visitors, self.strangers = rig.features(self.visits), rig.features(self.others)

    def photos(self, part: str) -> list[Path]:
        return sorted((self.folder / part).rglob("*.jpg"))

    def trained(self, *, sightings: bool) -> Path:
        # A bundle each, since `train` keeps the flags of the last training, and takes a `sightings` folder beside it.
        bundle = self.rig.work / "bundles" / f"{self.folder.name}{'-sightings' * sightings}.bundle"
        sources = [self.folder / "sightings"] * sightings
        train(self.folder / "people", bundle, sightings=sources, models=self.rig.model_folder, threads=self.rig.threads)
        return bundle

    def by(self, classifier: Classifier) -> Trial:
        visits, strangers = classifier.classify(self.visitors), classifier.classify(self.strangers)
        right = [match.closest == visit.parent.name for match, visit in zip(visits, self.visits, strict=True)]
        scores = np.where(right, [match.score for match in visits], -np.inf)
        return Trial(scores, np.array([match.score for match in strangers]))

    def by_peer(self) -> Trial:
        features = self.rig.peer_features
        gallery = features(self.people)
        visits = features(self.visits) @ gallery.T
        right = [
            self.people[k].parent.name == visit.parent.name
            for k, visit in zip(visits.argmax(1), self.visits, strict=True)
        ]
        return Trial(np.where(right, visits.max(axis=1), -np.inf), (features(self.others) @ gallery.T).max(axis=1))

    def errors(self, classifier: Classifier) -> Ints:
        """Visits missed, misnamed and in all; strangers admitted and in all; the same of regulars."""
        matches = list(zip(classifier.classify(self.visitors), self.visits, strict=True))
        missed = sum(match.person != visit.parent.name for match, visit in matches)
        wrong = sum(match.person not in (None, visit.parent.name) for match, visit in matches)
        counts = [missed, wrong, len(matches)]
        for others in (self.strangers, self.rig.features(self.photos("regulars"))):
            counts += [admitted(classifier, others), len(others)]
        return np.array(counts)

    def check_command(self, bundle: Path) -> None:
        """The cached features all have a second look, which `identify` gives only to close calls. Does that show?"""
        files = [*self.visits, *self.others]
        lines = subprocess.run(doorsight("identify", bundle, *files, "--json"), capture_output=True, check=True).stdout
        printed = [faces[0]["person"] for line in lines.splitlines() if (faces := json.loads(line)["faces"])]
        ours = load_bundle(bundle).classifier.classify(seen(np.vstack([self.visitors, self.strangers])))
        differing = sum(name != match.person for name, match in zip(printed, ours, strict=True))
        print(f"`identify` gives another verdict than the cached features on {differing} of {len(ours):,} photos.")


def misses(rig: Rig) -> None:
    trials: dict[str, dict[float, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    counts: dict[tuple[str, float], Ints] = defaultdict(lambda: np.zeros(7, int))
    for contamination in CONTAMINATIONS:
        for seed in REPORTED_SEEDS:
            door = Door(rig, contamination, seed)
            bundles = {UNTAUGHT: door.trained(sightings=False), DEFAULT: door.trained(sightings=True)}
            if seed == REPORTED_SEEDS[0]:
                door.check_command(bundles[UNTAUGHT])
            trials[PEER][contamination].append(door.by_peer())
            for method, bundle in bundles.items():
                classifier = load_bundle(bundle).classifier
                trials[method][contamination].append(door.by(classifier))
                counts[method, contamination] += door.errors(classifier)
    shipped = []
    for (method, contamination), total in sorted(counts.items()):
        missed, wrong, visits, *others = total.tolist()
        shares = [f"{others[at]} of {others[at + 1]:,}" for at in (0, 2)]
        shipped.append([method, f"{contamination:.0%}", f"{missed / visits:.1%}", f"{wrong} of {visits:,}", *shares])

    means = {
        method: np.array([[np.mean([t.misses(rate) for t in runs]) for rate in RATES] for runs in results.values()])
        for method, results in trials.items()
    }
    rows = [[method, *(f"{a:.1f} ({b:.1f})" for a, b in table)] for method, table in means.items()]
    for name, method in (("without sightings", UNTAUGHT), ("with sightings", DEFAULT)):
        rows.append([f"Share of OpenCV's, {name}", *(f"{a:.2f} ({b:.2f})" for a, b in means[method] / means[PEER])])
    print_table("Misses, %, at 1% (0.1%) of strangers", ["Photos spoiled", *(f"{c:.0%}" for c in CONTAMINATIONS)], rows)
    print_table(
        "At the bundle's own threshold",
        ["Method", "Photos spoiled", "Misses", "Wrong names", "Strangers", "Regulars"],
        shipped,
    )
    _plot(trials, rig.work / "det.png")


def _plot(trials: dict[str, dict[float, list[Trial]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure, rates = Figure((9, 3.2), 100, layout="constrained"), np.geomspace(0.0007, 0.2, 40)
    names = {PEER: PEER, UNTAUGHT: "doorsight, no sightings", DEFAULT: "doorsight"}
    for axes, contamination in zip(figure.subplots(1, 3, sharey=True), CONTAMINATIONS, strict=True):
        for (method, name), color in zip(names.items(), ("0.5", "C1", "C0"), strict=True):
            curve = [np.mean([trial.misses(rate) for trial in trials[method][contamination]]) for rate in rates]
            axes.loglog(100 * rates, curve, color=color, label=name)
        axes.set(title=f"{contamination:.0%} of photos spoiled", xlabel="Strangers admitted, %")
        axes.set_xticks([0.1, 1, 10], ["0.1", "1", "10"])
        axes.set_yticks([0.5, 1, 2, 5, 10, 20, 50], ["0.5", "1", "2", "5", "10", "20", "50"])
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Visits missed, %")
    figure.axes[0].legend(frameon=False)
    figure.savefig(path)
    print(f"\nThe DET plot is {path}.")
