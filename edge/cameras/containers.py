"""Telling a video that was cut short from one that is merely short.

OpenCV ends both in the same way, and its frame count is a guess from the longest track,
which may be the sound. The container's own length fields are exact.
"""

import os
import struct
from typing import BinaryIO

_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_MOST_BOXES = 100_000


def is_cut(file: BinaryIO) -> bool:
    """Whether an AVI, Matroska or MP4 file is shorter than it says. Rewinds the file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(256)
    declared = 0
    if head.startswith(b"RIFF") and head[4:8] != b"\xff" * 4:
        declared = 8 + int.from_bytes(head[4:8], "little")
    elif head.startswith(_MATROSKA) and _SEGMENT in head[:-12]:
        declared = _segment_end(head)
    elif head[4:8] == b"ftyp":
        declared = _last_box_end(file)
    file.seek(0)
    return declared > size


def _segment_end(head: bytes) -> int:
    start = head.index(_SEGMENT) + len(_SEGMENT)
    width = 9 - head[start].bit_length()  # The first set bit tells the number's width.
    unknown = (1 << 7 * width) - 1  # What a live recorder writes.
    length = int.from_bytes(head[start : start + width], "big") & unknown
    return 0 if length == unknown else start + width + length


def _last_box_end(file: BinaryIO) -> int:
    end = 0
    for _ in range(_MOST_BOXES):
        file.seek(end)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        size = long_size if size == 1 else size
        if not 8 <= size < 1 << 42 or not kind.isalnum():  # The end, or a maker's own trailer.
            break
        end += size
    return end
