"""Who may enter where and when, as a bundle's policy states it and a door enforces it."""

from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct

from doorsight.edge.schedule import Schedule, WallClock, time_zone
from doorsight.edge.text import folded

SUSPENDED = "suspended"
LAPSED = "membership lapsed"
LOCKDOWN = "lockdown"
NO_KEY = "not enrolled"


class Rule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Doors and times at which someone may enter. A limit that is None does not apply."""

    doors: tuple[str, ...] | None = None
    schedule: Schedule = Schedule()

    def covers(self, door: str) -> bool:
        return self.doors is None or folded(door) in map(folded, self.doors)


Rules = tuple[Rule, ...]  # any one of them is enough


class Keyholder(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    rules: Rules = ()  # with none, the policy's default applies
    suspended: bool = False
    lapsed: bool = False
    faces: str = ""  # a short hash that tells which photos they are known by


Fraction = Annotated[float, Meta(ge=0, le=1)]


class DoorPolicy(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What holds at one door. For a setting that is None, the board's own file counts."""

    lockdown: bool = False
    region: tuple[Fraction, Fraction, Fraction, Fraction] | None = None
    min_face: Annotated[int, Meta(ge=16, le=4096)] | None = None
    rotation: Literal[0, 90, 180, 270] | None = None
    collect: bool | None = None


class Policy(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """The part of a bundle that changes without training. A face whose id it lacks gets no name."""

    keyholders: dict[str, Keyholder] = {}  # by id
    default: Rules = ()  # with none, there are no limits
    timezone: str = "UTC"
    erased: tuple[str, ...] = ()  # ids, by which a site that was restored from a backup learns of later erasures
    lockdown: bool = False  # at every door
    doors: dict[str, DoorPolicy] = {}
    cards: dict[str, dict[str, bytes]] = {}  # by door and id, encrypted for that door's card reader

    def at(self, door: str) -> DoorPolicy:
        return self.doors.get(door) or DoorPolicy()

    def is_locked_down(self, door: str) -> bool:
        return self.lockdown or self.at(door).lockdown

    def objection(self, person_id: str, door: str, now: datetime | None) -> str | None:
        """Why the person may not enter, or None if they may.

        `now` is the site's time, or None if the clock can't be believed.
        """
        keyholder = self.keyholders.get(person_id)
        if keyholder is None:
            return NO_KEY
        if self.is_locked_down(door):
            return LOCKDOWN
        if keyholder.suspended:
            return SUSPENDED
        if keyholder.lapsed:
            return LAPSED
        objections = [rule.schedule.objection(now) for rule in self.rules_of(keyholder) if rule.covers(door)]
        if None in objections:
            return None
        reasons = dict.fromkeys(filter(None, objections))
        return "; ".join(reasons) or "not allowed at this door"

    def rules_of(self, keyholder: Keyholder) -> Rules:
        return keyholder.rules or self.default or (Rule(),)

    @cached_property
    def ids(self) -> dict[str, str]:
        """Each keyholder's id, by their name."""
        return {keyholder.name: person_id for person_id, keyholder in self.keyholders.items()}

    @cached_property
    def needs_clock(self) -> bool:
        rules = [*self.default, *(rule for keyholder in self.keyholders.values() for rule in keyholder.rules)]
        return any(rule.schedule.needs_clock for rule in rules)

    def event_id(self, name: str | None) -> str | None:
        """The id for an event. A bundle that was made with no site's record labels people by name, and has none."""
        person_id = self.ids.get(name or "")
        return None if person_id == name else person_id


class Doorkeeper:
    """Applies a policy at one door, by that door's clock."""

    def __init__(self, door: str, clock: WallClock) -> None:
        self._door = door
        self._clock = clock

    def objection(self, policy: Policy, name: str) -> str | None:
        return policy.objection(policy.ids.get(name, ""), self._door, self._now(policy))

    def problem(self, policy: Policy) -> str | None:
        """Call it often: it also watches the clock."""
        is_trusted = self._clock.check()
        if not policy.needs_clock or self._now(policy):
            return None
        if is_trusted:
            return f"This door does not know the time zone {policy.timezone}, so rules with times deny: install tzdata."
        return "The clock is not synchronized: until it is, those who have only rules with times are denied."

    def _now(self, policy: Policy) -> datetime | None:
        with suppress(ValueError):  # To refuse the bundle for its zone would also refuse the suspensions in it.
            return self._clock.now(time_zone(policy.timezone))
        return None
