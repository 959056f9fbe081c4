"""`SiteAccess`: changing who may enter, at once and with no training, photos or models."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from doorsight.edge.access import LAPSED, SUSPENDED
from doorsight.edge.errors import DoorsightError
from doorsight.edge.schedule import time_zone
from doorsight.edge.system.files import AnyPath, check_target
from doorsight.edge.text import as_cell, normalized
from doorsight.site.access.facts import set_rules, set_suspended
from doorsight.site.access.rules import NOWHERE, Row, describe, describe_in_force, rows_of, rule_of
from doorsight.site.access.sheet import COLUMNS, AccessError, save_sheet
from doorsight.site.access.table import Approval, take_up_table
from doorsight.site.access.table_rows import EVERYONE
from doorsight.site.bundle import current_policy, issue
from doorsight.site.changes import log_change
from doorsight.site.clock import site_time, site_zone
from doorsight.site.door_list import door_names, doors_for_rules
from doorsight.site.folder import person_named
from doorsight.site.opening import open_site
from doorsight.site.people import Person, default_rules, everyone
from doorsight.site.store import Store


@dataclass(frozen=True)
class AccessOutcome:
    text: str
    changed: bool  # whether a new bundle was written
    proposals: list[str] = field(default_factory=list)  # edits of access.csv that wait for a yes

    def __str__(self) -> str:
        return self.text


class SiteAccess:
    """The access rules of a site's folder. A change reaches the doors with the next sync."""

    def __init__(self, path: AnyPath | Store = ".") -> None:
        self.store = path if isinstance(path, Store) else open_site(path)
        self.bundle = self.store.bundle
        self.folder = self.store.folder

    def __repr__(self) -> str:
        return f"SiteAccess({str(self.bundle)!r})"

    @property
    def timezone(self) -> str:
        return site_zone(self.store).key

    def doors(self) -> list[str]:
        return door_names(self.store)

    def doors_in(self, row: Row) -> list[str]:
        """Those that a row names. If it names none, it holds at all."""
        return list(rule_of(Row(doors=row.doors), doors_for_rules(self.store)).doors or ())

    def suspended(self) -> set[str]:
        """The names of the members who are suspended."""
        return {person.name for person in self._members() if person.suspended}

    def rows(self) -> dict[str, list[Row]]:
        """The rules in force, by name, and under "*" for those who have none. A suspension is no row here."""
        with self.store.reading():
            rules = {EVERYONE: default_rules(self.store)}
            rules |= {person.name: person.rules for person in self._members()}
        return {name: rows_of(rules[name]) for name in rules if rows_of(rules[name])}

    def summary(self) -> str:
        """Who may enter where and when."""
        policy = current_policy(self.store)
        lines = []
        for keyholder in sorted(policy.keyholders.values(), key=lambda keyholder: keyholder.name):
            if keyholder.suspended or keyholder.lapsed:
                lines.append(f"{keyholder.name}: {SUSPENDED if keyholder.suspended else LAPSED}")
            elif keyholder.rules:
                lines.append(f"{keyholder.name}: {describe(keyholder.rules)}")
        if not lines and not policy.default:
            return "Everyone who is enrolled may enter at every door, at any time."
        default = f"Everyone who has no row: {describe_in_force(policy.default)}"
        return "\n".join([default, *lines, f"Times are in the zone {self.timezone}."])

    def export(self, file: AnyPath) -> None:
        """Write what is in force, in the form of access.csv."""
        with self.store.reading():
            default = default_rules(self.store)
            entries = [(EVERYONE, NOWHERE in default, default)]
            entries += [(person.name, person.suspended, person.rules) for person in self._members()]
        rows = []
        for name, suspended, rules in entries:
            rows += [(name, "", *astuple(row)) for row in rows_of(rules)]
            if suspended:
                rows.append((name, SUSPENDED, *astuple(Row())))
        check_target(Path(file), (b"name,", b"name;"))
        save_sheet(Path(file), COLUMNS, (map(as_cell, row) for row in rows))

    def suspend(self, name: str) -> AccessOutcome:
        """No edit of `access.csv` goes out with it, and no mistake in that file holds it up."""
        with self.store.writing():
            person = person_named(self.store, name)
            if not person.suspended:
                set_suspended(self.store, person, True)
        lines = [f"Suspended {person.name}."]
        if not person.had_key or person.removed:
            lines.append("No key is enrolled under that name now, so this counts once there is one.")
        return self._issued(lines)

    def resume(self, name: str) -> AccessOutcome:
        """Their rules hold again, with any narrower ones that `access.csv` has for them by now."""
        with self.store.writing():
            person = person_named(self.store, name)
            changes = take_up_table(self.store, only=person).changes
            person = person_named(self.store, person.id)
            if person.suspended:
                set_suspended(self.store, person, False)
        if not person.suspended:
            return self._issued([f"{person.name} is not suspended by name.", *changes])
        objection = self.objection(person)
        caveat = f", but can't enter now: {objection}" if objection else ""
        return self._issued([f"{person.name} is no longer suspended{caveat}.", *changes])

    def objection(self, person: Person) -> str | None:
        """Why no door would let this person in now."""
        policy = current_policy(self.store)
        now = site_time(self.store)
        objections = [policy.objection(person.id, door, now) for door in doors_for_rules(self.store) or [""]]
        return None if None in objections else "; ".join(dict.fromkeys(filter(None, objections)))

    def set_rows(self, name: str, rows: Sequence[Row]) -> AccessOutcome:
        """Replace the rules of a person, or of "*". With none, those for everyone apply. A suspension stays."""
        with self.store.writing():
            doors = doors_for_rules(self.store)
            try:
                rules = tuple(dict.fromkeys(rule_of(Row(*map(normalized, astuple(row))), doors) for row in rows))
            except ValueError as error:
                raise AccessError(f"Nothing is changed, as {error}.") from error
            person = None if name == EVERYONE else person_named(self.store, name)
            lines = [str(set_rules(self.store, person, rules))]
        today = site_time(self.store).date()
        if any(rule.schedule.last_day and rule.schedule.last_day < today for rule in rules):
            lines.append("A last day is in the past, so that rule lets no one in: check its year.")
        return self._issued(lines)

    def set_timezone(self, zone: str) -> AccessOutcome:
        """Set the zone in which hours and dates count, such as Europe/Berlin."""
        try:
            time_zone(zone)
        except ValueError as error:
            raise DoorsightError(f"{error}.") from error
        with self.store.writing():
            if zone != self.store.setting("timezone"):
                self.store.set_setting("timezone", zone)
                log_change(self.store, "time zone changed", None, detail=zone)
        return self._issued([])

    def publish(self, *, yes: Approval = False, no: Collection[str] = (), drop: bool = False) -> AccessOutcome:
        """Take up what has changed in `access.csv`. The text names each change, and is empty if there is none.

        What would widen access waits in `proposals`. Pass those as `yes` to allow them, or as `no` to decline them.
        """
        table = take_up_table(self.store, yes=yes, no=no, drop=drop)
        return AccessOutcome("\n".join(table.changes + table.warnings), issue(self.store), table.proposals)

    def _members(self) -> list[Person]:
        return [person for person in everyone(self.store).values() if not person.removed]

    def _issued(self, lines: list[str]) -> AccessOutcome:
        return AccessOutcome("\n".join(lines), issue(self.store))
