"""Decoding only the key frames of a stream while nothing happens in it.

The packets in between are held. When several in a row are larger than usual, or the frame loop finds a face in a
key frame, they are decoded after all, so no picture is ever built on a missing one.
"""

import math
from collections import deque
from typing import Generic, TypeVar

Packet = TypeVar("Packet")

USUAL_OF = 90  # packets
MIN_PACKETS = 10  # before a size counts as usual
SURGE = 1.5  # times the size that nine in ten of them stay under
SURGE_PACKETS = 3  # in a row: an encoder makes single large ones for no reason in the scene

# Seconds
AFTER_FACE = 3.0
AFTER_SURGE = 1.0
MAX_HOLD = 4.0  # bounds the delay, and the memory, where key frames are rare


class Demand:
    """Until when every frame is wanted, on the frames' own clock."""

    def __init__(self) -> None:
        self.until = -math.inf
        self.unwanted_frames = 0  # They came, and showed nothing new.

    def renew(self, now: float, seconds: float = AFTER_FACE) -> None:
        self.until = max(self.until, now + seconds)


class KeyFrameGate(Generic[Packet]):
    def __init__(self, demand: Demand) -> None:
        self._demand = demand
        self._held: list[Packet] = []
        self._sizes: deque[int] = deque(maxlen=USUAL_OF)
        self._key_at = -math.inf
        self._large_in_a_row = 0

    def due(self, packet: Packet, size: int, now: float, *, is_key: bool) -> list[Packet]:
        """The packets to decode now that this one has come."""
        if is_key:
            self._held = []
            self._key_at = now
            return [packet]
        self._large_in_a_row = self._large_in_a_row + 1 if self._is_large(size) else 0
        if self._large_in_a_row >= SURGE_PACKETS:
            self._demand.renew(now, AFTER_SURGE)
        self._sizes.append(size)
        self._held.append(packet)
        if now >= self._demand.until and now - self._key_at < MAX_HOLD:
            return []
        due = self._held
        self._held = []
        return due

    def _is_large(self, size: int) -> bool:
        if len(self._sizes) < MIN_PACKETS:
            return False
        usual_size = sorted(self._sizes)[len(self._sizes) * 9 // 10]
        return size > SURGE * usual_size
