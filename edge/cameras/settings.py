"""The `[camera]` section of the settings."""

import re
from typing import Annotated, Literal

import msgspec

DEFAULT_FPS = 30

# The kinds of live source
PROGRAMS = {"picamera": "rpicam-vid", "jetson": "gst-launch-1.0"}
STREAM = re.compile(r"(rtsps?|https?)(://.+)", re.IGNORECASE)
DEVICE = re.compile(r"[0-9]{1,3}|/dev/v4l/.+|/dev/[\w-]+")


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    source: str | int | None = None
    rotation: Literal[0, 90, 180, 270] = 0  # degrees clockwise
    # What to ask of a USB, Pi or Jetson camera. `fps` also spaces a folder's frames.
    width: Annotated[int, msgspec.Meta(ge=128, le=7680)] = 1280
    height: Annotated[int, msgspec.Meta(ge=64, le=4320, multiple_of=2)] = 720
    fps: Annotated[int, msgspec.Meta(ge=1, le=240)] = DEFAULT_FPS
    timeout: Annotated[float, msgspec.Meta(ge=0.5, le=60)] = 3.0  # seconds without a frame before reconnecting

    @property
    def is_live(self) -> bool:
        """Whether the source is a camera rather than a file or folder."""
        source = str(self.source)
        return bool(source in PROGRAMS or STREAM.fullmatch(source) or DEVICE.fullmatch(source))
