"""Taking up `access.csv`, which only proposes.

What it says of a person counts where that differs from what it said last. An edit that narrows their access applies at
once, and so do a newcomer's first rules. One that widens it waits for a yes.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from doorsight.edge.access import Rules
from doorsight.site.access.compare import widens
from doorsight.site.access.facts import set_rules, set_suspended
from doorsight.site.access.rules import NOWHERE, describe_change
from doorsight.site.access.sheet import Sheet, sheet_path, unread_tables
from doorsight.site.access.table_rows import EVERYONE, TableRow, keep_rows, read_rows
from doorsight.site.changes import Change
from doorsight.site.people import Person, decode_rules, default_rules, encode_rules, everyone
from doorsight.site.store import Store

Approval = bool | Collection[str]  # all proposals or none, or those that were shown

IN_FILE = "in access.csv"


class Entry(NamedTuple):
    """What the table says of one person, or of everyone."""

    suspended: bool = False
    rules: Rules = ()


@dataclass(frozen=True)
class Edit:
    """A change in the table to either the suspension or the rules of one person."""

    person: Person | None  # None stands for everyone who has no row
    suspended: bool | None = None
    rules: Rules | None = None
    is_news: bool = True  # False if the record says the same already
    proposal: str | None = None  # what a yes would allow, if it needs one


@dataclass(frozen=True)
class TableOutcome:
    changes: list[str] = field(default_factory=list)
    proposals: list[str] = field(default_factory=list)  # those that wait for a yes
    warnings: list[str] = field(default_factory=list)


def is_table_missing(store: Store) -> bool:
    """Whether there was one, which is now gone or empty."""
    return bool(store.value("SELECT 1 FROM table_rows")) and Sheet.read(store.people_folder) is None


def missing_table(store: Store, consequence: str) -> str:
    return (
        f"{sheet_path(store.people_folder)} is gone or empty, {consequence}: put it back, "
        "or drop what it said with `doorsight train --unset access`."
    )


def pending_edits(store: Store) -> list[Edit]:
    """What the table says that is not in force. It changes nothing."""
    sheet = Sheet.read(store.people_folder)
    with store.reading():
        return [edit for edit in _edits(store, read_rows(store, sheet)) if edit.is_news] if sheet else []


def take_up_table(
    store: Store, *, yes: Approval = False, no: Collection[str] = (), drop: bool = False, only: Person | None = None
) -> TableOutcome:
    """`no` holds proposals that are not to be made again. With `drop`, a missing table counts as an empty one.

    With `only`, no edit is taken up but those that bear on that person.
    """
    folder = store.people_folder
    sheet = Sheet.read(folder)
    outcome = TableOutcome(warnings=unread_tables(store.folder, folder))
    if sheet is None and not drop:
        if is_table_missing(store):
            outcome.warnings.append(missing_table(store, "so its rules stay as they were"))
        return outcome
    with store.writing():
        rows = read_rows(store, sheet) if sheet else {}
        for edit in _edits(store, rows):
            if only and edit.person and edit.person.id != only.id:
                continue
            is_approved = yes if isinstance(yes, bool) else edit.proposal in yes
            if edit.proposal in no:
                _remember(store, edit)
            elif edit.proposal and not is_approved:
                outcome.proposals.append(edit.proposal)
            else:
                _remember(store, edit)
                if edit.is_news:
                    outcome.changes.append(str(_apply(store, edit)))
        # A table that is gone stays on record, and so is still missed, until all that it said has been dropped.
        if sheet or not outcome.proposals:
            keep_rows(store, rows)
    return outcome


def _edits(store: Store, rows: dict[str, TableRow]) -> list[Edit]:
    """The differences between these rows and what the table said when it was last taken up."""
    before = {
        person_id: Entry(bool(suspended), decode_rules(rules))
        for person_id, suspended, rules in store.rows("SELECT person, suspended, rules FROM table_entries")
    }
    now = entries_in(rows.values())
    edits = []

    default = default_rules(store)
    new_default = default
    wanted = now.get(EVERYONE, Entry()).rules
    if set(wanted) != set(before.get(EVERYONE, Entry()).rules):
        new_default = wanted
        proposal = _proposal("Everyone who has no row", default, wanted) if widens(default, wanted) else None
        edits.append(Edit(None, rules=wanted, is_news=set(wanted) != set(default), proposal=proposal))

    for person in everyone(store).values():
        old = before.get(person.id, Entry())
        new = now.get(person.id, Entry())
        if new.suspended != old.suspended:
            edits.append(_suspension_edit(person, new.suspended))
        if set(new.rules) != set(old.rules):
            edits.append(_rules_edit(person, new.rules, default, new_default))
    return edits


def entries_in(rows: Collection[TableRow]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for row in rows:
        if row.person:
            suspended, rules = entries.get(row.person, Entry())
            if row.rule and row.rule not in rules:
                rules += (row.rule,)
            entries[row.person] = Entry(suspended or row.suspends, rules)
    if entries.get(EVERYONE, Entry()).suspended:
        entries[EVERYONE] = Entry(rules=(NOWHERE,))
    return entries


def _suspension_edit(person: Person, suspended: bool) -> Edit:
    if person.suspended and not suspended:
        return Edit(person, suspended=False, proposal=f"{person.name} would no longer be suspended")
    return Edit(person, suspended=suspended, is_news=suspended != person.suspended)


def _rules_edit(person: Person, rules: Rules, default: Rules, new_default: Rules) -> Edit:
    # The rows of someone who was removed may be tidied away. Their limits stay, in case they come back.
    if set(rules) == set(person.rules) or (person.removed and not rules):
        return Edit(person, rules=rules, is_news=False)
    old = person.rules or default
    new = rules or new_default
    are_first_rules = not person.had_key and not person.rules
    # Whoever loses their row falls to the rules for everyone, also while a change to those waits.
    is_wider = widens(old, new) or (not rules and widens(old, default))
    if is_wider and not are_first_rules:
        return Edit(person, rules=rules, proposal=_proposal(person.name, old, new))
    return Edit(person, rules=rules)


def _proposal(name: str, old: Rules, new: Rules) -> str:
    return f"{name} would gain access: {describe_change(old, new)}"


def _apply(store: Store, edit: Edit) -> Change:
    if edit.rules is not None:
        return set_rules(store, edit.person, edit.rules)
    assert edit.person and edit.suspended is not None
    return set_suspended(store, edit.person, edit.suspended, IN_FILE)


def _remember(store: Store, edit: Edit) -> None:
    """Note that the table has said this, so that it is no edit the next time."""
    person_id = edit.person.id if edit.person else EVERYONE
    store.execute("INSERT OR IGNORE INTO table_entries VALUES (?, 0, '[]')", person_id)
    if edit.rules is None:
        store.execute("UPDATE table_entries SET suspended = ? WHERE person = ?", edit.suspended, person_id)
    else:
        store.execute("UPDATE table_entries SET rules = ? WHERE person = ?", encode_rules(edit.rules), person_id)
