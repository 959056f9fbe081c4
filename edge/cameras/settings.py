"""The `[camera]` section of the settings."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

DEFAULT_FPS = 30

# The kinds of live source
PROGRAMS = {"picamera": "rpicam-vid", "jetson": "gst-launch-1.0"}
STREAM = re.compile(r"(rtsps?|https?)(://.+)", re.IGNORECASE)
DEVICE = re.compile(r"[0-9]{1,3}|/dev/v4l/.+|/dev/[\w-]+")


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    source: str | int | None = None
    """As `run --camera`."""
    rotation: Literal[0, 90, 180, 270] = 0
    """Degrees clockwise."""
    width: Annotated[int, msgspec.Meta(ge=128, le=7680)] = 1280
    """What to ask of a USB, Pi or Jetson camera. The last two need a multiple of 128."""
    height: Annotated[int, msgspec.Meta(ge=64, le=4320, multiple_of=2)] = 720
    """Likewise."""
    fps: Annotated[int, msgspec.Meta(ge=1, le=240)] = DEFAULT_FPS
    """Likewise; also the rate of a folder of frames and of `--record`."""
    timeout: Annotated[float, msgspec.Meta(ge=0.5, le=60)] = 3.0
    """Seconds without a frame before reconnecting."""
    aspect: str | None = None
    """The shape that a squeezed picture should have before it is rotated, such as "16:9"."""
    username: str | None = None
    """For a network camera."""
    password: str | None = None
    """Exactly as you would type it, unlike one in the URL."""
    ca_file: Path | None = None
    """The CA of the camera's certificate, as PEM."""
    fingerprint: str | None = None
    """The SHA-256 of the one certificate to trust."""
    idle_key_frames: bool = False
    """Decode only the key frames of a network stream while nothing happens."""

    def __post_init__(self) -> None:
        if self.aspect is not None and not 1 / 4 <= (self.aspect_ratio or 0) <= 4:
            raise ValueError('aspect is the width and height that the picture should have, such as "16:9"')
        if self.fingerprint is not None and not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise ValueError("fingerprint is the 64 hexadecimal digits of a certificate's SHA-256")
        if self.fingerprint and self.ca_file:
            raise ValueError("give either ca_file or fingerprint")

    @property
    def aspect_ratio(self) -> float | None:
        sides = re.fullmatch(r" *([0-9]{1,5}) *[:x] *([1-9][0-9]{0,4}) *", self.aspect or "")
        return int(sides[1]) / int(sides[2]) if sides else None

    @property
    def sha256(self) -> str:
        """`fingerprint` without the colons, spaces and capitals that browsers and openssl put in."""
        return re.sub(r"[:\s]", "", self.fingerprint or "").lower()

    @property
    def is_live(self) -> bool:
        """Whether the source is a camera rather than a file or folder."""
        source = str(self.source)
        return bool(source in PROGRAMS or STREAM.fullmatch(source) or DEVICE.fullmatch(source))
