"""Whom a relay opens for, and at which doors. Its rules add up: none can take away what another gives."""

from collections.abc import Sequence
from datetime import date

from msgspec import Struct

from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import composed, folded

UPGRADE_STEP = "put that limit in people/access.csv or on the page, delete it here, and sync."


class AllowRule(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[relay.allow]]` table."""

    people: tuple[str, ...] = ()
    """Names, as they were enrolled."""
    everyone: bool = False
    """In place of `people`: all whom the door lets in."""
    doors: tuple[str, ...] | None = None
    """Names of doors; by default all that the relay follows."""
    hours: tuple[str, ...] | None = None
    """No longer applied, so a relay that finds it opens for no one. Give hours in `access.csv`."""
    until: date | None = None
    """Likewise."""

    def __post_init__(self) -> None:
        if self.people and self.everyone:
            raise ValueError("a rule takes either people or everyone = true, not both")

    def __str__(self) -> str:
        who = "everyone" if self.everyone else ", ".join(self.people) or "no one"
        if self.doors is None:
            return who
        return f"{who} at {', '.join(self.doors) or 'no door'}"

    def covers(self, person: str) -> bool:
        return self.everyone or composed(person) in map(composed, self.people)

    def holds_at(self, door: str) -> bool:
        return self.doors is None or composed(door) in map(composed, self.doors)


def checked_rules(rules: Sequence[AllowRule]) -> Sequence[AllowRule]:
    """Refuse the limits that relays applied up to 0.2.0, as passing over them would let more people in."""
    if any(rule.hours is not None or rule.until for rule in rules):
        raise DoorsightError(
            f"A rule under [relay] has hours or until, which only the door applies now: {UPGRADE_STEP}"
        )
    for name in {folded(name) for rule in rules for name in rule.people}:
        own_rules = [rule for rule in rules if name in map(folded, rule.people)]
        if not all(_reach_as_far(own_rules, rule) for rule in rules if rule.everyone):
            raise DoorsightError(
                f"A rule under [relay] gives someone fewer doors than everyone, but rules now add up: {UPGRADE_STEP}"
            )
    return rules


def refusal(rules: Sequence[AllowRule], person: str, door: str) -> str | None:
    """Why the person may not come in, or None if any rule lets them."""
    covering = [rule for rule in rules if rule.covers(person)]
    if not covering:
        return "no rule names this person"
    return None if any(rule.holds_at(door) for rule in covering) else "not allowed at this door"


def leftover(rules: Sequence[AllowRule]) -> list[str]:
    """The rules in words, if they keep out anyone whom the door lets in. The site can't overrule them."""
    return [] if AllowRule(everyone=True) in rules else [str(rule) for rule in rules]


def _reach_as_far(rules: Sequence[AllowRule], other: AllowRule) -> bool:
    """Whether these rules hold at every door at which the other does."""
    if other.doors is None:
        return any(rule.doors is None for rule in rules)
    return all(any(rule.holds_at(door) for rule in rules) for door in other.doors)
