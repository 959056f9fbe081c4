"""The live view. A picture is made only when one is asked for, and is drawn and encoded outside the frame loop."""

import math
import time
from collections import deque
from concurrent.futures import Executor, Future

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.errors import DoorsightError
from doorsight.edge.loop import FrameLoop
from doorsight.edge.media.pixels import jpeg
from doorsight.edge.remote.requests import FaceInView, Picture
from doorsight.edge.watch.aiming import caption, drawn_for_aiming, with_unfollowed_faces
from doorsight.edge.watch.view import Seen

MAX_SIDE = 960
QUALITY = 75
MAX_VIEWERS = 8

# Seconds
BETWEEN_PICTURES = 0.2
PATIENCE = 5.0  # for a frame
NEW_VIEWING_AFTER = 10.0  # without a picture
JOURNAL_EVERY = 600.0  # during one viewing


class Viewer:
    """`look` is called on the server's thread, and `attend` in the frame loop."""

    def __init__(self, loop: FrameLoop, worker: Executor) -> None:
        self._loop = loop
        self._worker = worker
        self._waiting: deque[tuple[float, Future[Picture]]] = deque()
        self._shown_at = -math.inf
        self._journaled_at = -math.inf

    def look(self) -> Future[Picture]:
        if len(self._waiting) >= MAX_VIEWERS:
            raise DoorsightError("Too many are watching this door: close a live view.")
        answer: Future[Picture] = Future()
        self._waiting.append((time.monotonic(), answer))
        return answer

    def attend(self, frame: Frame | None) -> None:
        now = time.monotonic()
        if not self._waiting or now < self._shown_at + BETWEEN_PICTURES:
            return
        asked_at, answer = self._waiting[0]
        try:
            if frame:
                self._show(frame, answer, now)
            elif now < asked_at + PATIENCE and self._loop.camera.state != "lost":
                return
            else:
                raise DoorsightError(self._loop.camera.problem or "The camera gives no picture: check its cable.")
        except DoorsightError as error:
            answer.set_exception(error)
        self._waiting.popleft()

    def _show(self, frame: Frame, answer: Future[Picture], now: float) -> None:
        if now > min(self._shown_at + NEW_VIEWING_AFTER, self._journaled_at + JOURNAL_EVERY):
            self._loop.announce("watched", now)  # raises if the journal can't take it, so no one watches unrecorded
            self._journaled_at = now
        self._shown_at = now
        self._loop.camera.demand.renew(frame.time)
        drawing = self._worker.submit(self._draw, frame.image, self._loop.pipeline.in_view)
        drawing.add_done_callback(lambda _: _pass_on(drawing, answer))

    def _draw(self, image: Image, in_view: list[Seen]) -> Picture:
        loop = self._loop
        aim = loop.aim
        in_view = with_unfollowed_faces(image, in_view, aim.watch, loop.bundles.current.networks.detector)
        height, width = image.shape[:2]
        return Picture(
            jpeg(drawn_for_aiming(image, in_view, aim.watch), max_side=MAX_SIDE, quality=QUALITY),
            (width, height),
            [FaceInView(seen.box, caption(seen), seen.ignored) for seen in in_view],
            region=aim.watch.region,
            min_face=aim.watch.face_at_door(height, width),
            rotation=aim.rotation,
            collects=aim.collects,
            camera=loop.picture_health.state or "ok",
            problem=loop.picture_health.problem or loop.pipeline.problem,
        )


def _pass_on(source: Future[Picture], answer: Future[Picture]) -> None:
    error = source.exception()
    if error:
        answer.set_exception(error)
    else:
        answer.set_result(source.result())
