"""What the operator may set about watching and collecting."""

from typing import Annotated

import msgspec

Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


class WatchSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    region: tuple[Fraction, Fraction, Fraction, Fraction] = (0.0, 0.0, 1.0, 1.0)
    """Left, top, width and height, as fractions of the rotated picture. A face counts if its center is inside."""
    min_face: Annotated[int, msgspec.Meta(ge=16, le=4096)] | None = None
    """The least height in pixels of a face that opens; by default 1/11 of the shorter side, and at least 32."""
    away: Annotated[float, msgspec.Meta(ge=0.5, le=3600)] = 2.5
    """Seconds out of view after which a return is a new approach."""

    def __post_init__(self) -> None:
        left, top, width, height = self.region
        if min(width, height) < 0.01 or max(left + width, top + height) > 1.001:
            raise ValueError("region is [left, top, width, height] as fractions, and must be an area in the picture")

    def smallest_face(self, height: int, width: int) -> int:
        """That is followed. One that is not yet at the door can be told to come closer."""
        return self.min_face or max(32, min(height, width) // 24)

    def face_at_door(self, height: int, width: int) -> int:
        """The least height of a face that can open the door."""
        return self.min_face or max(32, min(height, width) // 11)

    def misfit(self, height: int, width: int) -> str | None:
        """Why no face could count in a picture of this size."""
        if self.min_face and self.min_face > height:
            return (
                f"No face in a {width}x{height} picture is {self.min_face} pixels high: lower min_face under [watch]."
            )
        return None


class CollectSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    max_megabytes: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 200.0
    """Beyond this, the oldest sightings go."""
    max_days: Annotated[float, msgspec.Meta(gt=0, le=36500)] = 30.0
    """Older ones go, even after collecting is turned off."""
