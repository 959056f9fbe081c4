"""A door, put together from its settings. The daemon hands it a camera's frames, and any other program its own."""

import logging
import math
from contextlib import ExitStack, closing
from numbers import Real
from pathlib import Path

from doorsight.edge.arrays import Image, check_image
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.cameras.source import Source
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Event, Status
from doorsight.edge.loop import FrameLoop
from doorsight.edge.schedule import WallClock
from doorsight.edge.settings import Settings, door_settings
from doorsight.edge.watch.recorder import Recorder

log = logging.getLogger(__name__)

MIN_SIDE = 16  # pixels
MAX_SIDE = 8192


class Door:
    """Decides who may enter, from frames, with liveness and the bundle's access rules. It is for one thread at a time.

    The arguments are the flags of `doorsight run`, and win over the settings file `config`. A socket is opened only
    with `bind` or `metrics`. With `recording`, events are marked so that no lock opens for them. `camera` is for the
    daemon, whose camera has a state to report.
    """

    def __init__(
        self,
        bundle: Path | str,
        *,
        config: Path | str | Settings | None = None,
        door: str | None = None,
        bind: str | None = None,
        keys: Path | str | None = None,
        state: Path | str | None = None,
        trusted_key: Path | str | None = None,
        threads: int | None = None,
        metrics: str | None = None,
        collect: bool | None = None,
        record: Path | str | None = None,
        recording: bool = False,
        camera: Source | None = None,
    ) -> None:
        settings = door_settings(
            config,
            door=door,
            keys=keys,
            state=state,
            trusted_key=trusted_key,
            threads=threads,
            metrics=metrics,
            collect=collect,
        )
        folder = settings.state_folder
        if folder and folder.is_file():
            raise DoorsightError(f"{folder} is a file: name a folder as the door's state.")
        self._latest_seconds = -math.inf
        self._is_closed = False
        self._is_streaming = False
        clock = WallClock(trusted=settings.is_clock_trusted)
        with ExitStack() as stack:
            # The socket comes before the models, so that subscribers can connect while those load.
            publisher = Publisher(
                None if bind is None else str(bind),  # A bare port then gets the error that shows the right form.
                door=settings.door,
                state=folder,
                settings=settings.bus,
                recording=recording or record is not None,
                expects_relay=settings.relay.has_lock,
                clock=clock,
            )
            stack.enter_context(publisher)
            bundles = Reloader(Path(bundle), settings.threads, settings.trusted_key, folder)
            stack.enter_context(closing(bundles))
            recorder = None
            if record is not None:
                recorder = stack.enter_context(closing(Recorder(Path(record), settings.camera.fps)))
            self._loop = FrameLoop(settings, camera or Source(), bundles, publisher, clock, recorder)
            if publisher.has_workstation:
                from doorsight.edge.remote.service import serving_workstation

                stack.enter_context(serving_workstation(self._loop, settings))
            if settings.metrics:
                from doorsight.edge.metrics import serving_metrics

                stack.enter_context(serving_metrics(self._loop, settings.metrics))
            self._loop.report()
            self._resources = stack.pop_all()
        log.info(
            "Door %s publishes %s: bundle %s, %d enrolled, on %s, %s.",
            publisher.door,
            f"on {self.endpoint}" if self.endpoint else "nothing",
            bundles.current.id,
            len(bundles.current.manifest.people),
            bundles.current.networks.provider,
            f"state in {folder}" if folder else "keeping nothing",
        )

    def __repr__(self) -> str:
        return f"<Door {self.status.door}, bundle {self.status.bundle}>"

    @property
    def endpoint(self) -> str | None:
        """Where it publishes, with the port that was chosen for a `*`."""
        return self._loop.publisher.endpoint or None

    @property
    def status(self) -> Status:
        """The latest heartbeat. It has the hint for the person in view, and any problems."""
        status = self._loop.publisher.latest_status
        assert status  # The first is made at the start.
        return status

    def step(self, image: Image, seconds: float) -> list[Event]:
        """Look at one frame, and return the events that it led to.

        `image` is (height, width, 3) uint8 in BGR order, and may be overwritten afterwards. `seconds` is when it was
        taken, by any clock that does not run backward.
        """
        _check_frame(image)
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not math.isfinite(seconds):
            raise DoorsightError(f"A frame's time is a number of seconds, as from time.monotonic(), not {seconds!r}.")
        if seconds < self._latest_seconds:
            raise DoorsightError(
                f"Time ran backward, from {self._latest_seconds} to {seconds} s: "
                "give the frames in order, or call finish() before another stream begins."
            )
        self._latest_seconds = float(seconds)
        # Most frames are passed over. One that is looked at is copied first, since the door keeps parts of it.
        return self.take(Frame(float(seconds), image.copy))

    def take(self, frame: Frame | None) -> list[Event]:
        """As `step`, for a frame that a camera has yet to decode. None only keeps the heartbeat going."""
        self._check_open()
        self._is_streaming = True
        return self._loop.turn(frame)

    def finish(self) -> list[Event]:
        """The stream has ended. Returns the last events of those who were in view. Another stream may follow."""
        self._check_open()
        self._latest_seconds = -math.inf
        self._is_streaming = False
        return self._loop.finish()

    def close(self) -> None:
        try:
            if self._is_streaming:
                self.finish()
        finally:
            self._is_closed = True
            self._is_streaming = False
            self._resources.close()

    def __enter__(self) -> "Door":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:  # Nothing more is decided from a frame that may have been left half done.
            self._is_streaming = False
        self.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise DoorsightError("This Door has been closed: make a new one.")


def _check_frame(image: Image) -> None:
    check_image(image)
    height, width = image.shape[:2]
    if min(height, width) < MIN_SIDE or max(height, width) > MAX_SIDE:
        raise DoorsightError(f"A frame's sides must be {MIN_SIDE} to {MAX_SIDE} pixels, and this is {width}x{height}.")
