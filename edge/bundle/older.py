"""The policy of a bundle of format 1 or 2, which names people in its gallery and states their rules by name."""

from collections.abc import Sequence

from msgspec import Struct

from doorsight.edge.access import Keyholder, Policy, Rule, Rules
from doorsight.edge.schedule import Schedule


class OlderRule(Struct, frozen=True, forbid_unknown_fields=True):
    suspended: bool = False
    doors: tuple[str, ...] | None = None
    schedule: Schedule = Schedule()


class OlderAccess(Struct, frozen=True, forbid_unknown_fields=True):
    timezone: str = "UTC"
    default: tuple[OlderRule, ...] = ()
    people: dict[str, tuple[OlderRule, ...]] = {}


def policy_of(names: list[str], ids: list[str], access: OlderAccess) -> Policy:
    keyholders = {}
    for person_id, name in zip(ids, names, strict=True):
        rows = access.people.get(name, ())
        keyholders[person_id] = Keyholder(name, _limits(rows), suspended=_suspends(rows))
    default = (Rule(doors=()),) if _suspends(access.default) else _limits(access.default)
    return Policy(keyholders, default, access.timezone)


def _suspends(rows: Sequence[OlderRule]) -> bool:
    return any(row.suspended for row in rows)


def _limits(rows: Sequence[OlderRule]) -> Rules:
    """A row that only suspends is no rule, as an empty rule would lift every limit."""
    return tuple(Rule(row.doors, row.schedule) for row in rows if row != OlderRule(suspended=True))
