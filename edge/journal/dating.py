"""When an event really happened, although the door's clock may have been wrong.

The journal has a steady clock of its own, which measures exactly within one run of the door. Only the wall clock knows
how long the door was off between two runs.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from doorsight.edge.schedule import CLOCK_TOLERANCE

Certainty = Literal["stated", "corrected", "guessed"]


class Timing(Struct, frozen=True, array_like=True):
    """What a door knows of an event's time. Times are in seconds since 1970."""

    seq: int
    age: float  # in seconds, by the journal's steady clock
    time: float | None = None  # by the wall clock as it stood when that run ended; None for the present run
    was_synchronized: bool = False  # that clock


class Dated(NamedTuple):
    time: float
    certainty: Certainty


def date_event(stated: float, timing: Timing | None, *, offset: float, now: float, oldest: float) -> Dated:
    """The best time for an event that says `stated`, from a door whose clock is now `offset` seconds ahead of ours.

    A guess never falls before `oldest`, where it would be deleted, unless the event is known to be that old.
    """
    if timing is None:  # it was journaled by 0.2.0 or before
        return _unless_close(stated, Dated(stated - offset, "guessed"))
    latest = now - timing.age
    if timing.time is None:
        return _unless_close(stated, Dated(latest, "corrected"))
    if timing.was_synchronized:
        return _unless_close(stated, Dated(timing.time, "corrected"))
    by_offset = timing.time - offset
    if abs(by_offset - latest) <= CLOCK_TOLERANCE:
        return _unless_close(stated, Dated(latest, "guessed"))
    # Either the door has been off for days since, or its clock has been set.
    return Dated(by_offset if oldest <= by_offset < latest else latest, "guessed")


def _unless_close(stated: float, dated: Dated) -> Dated:
    return Dated(stated, "stated") if abs(dated.time - stated) <= CLOCK_TOLERANCE else dated
