"""Putting a door together from its settings, and running it."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import cv2

from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bus.keys import load_keys
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.cameras.sources import open_camera
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import DEFAULT_DOOR, Event, Status
from doorsight.edge.journal.mark import LOCK_FILE
from doorsight.edge.journal.reader import has_journal, read_journal
from doorsight.edge.loop import FrameLoop
from doorsight.edge.schedule import WallClock
from doorsight.edge.settings import MAX_THREADS, Settings, SettingsError, load_settings, overridden
from doorsight.edge.system.files import holding, optional_path
from doorsight.edge.watch.aim import Aim
from doorsight.edge.watch.collector import SIGHTINGS, Collector
from doorsight.edge.watch.pipeline import Pipeline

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
    frame loop, just after each message is published, so they should return quickly.
    """
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise SettingsError(f"{threads} threads can't be used: ask for 1 to {MAX_THREADS}.")
    file = load_settings(optional_path(config))
    settings = overridden(
        file,
        bind=bind,
        door=door,
        state=optional_path(state),
        threads=threads,
        trusted_key=optional_path(trusted_key),
        metrics=metrics,
        camera=overridden(file.camera, source=None if camera is None else str(camera)),
        bus=overridden(file.bus, keys=optional_path(keys)),
        collect=overridden(file.collect, enabled=collect),
    )
    folder = settings.state_folder
    if folder and folder.is_file():
        raise SettingsError(f"{folder} is a file: name a folder as the door's state.")
    if folder and not (settings.state or settings.door):
        _move_misplaced_state(folder, settings)
    cv2.setNumThreads(1)  # its pool spins between jobs; the threads go to the decoder and the models

    with ExitStack() as stack:
        source = open_camera(settings.camera, threads=settings.threads, realtime=realtime)
        stack.callback(source.close)
        # Bind before loading the models, so that subscribers connect meanwhile.
        recording = not settings.camera.is_live or record is not None
        clock = WallClock(trusted=settings.is_clock_trusted)
        publisher = stack.enter_context(
            Publisher(
                settings.bind,
                door=settings.door,
                state=folder,
                settings=settings.bus,
                recording=recording,
                expects_relay=settings.relay.has_lock,
                clock=clock,
            )
        )
        bundles = stack.enter_context(closing(Reloader(Path(bundle), settings.threads, settings.trusted_key, folder)))
        pipeline = Pipeline(bundles.current.networks, bundles.current.classifier, settings.watch)
        recorder = None
        if record is not None:
            from doorsight.edge.watch.recorder import Recorder

            recorder = stack.enter_context(closing(Recorder(Path(record), settings.camera.fps)))
        aim = Aim(settings.watch, settings.camera.rotation, settings.collect.enabled)
        open_collector = partial(_open_collector, settings)
        loop = FrameLoop(
            source, bundles, pipeline, publisher, aim, open_collector, recorder, on_event, on_status, clock
        )
        if publisher.has_workstation:
            from doorsight.edge.remote.service import serving_workstation

            stack.enter_context(serving_workstation(loop, settings))
        if settings.metrics:
            from doorsight.edge.metrics import serving_metrics

            stack.enter_context(serving_metrics(loop, settings.metrics))
        log.info(
            "Door %s publishes on %s: bundle %s, %d enrolled, on %s, %s.",
            publisher.door,
            publisher.endpoint,
            bundles.current.id,
            len(bundles.current.manifest.people),
            bundles.current.networks.provider,
            f"state in {folder}" if folder else "keeping nothing",
        )
        loop.run(stop or threading.Event())


def _open_collector(settings: Settings, collects: bool) -> Collector | None:
    """What was kept expires also at a door that no longer collects."""
    folder = settings.state_folder
    if folder and (collects or (folder / SIGHTINGS).is_dir()):
        return Collector(folder / SIGHTINGS, settings.collect)
    return None


def _move_misplaced_state(folder: Path, settings: Settings) -> None:
    """Release 0.1.0 used the folder of `front` for a door that only its keys named. One that doors shared stays."""
    former = folder.with_name(DEFAULT_DOOR)
    if settings.bus.keys and not folder.exists() and has_journal(former):
        with suppress(DoorsightError), holding(former / LOCK_FILE, "It is in use."):
            if {event.door for event in read_journal(former)} == {load_keys(settings.bus.keys, "door").name}:
                former.rename(folder)
                log.info("Moved this door's state from %s to %s.", former, folder)
