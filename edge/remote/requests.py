"""The requests that only the workstation may make, each followed by its answer. Both ends check what they are sent."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from doorsight.edge.bundle.format import MAX_GRAPH_OR_ARRAY_BYTES, Revision
from doorsight.edge.bus.holding import MAX_HOLD_SECONDS
from doorsight.edge.bus.protocol import Request
from doorsight.edge.events import Box, LockState, Seq, Status

CHUNK_BYTES = 256 * 1024
MAX_PARTS = 256
MAX_SIGHTING_BYTES = 1 << 20
SIGHTINGS_PAGE = 20_000

BundleId = Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Size = Annotated[int, Meta(ge=0, le=MAX_GRAPH_OR_ARRAY_BYTES)]
SightingName = Annotated[str, Meta(pattern=r"^[0-9]{8}T[0-9]{6}Z-[0-9a-f]{8}\Z")]


class Done(Struct):
    """The answer to a request that has no other."""


class Describe(Request, tag="describe"):
    pass


class DoorState(Struct, frozen=True):
    status: Status  # the latest, which may name an earlier bundle
    bundle: BundleId  # the one by which the door decides now
    revision: Revision
    unkept: str | None  # why a restart could bring back an earlier bundle
    time: Annotated[datetime, Meta(tz=True)]
    clock_trusted: bool
    relay_rules: dict[str, tuple[str, ...]]  # by relay: those that admit fewer people than the door does
    sightings: str  # changes whenever the list of them does
    admits: list[str]  # the public keys that may connect
    format: int  # the newest of bundles that it reads
    lockdown: bool  # by that `bundle`


class ReadManifest(Request, tag="manifest"):
    """Its answer is the `Sealed` manifest by which the door decides."""


class Prepare(Request, tag="prepare"):
    """Names the parts of a bundle, which are its graphs, its arrays and its policy file."""

    policy: Digest
    sizes: Annotated[dict[Digest, Size], Meta(max_length=MAX_PARTS)]


class Held(Struct):
    """How many bytes of each part the door has, in the bundle that it runs or from a transfer that was cut."""

    sizes: dict[Digest, Size]


class Put(Request, tag="put"):
    digest: Digest
    offset: Size
    data: Annotated[bytes, Meta(max_length=CHUNK_BYTES)]


class Install(Request, tag="install"):
    policy: Digest  # It lists the other parts.
    replaces: BundleId  # so that a bundle which arrived in the meantime is not overruled unseen


class ListPeople(Request, tag="people"):
    pass


class PeopleHeld(Struct):
    """Everyone in the door's journal, sightings and bundles: a name, an id, or both."""

    people: list[tuple[str | None, str | None]]


class Erase(Request, tag="erase"):
    ids: list[str]
    names: list[str]  # for what has no id
    approaches: list[SightingName]  # in which the workstation has recognized them


class ListSightings(Request, tag="sightings"):
    after: str = ""


class SightingList(Struct):
    names: Annotated[list[SightingName], Meta(max_length=SIGHTINGS_PAGE)]  # in order


class ReadSighting(Request, tag="sighting"):
    name: SightingName


class Sighting(Struct):
    files: dict[str, bytes]  # none if it has expired since it was listed


class AskTicket(Request, tag="ticket"):
    pass


class Ticket(Struct):
    """Good for one `Open` in the next moments, so that no request can be repeated, or held back for later."""

    ticket: str


class Open(Request, tag="open"):
    ticket: str
    hold_seconds: Annotated[float, Meta(gt=0, le=MAX_HOLD_SECONDS)] | None = None


class EndHold(Request, tag="release"):
    pass


class Opened(Struct):
    seq: Seq  # of the event
    relays: list[str]  # that have reported to this door
    lock: LockState = "none"


class Look(Request, tag="look"):
    pass


class FaceInView(Struct, frozen=True):
    box: Box  # in the camera's pixels
    label: str  # as it is drawn
    ignored: str | None  # why it can't open the door from where it is


class Picture(Struct, frozen=True):
    jpeg: bytes  # with the region and the faces drawn
    size: tuple[int, int]  # the camera's width and height; the JPEG may be smaller
    faces: list[FaceInView]
    # The settings in force
    region: tuple[float, float, float, float] = (0, 0, 1, 1)
    min_face: int = 0
    rotation: int = 0
    collects: bool = False
    camera: str = "ok"  # as in the status
    problem: str | None = None  # with the picture, and its cure
