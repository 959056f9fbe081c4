"""One turn of a door's frame loop. Time comes from the frames, so a recording runs the same code as a camera."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from doorsight.edge.access import Doorkeeper
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.cameras.frame import BrokenFrame, Frame
from doorsight.edge.cameras.source import Source
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Decision, Event, EventType
from doorsight.edge.mqtt.pictures import AskPicture, PictureStore
from doorsight.edge.schedule import WallClock
from doorsight.edge.settings import Settings
from doorsight.edge.vision.health import PictureHealth
from doorsight.edge.watch.aim import Aim
from doorsight.edge.watch.approach import NOT_ENROLLED
from doorsight.edge.watch.collector import SIGHTINGS, Collector
from doorsight.edge.watch.pipeline import Pipeline
from doorsight.edge.watch.recorder import Recorder

FPS_SECONDS = 1.0


class FrameLoop:
    """Takes frames through the pipeline, under the policy of the newest bundle, and publishes what is decided."""

    def __init__(
        self,
        settings: Settings,
        camera: Source,
        bundles: Reloader,
        publisher: Publisher,
        clock: WallClock,
        recorder: Recorder | None,
    ) -> None:
        self.camera = camera
        self.bundles = bundles
        self.publisher = publisher
        self.clock = clock
        self.on_turn: Callable[[Frame | None], None] = lambda _: None  # It does what the workstation has asked.
        self.fps = 0.0
        self.events = dict.fromkeys(get_args(EventType), 0)

        self._settings = settings
        self._recorder = recorder
        self._in_use = bundles.current  # The pipeline changes its bundle only between frames.
        self._doorkeeper = Doorkeeper(publisher.door, clock)
        self._new_events: list[Event] = []
        self._camera_losses = 0
        self._arrived_at = time.monotonic()
        self._counted_at = time.monotonic()
        self._counted_frames = 0
        self._pictures = PictureStore()
        if settings.mqtt.pictures and publisher.endpoint:
            publisher.serve({AskPicture: self._pictures.answer})
        self._taken_frames = 0

        self._own_aim = Aim(settings.watch, settings.camera.rotation, settings.collect.enabled)
        self.aim = self._own_aim
        self._collector = self._open_collector()
        self._collector_problem: str | None = None
        self.pipeline = Pipeline(self._in_use.networks, self._in_use.classifier, settings.watch)
        self.pipeline.access = self._objection
        self._apply_aim()
        self._follow_policy()

    @property
    def frames(self) -> int:
        """How many have been dealt with, here or by the camera's glance at a still scene."""
        return self._taken_frames + self.camera.demand.unwanted_frames

    @property
    def is_locked_down(self) -> bool:
        return self.bundles.current.manifest.policy.is_locked_down(self.publisher.door)

    def turn(self, frame: Frame | None) -> list[Event]:
        """The events that were published. `frame` is None while a live camera is silent."""
        self._take_new_bundle()
        if self.camera.losses != self._camera_losses:
            self._camera_losses = self.camera.losses
            self._publish(self.pipeline.reset())
        if frame:
            frame = frame.turned((self.aim.rotation - self.camera.rotation) % 360)
            with suppress(BrokenFrame):
                self._look_at(frame)
        self.on_turn(frame)
        self._pictures.expire()
        if self._collector:
            self._collector.tidy()
        self.report()
        return self._take_events()

    def finish(self) -> list[Event]:
        """The frames have ended, and every approach ends with them."""
        self._publish(self.pipeline.finish())
        self.report(has_ended=True)
        return self._take_events()

    def announce(self, kind: EventType, asked_at: float, hold_seconds: float | None = None) -> Event:
        """Publish something that the workstation has asked for. Only `on_turn` may call it."""
        event = self.publisher.announce(kind, self._in_use.id, asked_at, hold_seconds)
        self._new_events.append(event)
        return event

    def report(self, *, has_ended: bool = False) -> None:
        """Publish the status, if one is due."""
        self._measure_fps(has_ended=has_ended)
        camera_state = self.camera.state
        camera_problem = self.camera.problem
        if camera_state == "ok":
            camera_state = self.picture_health.state or "ok"
            camera_problem = self.picture_health.problem
        problems = (
            camera_problem,
            self.bundles.problem,
            self._doorkeeper.problem(self.bundles.current.manifest.policy),
            self.pipeline.problem,
            self._collector.problem if self._collector else self._collector_problem,
        )
        self.publisher.status(
            camera="ended" if has_ended else camera_state,
            fps=self.fps,
            bundle=self.bundles.current.id,
            provider=self.bundles.current.networks.provider,
            liveness_note=self.pipeline.unchecked,
            hint=self.pipeline.hint,
            problems=filter(None, problems),
            lockdown=self.is_locked_down,
        )

    def _look_at(self, frame: Frame) -> None:
        self._arrived_at = frame.time if self.camera.is_live else time.monotonic()
        decisions = self.pipeline.step(frame)
        if self._settings.mqtt.pictures:
            self._keep_pictures(frame, decisions)
        self._publish(decisions)
        self._taken_frames += 1
        if frame.is_converted:  # Otherwise the pipeline has passed over it.
            self._check_picture(frame)
        if self._recorder:
            self._recorder.add(frame, self.pipeline.in_view, self.aim.watch)

    def _keep_pictures(self, frame: Frame, decisions: list[Decision]) -> None:
        """Someone who has left gets no picture, since another face may be where theirs was."""
        decided_tracks = {decision.track for decision in decisions}
        for face in self.pipeline.in_view:
            if face.track is not None and face.track in decided_tracks:
                self._pictures.keep(face.track, frame.image, face.box)

    def _check_picture(self, frame: Frame) -> None:
        # A face in a frozen picture is as still as a poster, so posters count until the picture moves again.
        is_frozen = self.picture_health.state == "frozen"
        faces = [face for face in self.pipeline.in_view if is_frozen or not face.is_poster]
        if faces:
            self.camera.demand.renew(frame.time)
        if self.picture_health.is_due(frame.time):
            boxes = [face.box for face in faces]
            is_named = any(face.person for face in faces)
            detector = self._in_use.networks.detector
            self.picture_health.update(frame.image, frame.time, boxes, detector, is_named=is_named)

    def _take_new_bundle(self) -> None:
        self.bundles.refresh()
        previous = self._in_use
        self._in_use = self.bundles.current
        if self._in_use.classifier is not previous.classifier:  # A change of access alone restarts no approach.
            self.pipeline.use(self._in_use.networks, self._in_use.classifier)
        if self._in_use is not previous:
            self._follow_policy()

    def _follow_policy(self) -> None:
        if self.is_locked_down:
            self.publisher.hold = None
        aim = self._own_aim.under(self._in_use.manifest.policy.at(self.publisher.door))
        if aim == self.aim:
            return
        self.aim = aim
        self._collector_problem = None
        try:
            self._collector = self._collector or self._open_collector()
        except DoorsightError as error:  # A folder that can't be written must not stop a door that is running.
            self._collector_problem = str(error)
        self._apply_aim()

    def _apply_aim(self) -> None:
        self.picture_health = PictureHealth(self.aim.rotation)
        collector = self._collector if self.aim.collects else None
        self._publish(self.pipeline.aim(self.aim.watch, collector))

    def _open_collector(self) -> Collector | None:
        """A door that no longer collects has one too, so that the crops which it kept still expire."""
        state = self._settings.state_folder
        if state and (self.aim.collects or (state / SIGHTINGS).is_dir()):
            return Collector(state / SIGHTINGS, self._settings.collect)
        return None

    def _objection(self, person: str) -> str | None:
        """Why this person may not enter now, or None if they may."""
        # A bundle that is still loading may be the one that removes or suspends this person.
        self.bundles.refresh(wait=self.bundles.has_new_file)
        newest_policy = self.bundles.current.manifest.policy
        recognized_id = self._in_use.manifest.policy.ids.get(person)
        if newest_policy.ids.get(person, "") != recognized_id:
            return NOT_ENROLLED  # They have lost their key, or their name has passed to someone else.
        return self._doorkeeper.objection(newest_policy, person)

    def _publish(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            person_id = self._in_use.manifest.policy.event_id(decision.person)
            event = self.publisher.publish(decision, self._in_use.id, seen_at=self._arrived_at, person_id=person_id)
            if event:
                self._new_events.append(event)

    def _take_events(self) -> list[Event]:
        events = self._new_events
        self._new_events = []
        for event in events:
            self.events[event.type] += 1
        return events

    def _measure_fps(self, *, has_ended: bool) -> None:
        now = time.monotonic()
        seconds = now - self._counted_at
        frames = self.frames - self._counted_frames
        if seconds >= FPS_SECONDS or (has_ended and frames):
            self.fps = frames / seconds
            self._counted_at = now
            self._counted_frames = self.frames
