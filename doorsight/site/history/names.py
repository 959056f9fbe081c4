"""Whom a name or an id from a door stands for, and what that person is called today."""

import math
from functools import cached_property

from doorsight.edge.text import folded
from doorsight.site.store import Store


class Names:
    """Each part is read from the record when it is first needed."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def today(self) -> dict[str, str]:
        """By id, also by one that was merged into another."""
        merged = "SELECT merged_ids.id, name FROM merged_ids JOIN people ON people.id = person"
        return dict(map(tuple, self._store.rows(f"SELECT id, name FROM people UNION {merged}")))

    @cached_property
    def erased(self) -> set[str]:
        return set(self._store.column("SELECT id FROM erased"))

    def id_of(self, name: str, at: float = math.inf) -> str | None:
        """Who had the name at that time, or else who had it last. A door may go on using one that was given up."""
        holders = self._holders.get(folded(name), [])
        for until, holder in holders:
            if at <= until:
                return holder
        return holders[-1][1] if holders else None

    def is_erased(self, name: str | None, person_id: str | None) -> bool:
        """An erasure leaves no name to look for. So a name with no id counts as erased if the site knows it nowhere."""
        if person_id or not name or not self.erased:
            return person_id in self.erased
        return folded(name) not in self._holders and folded(name) not in self._in_history

    def strays(self, name: str) -> tuple[list[str], list[str]]:
        """For events under this name that are of no one in the record: the ids, and the spellings that have no id."""
        found = self._in_history.get(folded(name), [])
        ids = [person_id for _, person_id in found if person_id and person_id not in self.today]
        return ids, [spelling for spelling, person_id in found if not person_id]

    @cached_property
    def _holders(self) -> dict[str, list[tuple[float, str]]]:
        """By folded name: who had it, and until when."""
        holders: dict[str, list[tuple[float, str]]] = {}
        for name, until, person_id in self._store.rows("SELECT folded, until, person FROM former_names ORDER BY until"):
            holders.setdefault(name, []).append((until, person_id))
        for name, person_id in self._store.rows("SELECT folded, id FROM people ORDER BY removed"):
            holders.setdefault(name, []).append((math.inf, person_id))
        return holders

    @cached_property
    def _in_history(self) -> dict[str, list[tuple[str, str | None]]]:
        found: dict[str, list[tuple[str, str | None]]] = {}
        query = "SELECT DISTINCT person, person_id FROM events WHERE person IS NOT NULL"
        for name, person_id in self._store.rows(query):
            found.setdefault(folded(name), []).append((name, person_id))
        return found
