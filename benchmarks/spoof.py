"""Liveness: real clips, the two published fakes as shaky video, and simulated prints and phone screens.

Run as `python -m benchmarks.spoof`. Each presentation shows an enrolled person inside another person's clip.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from unittest.mock import patch

import click
import cv2
import numpy as np
from tqdm import tqdm

from benchmarks.common import data_option, models_option, print_table
from doorsight.edge.arrays import Image
from doorsight.edge.liveness import minifasnet
from doorsight.edge.liveness.context_motion import ContextMotion, Motion
from doorsight.edge.media.images import read_image
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.vision.models import Models, Networks
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.settings import WatchSettings
from doorsight.export.models import prepare_models
from tests.support.footage import clips_by_person, enroll, first_frame, play, read_clip
from tests.support.spoof_scenes import CUT_CLOSE, MEDIA, Medium, photograph, present, shaky

TUNING_PEOPLE = ("a", "b")
FRAMES = 48  # of a presentation


def outcome(networks: Networks, classifier: Classifier, images: Iterable[Image], person: str) -> str:
    """The most that came of showing this person: "recognized", else "spoof", else "nothing"."""
    decisions = play(Pipeline(networks, classifier, WatchSettings()), images)
    kinds = {decision.type for _, decision in decisions if decision.person == person}
    return min(kinds, default="nothing")


def real_clips(networks: Networks, classifier: Classifier, clips: dict[str, list[Path]]) -> None:
    frames, seconds = [], Counter[str]()
    for person, paths in clips.items():
        for path in paths:
            pipeline = Pipeline(networks, classifier, WatchSettings())
            decisions = play(pipeline, read_clip(path))
            seconds.update(pipeline.stage_seconds)
            if [(d.type, d.person, d.liveness) for _, d in decisions] == [("recognized", person, "live")]:
                frames.append(decisions[0][0])
            else:
                print(f"  {person}/{path.name}: {decisions}")
    cost = (seconds["liveness"] + seconds["flatness"]) / seconds["embed"]
    print(f"Real clips with one live `recognized`: {len(frames)} of {sum(map(len, clips.values()))}")
    print(f"  frames to the event: median {median(frames):g}, most {max(frames)}")
    print(f"  time on liveness / time on embedding: {cost:.2f}")


def late_starts(networks: Networks, classifier: Classifier, clips: dict[str, list[Path]]) -> None:
    """Harder real approaches: they begin in mid-gesture, through a noisy camera, and are played there and back."""
    rng, counts = np.random.default_rng(0), Counter[str]()
    for person, paths in clips.items():
        for path in paths:
            images = read_clip(path)
            for start in range(8, 48, 8):
                shown = (photograph(image, rng) for image in (images + images[::-1])[start : start + 60])
                counts[outcome(networks, classifier, shown, person)] += 1
    print(f"Real clips, started late and with noise: {dict(counts)}")


def published_fakes(networks: Networks, folder: Path) -> None:
    for name in ("F1", "F2"):
        photo = read_image(folder / f"image_{name}.jpg")
        classifier = enroll(networks, {name: photo})
        videos = (shaky(photo, 60, np.random.default_rng(seed)) for seed in range(10))
        print(f"{name} as 10 shaky videos: {dict(Counter(outcome(networks, classifier, v, name) for v in videos))}")


def simulated(models: Models, classifier: Classifier, clips: dict[str, list[Path]], shown: list[str], n: int) -> None:
    networks, blind, rng = Networks(models), Networks(models, liveness=False), np.random.default_rng(1)

    def admitted(medium: Medium, person: str) -> list[bool]:
        assert networks.detector
        sources, scenes = clips[person], [path for who in clips if who != person for path in clips[who]]
        source = read_clip(sources[rng.integers(len(sources))])[rng.integers(20) :]
        scene = read_clip(scenes[rng.integers(len(scenes))])[:FRAMES]
        box = networks.detector.detect(source[0], min_score=0.7).boxes[0]
        images = list(present(source, box, scene, medium, rng))
        with (
            patch.object(ContextMotion, "add", return_value=Motion.SHAKEN),
            patch.object(minifasnet, "MIN_SECOND_COLOR", 0),
        ):
            by_networks = outcome(networks, classifier, images, person)
        outcomes = (
            outcome(blind, classifier, images, person),
            by_networks,
            outcome(networks, classifier, images, person),
        )
        return [each == "recognized" for each in outcomes]

    def rows() -> Iterator[list[object]]:
        totals = np.zeros(3, int)
        for medium in MEDIA + CUT_CLOSE:
            people = tqdm(islice(cycle(shown), n), str(medium), n, leave=False, disable=None)
            totals += (counts := np.sum([admitted(medium, person) for person in people], axis=0))
            yield [medium, *counts]
        tried = n * len(MEDIA + CUT_CLOSE)
        yield [f"Stopped, of {tried}", *(f"{1 - total / tried:.1%}" for total in totals)]

    title = f"Simulated presentations of {', '.join(shown)} that were admitted, of {n} for each medium"
    print_table(title, ["Medium", "No liveness", "Networks alone", "All cues"], rows())


@click.command()
@data_option
@models_option
@click.option("--count", default=40, help="Presentations for each medium.")
@click.option("--tuning", is_flag=True, help="Present the people whom the settings were tuned on, not the others.")
def main(data: Path, model_folder: Path, count: int, tuning: bool) -> None:
    cv2.setNumThreads(1)
    models = prepare_models("sface", cropped=False, liveness=True, folder=model_folder)
    networks, clips = Networks(models), clips_by_person(data)
    classifier = enroll(networks, {person: first_frame(paths[0]) for person, paths in clips.items()})
    real_clips(networks, classifier, clips)
    late_starts(networks, classifier, clips)
    published_fakes(networks, data / "spoof")
    simulated(models, classifier, clips, [person for person in clips if (person in TUNING_PEOPLE) == tuning], count)


if __name__ == "__main__":
    main()
