"""The `[camera]` section of the settings."""

from typing import Annotated, Literal

import msgspec

DEFAULT_FPS = 30


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    source: str | int | None = None
    rotation: Literal[0, 90, 180, 270] = 0  # degrees clockwise
    # What to ask of a USB, Pi or Jetson camera. `fps` also spaces a folder's frames.
    width: Annotated[int, msgspec.Meta(ge=128, le=7680)] = 1280
    height: Annotated[int, msgspec.Meta(ge=64, le=4320, multiple_of=2)] = 720
    fps: Annotated[int, msgspec.Meta(ge=1, le=240)] = DEFAULT_FPS
    timeout: Annotated[float, msgspec.Meta(ge=0.5, le=60)] = 3.0  # seconds without a frame before reconnecting
