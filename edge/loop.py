"""The frame loop. Its parts are passed in and time comes from the frames, so a recording runs the same code."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, get_args

from doorsight.edge.access import Doorkeeper
from doorsight.edge.bundle.reload import Reloader
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.cameras.frame import BrokenFrame, CameraError, Frame
from doorsight.edge.cameras.live import LiveCamera
from doorsight.edge.cameras.sources import Camera
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Decision, Event, EventType, Status
from doorsight.edge.schedule import WallClock
from doorsight.edge.system.systemd import Notifier
from doorsight.edge.vision.health import PictureHealth
from doorsight.edge.watch.aim import Aim
from doorsight.edge.watch.approach import NOT_ENROLLED
from doorsight.edge.watch.collector import Collector
from doorsight.edge.watch.pipeline import Pipeline

if TYPE_CHECKING:
    from doorsight.edge.watch.recorder import Recorder

FPS_SECONDS = 1.0


@dataclass
class FrameLoop:
    camera: Camera
    bundles: Reloader
    pipeline: Pipeline
    publisher: Publisher
    own_aim: Aim  # by the board's settings
    open_collector: Callable[[bool], Collector | None]  # It is told whether the door is to collect.
    recorder: "Recorder | None"
    on_event: Callable[[Event], object] | None
    on_status: Callable[[Status], object] | None
    clock: WallClock = field(default_factory=lambda: WallClock(trusted=False))

    def __post_init__(self) -> None:
        self.frames = 0
        self.fps = 0.0
        self.events = dict.fromkeys(get_args(EventType), 0)
        self.status: Status | None = None
        self.on_turn: Callable[[Frame | None], None] = lambda _: None  # for what the workstation has asked
        self.aim = self.own_aim
        self.collector = self.open_collector(self.aim.collects)
        self._collector_problem: str | None = None
        self.pipeline.aim(self.aim.watch, self.collector if self.aim.collects else None)
        self.picture_health = PictureHealth(self.aim.rotation)
        self._systemd = Notifier()
        self._in_use = self.bundles.current  # by the pipeline, which changes it only between frames
        self._doorkeeper = Doorkeeper(self.publisher.door, self.clock)
        self.pipeline.access = self._why_not
        self._losses = 0
        self._seen_at = time.monotonic()
        self._counted = (self._seen_at, 0)
        self._follow_policy()

    @property
    def is_locked_down(self) -> bool:
        return self.bundles.current.manifest.policy.is_locked_down(self.publisher.door)

    def run(self, stop: threading.Event) -> None:
        """Work until a recording ends or `stop` is set."""
        self._systemd.ready()
        self._report()
        try:
            for frame in self.camera:  # None while a live camera is silent
                if stop.is_set():
                    break
                self._take_new_bundle()
                if self.camera.losses != self._losses:
                    self._losses = self.camera.losses
                    self._publish(self.pipeline.reset())
                if frame:
                    frame = frame.turned((self.aim.rotation - self.camera.rotation) % 360)
                    with suppress(BrokenFrame):
                        self._look_at(frame)
                self.on_turn(frame)
                if self.collector:
                    self.collector.tidy()
                self._report()
                self._systemd.alive()
        except CameraError:  # what a cut video did show still counts
            self._finish()
            raise
        self._finish()

    def announce(self, kind: EventType, asked_at: float, hold_seconds: float | None = None) -> Event:
        """Publish something that the workstation has asked for. Only `on_turn` may call it."""
        return self._count(self.publisher.announce(kind, self._in_use.id, asked_at, hold_seconds))

    def _look_at(self, frame: Frame) -> None:
        self._seen_at = frame.time if isinstance(self.camera, LiveCamera) else time.monotonic()
        self._publish(self.pipeline.step(frame))
        self.frames += 1
        if frame.is_converted:  # else the pipeline passed over it
            self._check_picture(frame)
        if self.recorder:
            self.recorder.add(frame, self.pipeline.in_view, self.aim.watch)

    def _check_picture(self, frame: Frame) -> None:
        # A face in a frozen picture is as still as a poster, so that counts until the picture comes back to life.
        if faces := [
            face for face in self.pipeline.in_view if not face.is_poster or self.picture_health.state == "frozen"
        ]:
            self.camera.demand.renew(frame.time)
        if self.picture_health.is_due(frame.time):
            boxes, is_named = [face.box for face in faces], any(face.person for face in faces)
            self.picture_health.update(
                frame.image, frame.time, boxes, self._in_use.networks.detector, is_named=is_named
            )

    def _take_new_bundle(self) -> None:
        self.bundles.refresh()
        before, self._in_use = self._in_use, self.bundles.current
        if self._in_use.classifier is not before.classifier:  # a change of access alone starts no approach anew
            self.pipeline.use(self._in_use.networks, self._in_use.classifier)
        if self._in_use is not before:
            self._follow_policy()

    def _follow_policy(self) -> None:
        if self.is_locked_down:
            self.publisher.hold = None
        aim = self.own_aim.under(self._in_use.manifest.policy.at(self.publisher.door))
        if aim != self.aim:
            self.aim = aim
            self._start_collector()
            self.picture_health = PictureHealth(aim.rotation)
            self._publish(self.pipeline.aim(aim.watch, self.collector if aim.collects else None))

    def _start_collector(self) -> None:
        """A folder that can't be written must not stop a door that is running."""
        self._collector_problem = None
        try:
            self.collector = self.collector or self.open_collector(self.aim.collects)
        except DoorsightError as error:
            self._collector_problem = str(error)

    def _why_not(self, person: str) -> str | None:
        """A bundle that has arrived but is still loading may be the one that removes or suspends this person."""
        self.bundles.refresh(wait=self.bundles.has_new_file)
        if self.bundles.current.manifest.policy.ids.get(person, "") != self._in_use.manifest.policy.ids.get(person):
            return NOT_ENROLLED  # They have lost their key, or their name has passed to someone else.
        return self._doorkeeper.objection(self.bundles.current.manifest.policy, person)

    def _publish(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            person_id = self._in_use.manifest.policy.event_id(decision.person)
            if event := self.publisher.publish(decision, self._in_use.id, seen_at=self._seen_at, person_id=person_id):
                self._count(event)

    def _count(self, event: Event) -> Event:
        self.events[event.type] += 1
        if self.on_event:
            self.on_event(event)
        return event

    def _finish(self) -> None:
        self._publish(self.pipeline.finish())
        self._report(ended=True)

    def _report(self, *, ended: bool = False) -> None:
        now, (since, frames) = time.monotonic(), self._counted
        if now - since >= FPS_SECONDS or (ended and self.frames > frames):
            self.fps, self._counted = (self.frames - frames) / (now - since), (now, self.frames)
        camera, problem = self.camera.state, self.camera.problem
        if camera == "ok":
            camera, problem = self.picture_health.state or "ok", self.picture_health.problem
        clock = self._doorkeeper.problem(self.bundles.current.manifest.policy)
        collecting = self.collector.problem if self.collector else self._collector_problem
        problems = (problem, self.bundles.problem, clock, self.pipeline.problem, collecting)
        status = self.publisher.status(
            camera="ended" if ended else camera,
            fps=self.fps,
            bundle=self.bundles.current.id,
            provider=self.bundles.current.networks.provider,
            liveness_note=self.pipeline.unchecked,
            hint=self.pipeline.hint,
            problems=filter(None, problems),
            lockdown=self.is_locked_down,
        )
        if status:
            self.status = status
            if self.on_status:
                self.on_status(status)
            # deploy.sh reads this line.
            self._systemd.status(" ".join([f"Bundle {status.bundle}, camera {status.camera}.", *status.problems]))
