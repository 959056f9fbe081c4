"""A door that is held open. The door only remembers this, and a relay asks again and again whether it still holds.

So the lock shuts by itself when the door's process dies or hangs, and when the network between the two fails.
"""

import time
from dataclasses import dataclass

MAX_HOLD_SECONDS = 24 * 3600.0
LEASE_SECONDS = 3.0  # for which a lock stays open after the door's latest word
RENEW_EVERY = 0.5
MAX_TURN_SECONDS = 5.0  # of the door's frame loop, after which it counts as hung


@dataclass
class Hold:
    seq: int  # of the `opened` event that began it
    ends_at: float  # by `time.monotonic()`, like the next
    turned_at: float  # when the frame loop last showed that it runs

    @classmethod
    def starting(cls, seq: int, seconds: float) -> "Hold":
        now = time.monotonic()
        return cls(seq, now + seconds, now)

    @property
    def seconds_left(self) -> float:
        now = time.monotonic()
        return 0.0 if now > self.turned_at + MAX_TURN_SECONDS else max(self.ends_at - now, 0.0)
