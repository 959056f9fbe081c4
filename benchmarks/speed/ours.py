"""doorsight as a contestant."""

import time
from pathlib import Path
from typing import Any

import numpy as np

import doorsight
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.system.timing import Stopwatch
from doorsight.edge.vision.models import Networks
from doorsight.edge.watch.settings import WatchSettings
from doorsight.edge.watch.tracker import SCAN_SCORE, Tracker
from tests.support.peers import Array

SETTLING = 0.3  # seconds before the first frame, as onnxruntime's threads spin for a moment when they are new


class Ours:
    def __init__(self, bundle: Path) -> None:
        networks = Networks(load_bundle(bundle).models, liveness=False)
        assert networks.detector
        self._bundle, self._detector, self._embedder = bundle, networks.detector, networks.embedder

    def detect(self, image: Array) -> Array:
        """At the full size, as OpenCV does it."""
        faces = self._detector.detect(image)
        return np.hstack([faces.boxes, faces.landmarks.reshape(-1, 10)])

    def scan(self, image: Array) -> Array:
        """As the daemon searches a frame: in a copy that is just large enough for door-sized faces."""
        scale = Tracker(self._detector, WatchSettings(), image.shape, Stopwatch()).scale
        return self._detector.detect(image, scale=scale, min_score=SCAN_SCORE).boxes

    def scan_and_look(self, image: Array) -> Array:
        """All that the daemon does to start tracks when every face is new: motion, a scan, a closer look at each."""
        tracker = Tracker(self._detector, WatchSettings(), image.shape, Stopwatch())
        tracker.update(image, 0.0)
        return np.array([track.box for track in tracker.tracks]).reshape(-1, 4)

    def embed(self, image: Array, face: Array) -> Array:
        return self._embedder.embed([self._embedder.crop(image, face[4:14].reshape(5, 2))])

    def step_through(self, video: str) -> dict[str, Any]:
        """A program that decodes a video itself, for a `Door`. Its seconds are counted as the daemon's are."""
        converting = 0.0
        with doorsight.Door(self._bundle) as door:
            time.sleep(SETTLING)
            began = time.process_time()
            for frame in video_frames(Path(video)):
                before = time.process_time()
                image = frame.image
                converting += time.process_time() - before
                door.step(image, frame.time)
            door.finish()
            return {"seconds": time.process_time() - began, "converting": converting}

    def watch(self, video: str, threads: int) -> dict[str, Any]:
        """The daemon's CPU seconds for a video, and its verdicts on people, counted from its first frame."""
        marks: list[tuple[doorsight.Event | doorsight.Status, float, float]] = []

        def mark(message: doorsight.Event | doorsight.Status) -> None:
            if not marks:
                time.sleep(SETTLING)
            marks.append((message, time.process_time(), time.perf_counter()))

        doorsight.run(self._bundle, video, bind="tcp://127.0.0.1:*", threads=threads, on_event=mark, on_status=mark)
        (_, used, began), (_, used_in_all, _) = marks[0], marks[-1]  # the first and the last status
        verdicts = [
            {"liveness": message.liveness, "on_the_clock": clock - began}
            for message, _, clock in marks
            if isinstance(message, doorsight.Event) and message.person
        ]
        return {"seconds": used_in_all - used, "verdicts": verdicts}
