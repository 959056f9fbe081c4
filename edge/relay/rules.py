"""Who may come in, at which doors and when."""

from collections.abc import Sequence
from datetime import date, datetime

from msgspec import Struct

from doorsight.edge.schedule import Schedule, weekly_spans
from doorsight.edge.text import composed, folded


class AllowRule(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[relay.allow]]` table. A limit that is left out does not apply; one that is empty admits nobody."""

    people: tuple[str, ...] = ()
    """Names, as they were enrolled."""
    everyone: bool = False
    """In place of `people`: all whom the door lets in."""
    doors: tuple[str, ...] | None = None
    """Names of doors."""
    hours: tuple[str, ...] | None = None
    """Such as `["Mon-Fri 08:00-18:00"]`."""
    until: date | None = None
    """The last day, without quotes."""

    def __post_init__(self) -> None:
        if self.people and self.everyone:
            raise ValueError("a rule takes either people or everyone = true, not both")
        weekly_spans(self.hours or ())

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.hours, last_day=self.until)

    def __str__(self) -> str:
        limits = [f"at {', '.join(self.doors) or 'no door'}"] if self.doors is not None else []
        limits += ["; ".join(self.hours) or "at no hour"] if self.hours is not None else []
        limits += [f"until {self.until}"] if self.until else []
        return " ".join(["everyone" if self.everyone else ", ".join(self.people) or "no one", *limits])

    def covers(self, person: str) -> bool:
        return self.everyone or composed(person) in map(composed, self.people)

    def holds_at(self, door: str) -> bool:
        return self.doors is None or composed(door) in map(composed, self.doors)

    def objection(self, door: str, now: datetime | None) -> str | None:
        """Why this rule does not let its people in at this door. `now` is local time, or None if that is not known."""
        if not self.holds_at(door):
            return "not allowed at this door"
        return self.schedule.objection(now)


def refusal(rules: Sequence[AllowRule], person: str, door: str, now: datetime | None) -> str | None:
    """Why the person may not come in, or None if any rule lets them. Their own rules replace those for everyone."""
    own = [rule for rule in rules if folded(person) in map(folded, rule.people)]  # a slip of case lifts no limit
    objections = [rule.objection(door, now) for rule in own or rules if rule.covers(person)]
    if None in objections:
        return None
    return "; ".join(dict.fromkeys(filter(None, objections))) or "no rule names this person"


def leftover(rules: Sequence[AllowRule]) -> list[str]:
    """The rules in words, if they keep out anyone whom the door lets in. `access.csv` can't overrule them."""
    is_open = AllowRule(everyone=True) in rules and all(
        rule.everyone or rule == AllowRule(rule.people) for rule in rules
    )
    return [] if is_open else [str(rule) for rule in rules]
