"""A camera that does not wait: a thread reads it, keeps only the newest frame, and reconnects for ever."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import cv2

from doorsight.edge.cameras.frame import CameraError, CameraRefused, Frame, Frames
from doorsight.edge.cameras.idle import Demand
from doorsight.edge.cameras.source import Source

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
RETRY_SECONDS = 0.5
# After each refused login in a row. Cameras lock an address out after five, for up to 30 minutes.
LOGIN_RETRY_SECONDS = (120.0, 600.0, 2100.0)
RESTARTING_SECONDS = 20.0  # before those, if the login has worked: the camera may only be starting again
LEND_SECONDS = 0.005  # ample for the frame loop to decide whether it wants the picture
SOON_SECONDS = 0.05  # between frames, under which a busy loop may as well wait for the next
STUCK_SECONDS = 30.0  # past its own timeout: only a new process frees a thread from a hung driver


class LiveCamera(Source):
    """Iterating gives the newest frame, or `None` after a quarter second without one, so that the loop never hangs.

    `connect()` gives the frames of one connection. With `reconnect=False`, for a recording, they begin only when
    iterated, and their end or error is final.
    """

    is_live = True

    def __init__(
        self,
        connect: Callable[[], Frames],
        timeout: float,
        *,
        reconnect: bool = True,
        rotation: int = 0,
        demand: Demand | None = None,
    ) -> None:
        super().__init__(rotation, demand)
        self.state = "connecting"
        self._connect = connect
        self._timeout = timeout
        self._reconnect = reconnect
        self._newest: Frame | None = None
        self._wanted = False
        self._failure: Exception | None = None
        self._progress = time.monotonic()
        self._paused_until = self._progress
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._read, name="camera", daemon=True)
        if reconnect:  # a sensor or stream takes a second to start, and the models can load meanwhile
            self._thread.start()

    def __iter__(self) -> Iterator[Frame | None]:
        self._progress = time.monotonic()
        if not self._reconnect:
            self._thread.start()
        while True:
            frame = self._take()
            if frame is None and self.state == "ended":
                break
            silence = time.monotonic() - max(self._progress, self._paused_until)
            if frame is None and silence > 2 * self._timeout + STUCK_SECONDS:
                raise CameraError("The camera's driver hangs: start doorsight again, or replug the camera.")
            yield frame
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(2 * self._timeout + 5)

    def _take(self) -> Frame | None:
        with self._changed:
            self._wanted = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._newest or self.state == "ended", TICK_SECONDS)
            frame = self._newest
            self._newest = None
            self._wanted = False
            return frame

    def _read(self) -> None:
        try:
            self._read_connections()
        except Exception as error:
            self._failure = error
        with self._changed:
            self._changed.wait_for(lambda: not self._newest or self._closed.is_set(), self._timeout)
            self.state = "ended"
            self._changed.notify_all()

    def _read_connections(self) -> None:
        login_pauses = list(LOGIN_RETRY_SECONDS)
        while True:
            pause = RETRY_SECONDS
            try:
                with closing(self._connect()) as frames:
                    for frame in frames:
                        if self._closed.is_set():
                            return
                        self._offer(frame)
                        login_pauses = [RESTARTING_SECONDS, *LOGIN_RETRY_SECONDS]
                if not self._reconnect:
                    return
                self._lose("The camera stopped sending: check its cable or network.")
            except (CameraError, OSError, cv2.error) as error:
                if not self._reconnect:
                    raise
                # OpenCV's own words could quote the URL.
                self._lose("The camera's decoder failed." if isinstance(error, cv2.error) else str(error))
                if isinstance(error, CameraRefused) and error.is_login:
                    pause = login_pauses.pop(0) if login_pauses else LOGIN_RETRY_SECONDS[-1]
            self._paused_until = time.monotonic() + pause
            if self._closed.wait(pause):
                return

    def _offer(self, frame: Frame) -> None:
        """A frame that is not lasting has to be converted, or given up, before the decoder moves on."""
        now = time.monotonic()
        interval = now - self._progress
        self._progress = now
        if self.state == "lost":
            log.info("The camera is back.")
        with self._changed:
            self.state = "ok"
            self.problem = None
            if self._newest:
                self.dropped += 1
            self._newest = frame
            self._changed.notify_all()
            if frame.lasting:
                return
            is_replaceable = interval < SOON_SECONDS and not self._wanted
            if is_replaceable and not self._changed.wait_for(lambda: self._wanted or not self._newest, interval / 2):
                self._newest = None
                self.dropped += 1
                return
            # An idle loop hands most frames straight back, unseen and so never converted.
            if self._wanted and self._changed.wait_for(lambda: self._wanted and not self._newest, LEND_SECONDS):
                return
        frame.convert()

    def _lose(self, problem: str) -> None:
        self._progress = time.monotonic()
        if problem != self.problem:  # retries would flood the log
            log.warning("%s Trying again until it works.", problem)
        with self._changed:
            if self.state == "ok":
                self.losses += 1
            self.state = "lost"
            self.problem = problem
            self._newest = None


def paced(frames: Frames) -> Frames:
    """Recorded frames, each when its timestamp is due and on the monotonic clock, like a live camera's."""
    start = None
    with closing(frames):
        for frame in frames:
            if start is None:
                start = time.monotonic() - frame.time
            time.sleep(max(0.0, start + frame.time - time.monotonic()))
            yield Frame(start + frame.time, frame.convert)
