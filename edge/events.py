"""Every message that a door publishes, and its form on the wire: the topic `DOOR/TYPE`, then UTF-8 JSON."""

from datetime import datetime, timezone
from typing import Annotated, ClassVar, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from doorsight.edge.system.versioned import Versioned

VERSION = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
DEFAULT_DOOR = "front"
MAX_REASON = 400

EventType = Literal["recognized", "unknown", "spoof", "unverified", "denied", "opened", "watched"]
Liveness = Literal["live", "unchecked", "spoof"]
Hint = Literal["step_back", "come_closer", "move", "more_light", "less_light", "hold_still"]
LockState = Literal["none", "waiting", "ok", "failed"]
Box = tuple[int, int, int, int]  # left, top, width, height, in pixels
Seq = Annotated[int, Meta(ge=0, lt=2**53)]
Runs = tuple[tuple[str, Seq], ...]  # each time that a journal was opened: a random id, and the last number before it


class Decision(Struct, frozen=True):
    """What was concluded about one approach."""

    type: EventType
    person: str | None
    score: float
    liveness: Liveness
    track: int
    box: Box
    reason: str | None = None


class Event(Struct, frozen=True, kw_only=True):
    """A decision about one approach, numbered and written to the door's journal."""

    caught_up: ClassVar[bool] = False

    v: Literal[1] = 1
    """The format's version. Refuse a higher one."""
    door: str
    seq: Seq
    """Counts events from 1, across restarts."""
    time: str
    """UTC by the door's clock, which may be wrong."""
    type: EventType
    person: str | None
    score: float | None
    liveness: Liveness
    track: int
    """The number of the approach."""
    box: Box
    """Left, top, width and height, in pixels."""
    bundle: str
    """The id of the bundle in use."""
    journal: str = ""
    """The id of the journal in which `seq` counts. When it changes, forget the numbers that you have seen."""
    recording: bool = False
    """The door plays a file, or is being aimed: open nothing."""
    person_id: str | None = None
    """Stays when the person is renamed. A bundle of 0.1.0 has none."""
    reason: str | None = None
    """Why a person is denied."""
    hold_seconds: float | None = None
    """For `opened`: how long the door is to be held open. Only doorsight's relay learns if that ends early."""


class CaughtUp(Event, frozen=True):
    """An event that a subscriber missed, and fetched from the journal later."""

    caught_up: ClassVar[bool] = True


class Unfamiliar(Struct, frozen=True):
    """An event of a type that a later version added. It has its place in the numbering, and is passed over."""

    door: str
    seq: Seq
    type: str
    journal: str = ""


class Outcome(Struct, frozen=True, kw_only=True):
    """What a relay did about an event. It is kept in the journal beside the event, and is not published."""

    seq: Seq
    time: Annotated[str, Meta(max_length=40)]  # the event's, which tells it from another that had its number
    opened: bool
    reason: Annotated[str, Meta(max_length=MAX_REASON)]
    relay: str = ""  # the name of its key, filled in by the door
    number: Seq = 0  # counts the journal's outcomes


class Status(Struct, frozen=True, kw_only=True):
    """The heartbeat of a door's frame loop."""

    v: Literal[1] = 1
    door: str
    seq: Seq
    """The latest event's."""
    time: str
    type: Literal["status"] = "status"
    camera: str
    fps: float
    bundle: str
    provider: str = ""
    """What runs the embedder, such as the CPU or TensorRT."""
    liveness_note: str | None = None
    """Why events say `unchecked`."""
    hint: str | None = None
    """What would help the person in view."""
    problems: tuple[str, ...] = ()
    """A sentence for each thing that needs attention, at the door or its relays."""
    journal: str = ""
    catchup_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """The port for requests; on ipc they go to the path plus `.catchup`."""
    recording: bool = False
    runs: Runs = ()
    """The last few times that the journal was opened: a random id, and the last `seq` before it."""
    relays: dict[str, float] = {}
    """The seconds since each relay last reported."""
    lock: LockState = "none"
    """`ok`, `failed`, `waiting` for a relay's first report, or `none` at a door that has never had a relay."""
    lockdown: bool = False
    """No face opens this door."""
    held_seconds: float | None = None
    """For how much longer a relay holds the door open."""

    @property
    def health(self) -> tuple[object, ...]:
        """The part whose change is news."""
        return self.camera, self.bundle, self.provider, self.liveness_note, self.hint, self.problems, self.lock


Message = Event | Status


def timestamp() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def topic(message: Message | Unfamiliar) -> bytes:
    """The slash is the delimiter, so one in a door's name is escaped: no door's topics begin like another's."""
    return f"{message.door.replace('/', '%2F')}/{message.type}".encode()


def to_json(message: Message) -> str:
    return msgspec.json.encode(message).decode()


def to_frames(message: Message) -> list[bytes]:
    return [topic(message), msgspec.json.encode(message)]


def unfamiliar(body: bytes | msgspec.Raw) -> Unfamiliar | None:
    """The event in `body`, if this version does not know its type."""
    event = msgspec.json.decode(body, type=Unfamiliar)
    return None if event.type in (*get_args(EventType), "status") else event


def read_caught_up(body: bytes | msgspec.Raw) -> CaughtUp | None:
    """An event from a journal, or None if it is of an unfamiliar type."""
    try:
        return msgspec.json.decode(body, type=CaughtUp)
    except msgspec.ValidationError:
        if unfamiliar(body):
            return None
        raise


def from_frames(frames: list[bytes]) -> Message | Unfamiliar:
    """Read a message from the wire. Raises ValueError, with the reason, for anything else."""
    if len(frames) != 2:
        raise ValueError(f"it has {len(frames)} frames in place of 2")
    subject, body = frames
    try:
        version = msgspec.json.decode(body, type=Versioned).v
        if version > VERSION:
            raise ValueError(f"it is of version {version}, so upgrade doorsight here")
        message: Message | Unfamiliar | None = unfamiliar(body)
        if message is None:
            is_status = subject.endswith(b"/status")
            message = msgspec.json.decode(body, type=Status) if is_status else msgspec.json.decode(body, type=Event)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    if topic(message) != subject:
        raise ValueError("its topic and its body disagree")
    return message
