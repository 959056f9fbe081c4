"""The first step of an erasure, which needs nothing but the record."""

from collections.abc import Collection

from doorsight.site.bundle import issue
from doorsight.site.changes import log_change
from doorsight.site.store import Store


def bury(store: Store, ids: Collection[str]) -> None:
    """From here on these ids open no door, and no event of theirs is kept. Their people's rows go last of all."""
    with store.writing():
        new = [person_id for person_id in ids if store.execute("INSERT OR IGNORE INTO erased VALUES (?)", person_id)]
        store.execute("UPDATE people SET removed = 1 WHERE id IN erased")
        store.execute("INSERT OR IGNORE INTO erased SELECT id FROM merged_ids WHERE person IN erased")
        store.execute("DELETE FROM events WHERE person_id IN erased")
        if new:
            log_change(store, "erased", None)
    issue(store)
