"""Who may enter where and when, as a bundle states it and a door enforces it."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from doorsight.edge.schedule import Schedule, WallClock, time_zone
from doorsight.edge.text import folded

SUSPENDED = "suspended"


class Rule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One row of `access.csv`."""

    suspended: bool = False  # at every door and hour, whatever the limits
    doors: tuple[str, ...] | None = None
    schedule: Schedule = Schedule()

    def covers(self, door: str) -> bool:
        return self.doors is None or folded(door) in map(folded, self.doors)


class Access(Struct, frozen=True, forbid_unknown_fields=True):
    timezone: str
    default: tuple[Rule, ...] = ()  # for those with no rule of their own; with none, they have no limits
    people: dict[str, tuple[Rule, ...]] = {}

    def rules_for(self, person: str) -> tuple[Rule, ...]:
        return self.people.get(person) or self.default or (Rule(),)

    def objection(self, person: str, door: str, now: datetime | None) -> str | None:
        """Why the person may not enter. `now` is the site's time, or None if the clock can't be believed."""
        if is_suspended(rules := self.rules_for(person)):
            return SUSPENDED
        return joint_objection(rule.schedule.objection(now) for rule in rules if rule.covers(door))

    @property
    def needs_clock(self) -> bool:
        return any(rule.schedule.needs_clock for rules in (self.default, *self.people.values()) for rule in rules)


def is_suspended(rules: Iterable[Rule]) -> bool:
    return any(rule.suspended for rule in rules)


def joint_objection(objections: Iterable[str | None]) -> str | None:
    """Any one rule at this door is enough."""
    distinct = dict.fromkeys(objections)
    return None if None in distinct else "; ".join(filter(None, distinct)) or "not allowed at this door"


class Doorkeeper:
    """Applies a bundle's rules at one door, by that door's clock."""

    def __init__(self, door: str, clock: WallClock) -> None:
        self._door = door
        self._clock = clock
        self._checked: tuple[Access | None, bool] = None, False

    def objection(self, access: Access | None, person: str) -> str | None:
        return access.objection(person, self._door, self._now(access)) if access else None

    def problem(self, access: Access | None) -> str | None:
        """Call it often: it also watches the clock."""
        is_trusted = self._clock.check()
        if access is not self._checked[0]:
            self._checked = access, bool(access and access.needs_clock)
        if not (access and self._checked[1]) or self._now(access):
            return None
        if is_trusted:
            return f"This door does not know the time zone {access.timezone}, so rules with times deny: install tzdata."
        return "The clock is not synchronized: until it is, those who have only rules with times are denied."

    def _now(self, access: Access) -> datetime | None:
        with suppress(ValueError):  # to refuse the bundle for its zone would also refuse the suspensions in it
            return self._clock.now(time_zone(access.timezone))
        return None
