"""Who may enter where and when: the bundle's rules, the log's suspensions, and access.csv for those in no bundle."""

from doorsight.edge.access import Keyholder, Policy, Rules
from doorsight.edge.errors import DoorsightError
from doorsight.site.access.rules import NOWHERE
from doorsight.site.access.sheet import Sheet
from doorsight.site.access.table import Entry, entries_in
from doorsight.site.access.table_rows import EVERYONE, keep_rows, read_rows
from doorsight.site.migration.formats import OlderSite
from doorsight.site.migration.people import Owners
from doorsight.site.people import encode_rules, everyone
from doorsight.site.store import Store


def import_access(store: Store, site: OlderSite, owners: Owners, in_force: list[Policy]) -> None:
    """The table counts as having said what is in force, so that an edit which was never published is one still."""
    table = _read_table(store)
    suspended_in_log = _suspended_in_log(site, owners)
    access_changes = [change for change in site.log.changes if change.action == "access changed"]
    had_limits = {owners.get(change.person_id) if change.person_id else EVERYONE for change in access_changes}

    def written_rules(person_id: str) -> Rules:
        if table is None:  # Limits that can't be read are not lifted.
            return (NOWHERE,) if person_id in had_limits else ()
        return table.get(person_id, Entry()).rules

    def note_entry(person_id: str, suspended: bool, rules: Rules) -> None:
        if suspended or rules:
            store.execute("INSERT INTO table_entries VALUES (?, ?, ?)", person_id, suspended, encode_rules(rules))

    default = in_force[0].default if in_force else written_rules(EVERYONE)
    store.set_setting("default_rules", encode_rules(default))
    note_entry(EVERYONE, False, default)
    zones = [policy.timezone for policy in in_force if policy.needs_clock]
    store.set_setting("timezone", zones[0] if zones else site.settings.timezone)

    for person in everyone(store).values():
        is_suspended_in_table = table is not None and table.get(person.id, Entry()).suspended
        keyholders = [policy.keyholders[person.id] for policy in in_force if person.id in policy.keyholders]
        keyholders = keyholders or [Keyholder(person.name, written_rules(person.id), is_suspended_in_table)]
        rules = keyholders[0].rules
        is_suspended = person.id in suspended_in_log or any(keyholder.suspended for keyholder in keyholders)
        statement = "UPDATE people SET suspended = ?, rules = ? WHERE id = ?"
        store.execute(statement, is_suspended, encode_rules(rules), person.id)
        # A table that lacks a suspension, as an old copy does, is not to propose ending it.
        note_entry(person.id, is_suspended and is_suspended_in_table, rules)


def _read_table(store: Store) -> dict[str, Entry] | None:
    """None if it is gone, or has a mistake. The next sync names that."""
    try:
        sheet = Sheet.read(store.people_folder)
        if sheet is None:
            return None
        rows = read_rows(store, sheet)
    except DoorsightError:
        return None
    keep_rows(store, rows)
    return entries_in(rows.values())


def _suspended_in_log(site: OlderSite, owners: Owners) -> set[str]:
    """Of two who were merged, either may have been suspended."""
    latest = {
        change.person_id: change.action for change in site.log.changes if change.action in ("suspended", "resumed")
    }
    return {owner for person_id, owner in owners.items() if latest.get(person_id) == "suspended"}
