"""The daemon: a camera, and a door that is handed each of its frames."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path

import cv2

from doorsight.edge.bus.keys import load_keys
from doorsight.edge.cameras.frame import CameraError
from doorsight.edge.cameras.sources import Camera, open_camera
from doorsight.edge.door import Door
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR, Event, Status
from doorsight.edge.journal.mark import LOCK_FILE
from doorsight.edge.journal.reader import has_journal, read_journal
from doorsight.edge.settings import Settings, door_settings
from doorsight.edge.system.files import holding
from doorsight.edge.system.systemd import Notifier

log = logging.getLogger(__name__)


def run(
    bundle: Path | str,
    camera: Path | str | int | None = None,
    *,
    config: Path | str | None = None,
    bind: str | None = None,
    door: str | None = None,
    state: Path | str | None = None,
    threads: int | None = None,
    keys: Path | str | None = None,
    trusted_key: Path | str | None = None,
    metrics: str | None = None,
    collect: bool | None = None,
    realtime: bool = False,
    record: Path | str | None = None,
    on_event: Callable[[Event], object] | None = None,
    on_status: Callable[[Status], object] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Watch a camera and publish what is decided, until a recording ends or `stop` is set.

    The arguments are the flags of `doorsight run`, and win over the settings file `config`. The callbacks run in the
    frame loop, after the frame that led to the message, so they should return quickly.
    """
    if camera is not None and not isinstance(camera, str | int | PathLike):
        raise DoorsightError(
            f"A camera is a number, a name or a path, not a {type(camera).__name__}: "
            "hand your own frames to doorsight.Door."
        )
    settings = door_settings(
        config,
        camera=None if camera is None else str(camera),
        bind=bind,
        door=door,
        keys=keys,
        state=state,
        trusted_key=trusted_key,
        threads=threads,
        metrics=metrics,
        collect=collect,
    )
    _move_misplaced_state(settings)
    cv2.setNumThreads(1)  # OpenCV's pool spins between jobs. The threads go to the decoder and the models.
    source = open_camera(settings.camera, threads=settings.threads, realtime=realtime, skips_stillness=record is None)
    with closing(source):
        is_file = not settings.camera.is_live
        entrance = Door(bundle, config=settings, bind=settings.bind, record=record, recording=is_file, camera=source)
        with entrance:
            _watch(entrance, source, stop or threading.Event(), on_event, on_status)


def _watch(
    door: Door,
    camera: Camera,
    stop: threading.Event,
    on_event: Callable[[Event], object] | None,
    on_status: Callable[[Status], object] | None,
) -> None:
    systemd = Notifier()
    told_status = None

    def tell(events: list[Event]) -> None:
        nonlocal told_status
        if on_event:
            for event in events:
                on_event(event)
        status = door.status
        if status is told_status:
            return
        told_status = status
        if on_status:
            on_status(status)
        # deploy.sh reads this line.
        systemd.status(" ".join([f"Bundle {status.bundle}, camera {status.camera}.", *status.problems]))

    systemd.ready()
    tell([])
    try:
        for frame in camera:
            if stop.is_set():
                break
            tell(door.take(frame))
            systemd.alive()
    except CameraError:  # What a damaged video did show still counts.
        tell(door.finish())
        raise
    tell(door.finish())


def _move_misplaced_state(settings: Settings) -> None:
    """Release 0.1.0 kept the state of a door that only its keys named under `front`. It moves to the door's name."""
    folder = settings.state_folder
    if not folder or folder.exists() or settings.state or settings.door or not settings.bus.keys:
        return
    former = folder.with_name(DEFAULT_DOOR)
    if not has_journal(former):
        return
    with suppress(DoorsightError), holding(former / LOCK_FILE, "It is in use."):
        doors_in_journal = {event.door for event in read_journal(former)}
        if doors_in_journal == {load_keys(settings.bus.keys, "door").name}:  # A folder that doors shared stays.
            former.rename(folder)
            log.info("Moved this door's state from %s to %s.", former, folder)
