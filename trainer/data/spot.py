"""Where a face lies in a file, and the id that follows from that."""

from pathlib import Path

import msgspec

from doorsight.edge.vision.faces import FileFace

CONTENT_DIGITS = 20


class Spot(msgspec.Struct, frozen=True, omit_defaults=True):
    """A `FileFace` as it is stored, so that it can be shown at any size without keeping a copy of it."""

    file: Path
    box: tuple[float, float, float, float] = (0, 0, 1, 1)  # x, y, width, height, as shares of the turned picture
    turns: int = 0  # the k of `np.rot90` that sets the picture upright
    frame: int | None = None  # in a video

    @classmethod
    def of(cls, file: Path, face: FileFace) -> "Spot":
        x, y, width, height = face.box
        across, down = face.size
        return cls(file, (x / across, y / down, width / across, height / down), face.turns, face.frame)

    def face_id(self, digest: str) -> str:
        """The file's content and the face's place in it. A face's rank could pass an answer on to its neighbor."""
        x, y, width, height = self.box
        place = f"{self.frame or 0}-{100 * (x + width / 2):.0f}-{100 * (y + height / 2):.0f}"
        return f"{content_of(digest)}-{place}"

    def holds(self, face_id: str) -> bool:
        """Whether the place in that id lies within this face. Another detector puts the same face a little aside."""
        frame, across, down = map(int, face_id[CONTENT_DIGITS + 1 :].replace("--", "-").split("-"))
        x, y, width, height = self.box
        return frame == (self.frame or 0) and x <= across / 100 <= x + width and y <= down / 100 <= y + height


def content_of(face_id: str) -> str:
    """The part of a face's id, or of a file's digest, that stands for the file's content."""
    return face_id[:CONTENT_DIGITS]
