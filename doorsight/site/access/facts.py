"""Changing one of the facts that decide whether a person may enter, with its line in the log."""

from dataclasses import replace

from doorsight.edge.access import Rules
from doorsight.site.access.rules import describe, describe_in_force
from doorsight.site.changes import Change, log_change
from doorsight.site.people import Person, encode_rules, set_name
from doorsight.site.store import Store


def set_suspended(store: Store, person: Person, suspended: bool, detail: str | None = None) -> Change:
    with store.writing():
        store.execute("UPDATE people SET suspended = ? WHERE id = ?", suspended, person.id)
        return log_change(store, "suspended" if suspended else "resumed", person, detail=detail)


def set_removed(store: Store, person: Person, removed: bool, detail: str | None = None) -> Change:
    with store.writing():
        store.execute("UPDATE people SET removed = ? WHERE id = ?", removed, person.id)
        return log_change(store, "removed" if removed else "reinstated", person, detail=detail)


def give_name(store: Store, person: Person, name: str, namesake: Person | None) -> None:
    """`namesake` is a member who has the name now, and whose photos have gone. They are removed."""
    with store.writing():
        if namesake:
            set_removed(store, namesake, True, "their photos had gone, and their name passed on")
        set_name(store, person, name)
        log_change(store, "renamed", replace(person, name=name), was=person.name)


def set_rules(store: Store, person: Person | None, rules: Rules) -> Change:
    """With no person, they are the rules for everyone who has none."""
    with store.writing():
        if person is None:
            store.set_setting("default_rules", encode_rules(rules))
            detail = f"everyone who has no row: {describe_in_force(rules)}"
        else:
            store.execute("UPDATE people SET rules = ? WHERE id = ?", encode_rules(rules), person.id)
            detail = describe(rules)
        return log_change(store, "access changed", person, detail=detail)
