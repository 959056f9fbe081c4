"""Passing over the frames of an empty scene. That takes a glance at their brightness, and no color picture."""

import math
from contextlib import closing

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import Frame, Frames
from doorsight.edge.cameras.idle import Demand
from doorsight.edge.vision.motion import GLANCE, has_changed, scene_thumbnail

MAX_PAUSE = 1.0  # Seconds between the frames that go on anyway, so that the door sees a dark or frozen picture.


class StillnessGate:
    """Lets every frame through while a face is in view. Otherwise only those that show a change, and one a second."""

    def __init__(self, demand: Demand) -> None:
        self._demand = demand
        self._scene: Image | None = None
        self._glanced_at = -math.inf
        self._passed_at = -math.inf

    def wanted(self, frames: Frames) -> Frames:
        with closing(frames):
            for frame in frames:
                if self._is_wanted(frame):
                    self._passed_at = frame.time
                    yield frame
                else:
                    self._demand.unwanted_frames += 1

    def _is_wanted(self, frame: Frame) -> bool:
        if frame.gray is None or frame.time < self._demand.until:
            return True
        if frame.time - self._glanced_at < GLANCE:
            return False
        self._glanced_at = frame.time
        gray = frame.gray()
        if gray is not None and self._has_changed(gray):
            return True
        return frame.time - self._passed_at >= MAX_PAUSE

    def _has_changed(self, gray: Image) -> bool:
        """The scene is compared with how it was at the last change, so that slow motion adds up."""
        scene = scene_thumbnail(gray)
        if not has_changed(self._scene, scene):
            return False
        self._scene = scene
        return True
