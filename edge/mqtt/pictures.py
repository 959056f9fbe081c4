"""The picture of a visitor. The door holds it in memory for a moment, and the bridge fetches it from there."""

import time
from typing import ClassVar, NamedTuple

import msgspec

from doorsight.edge.arrays import Image
from doorsight.edge.bus.client import Refused
from doorsight.edge.bus.keys import Caller
from doorsight.edge.bus.protocol import Request
from doorsight.edge.bus.subscriber import Subscriber
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Box, Event

KEPT_SECONDS = 10.0
PATIENCE = 2.0  # seconds
MAX_SIDE = 320
QUALITY = 80
NOT_OFFERED = "The door {} gives no picture: set pictures = true under [mqtt] there too, and use a key named mqtt."


class AskPicture(Request, tag="picture"):
    open_to_clients: ClassVar[bool] = True

    track: int


class VisitorPicture(msgspec.Struct):
    jpeg: bytes  # It is empty if the face was out of view when the door decided.


class _Crop(NamedTuple):
    image: Image
    expires_at: float


class PictureStore:
    """The door's side. The frame loop calls `keep` and `expire`, and the server's thread calls `answer`."""

    def __init__(self) -> None:
        self._crops: dict[int, _Crop] = {}  # by track

    def keep(self, track: int, image: Image, box: Box) -> None:
        """Keep the face with half its size around it, and nothing else of the scene."""
        left, top, width, height = box
        rows = slice(max(top - height // 2, 0), top + height + height // 2)
        columns = slice(max(left - width // 2, 0), left + width + width // 2)
        self._crops[track] = _Crop(image[rows, columns].copy(), time.monotonic() + KEPT_SECONDS)

    def expire(self) -> None:
        self._crops = {track: crop for track, crop in self._crops.items() if time.monotonic() < crop.expires_at}

    def answer(self, request: AskPicture, caller: Caller) -> VisitorPicture:
        from doorsight.edge.media.pixels import jpeg  # The bridge's process does without OpenCV.

        service = caller.name.partition("@")[0]
        if service not in ("mqtt", ""):  # At a door without keys, callers have no name and are all local.
            raise DoorsightError("Only the MQTT bridge may ask for a picture.")
        crop = self._crops.get(request.track)
        if not crop or time.monotonic() >= crop.expires_at:
            return VisitorPicture(b"")
        return VisitorPicture(jpeg(crop.image, max_side=MAX_SIDE, quality=QUALITY))


def fetch_picture(subscriber: Subscriber, event: Event) -> bytes:
    """The bridge's side. The JPEG is empty if the door has none for this event."""
    for connection in subscriber.connections:
        if connection.journal != event.journal:
            continue
        try:
            return connection.ask(AskPicture(event.track), VisitorPicture, PATIENCE).jpeg
        except Refused as error:
            raise DoorsightError(NOT_OFFERED.format(event.door)) from error
    return b""
