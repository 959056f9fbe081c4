"""The people in a site's record, and the one place where a typed name becomes one of them."""

import secrets
import sqlite3
import time
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import msgspec

from doorsight.edge.access import Rules
from doorsight.edge.errors import DoorsightError
from doorsight.edge.text import did_you_mean, folded
from doorsight.site.store import Store

ID_BYTES = 8


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    removed: bool = False
    suspended: bool = False
    lapsed: bool = False
    rules: Rules = ()
    had_key: bool = False
    number: str | None = None
    card: str | None = None
    paid_until: date | None = None

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Person":
        return cls(
            id=row["id"],
            name=row["name"],
            removed=bool(row["removed"]),
            suspended=bool(row["suspended"]),
            lapsed=bool(row["lapsed"]),
            rules=decode_rules(row["rules"]),
            had_key=bool(row["had_key"]),
            number=row["number"],
            card=row["card"],
            paid_until=date.fromisoformat(row["paid_until"]) if row["paid_until"] else None,
        )


@lru_cache(maxsize=4096)  # Many people have the same rules.
def decode_rules(text: str) -> Rules:
    return msgspec.json.decode(text, type=Rules)


def encode_rules(rules: Rules) -> str:
    return msgspec.json.encode(rules).decode()


def default_rules(store: Store) -> Rules:
    """The rules for everyone who has none of their own."""
    return decode_rules(store.setting("default_rules"))


def everyone(store: Store) -> dict[str, Person]:
    """All people, also the removed. They are keyed by id, in the order of their names."""
    return {row["id"]: Person.of(row) for row in store.rows("SELECT * FROM people ORDER BY name, id")}


def person_with_id(store: Store, person_id: str | None) -> Person | None:
    rows = store.rows("SELECT * FROM people WHERE id = ?", person_id)
    return Person.of(rows[0]) if rows else None


def called(store: Store, typed: str) -> list[Person]:
    """All who have this name now. One who is not removed comes first, and then the latest."""
    rows = store.rows("SELECT * FROM people WHERE folded = ? ORDER BY removed, rowid DESC", folded(typed))
    return [Person.of(row) for row in rows]


def member_called(store: Store, typed: str) -> Person | None:
    """The one person of this name who is not removed."""
    return next((person for person in called(store, typed) if not person.removed), None)


def once_called(store: Store, typed: str) -> Person | None:
    """Whoever gave up this name last."""
    person_id = store.value("SELECT person FROM former_names WHERE folded = ? ORDER BY until DESC", folded(typed))
    return person_with_id(store, person_id)


def find(store: Store, typed: str) -> Person | None:
    """The person with this id, or else with this name."""
    return person_with_id(store, typed) or next(iter(called(store, typed)), None)


def unknown_name(store: Store, typed: str) -> DoorsightError:
    person = once_called(store, typed)
    if person:
        return DoorsightError(f"No one is called {typed!r} any more; they are now called {person.name!r}.")
    known = {row["folded"]: row["name"] for row in store.rows("SELECT folded, name FROM people")}
    return DoorsightError(f"No one is called {typed!r}; {did_you_mean(typed, known)}")


def new_id() -> str:
    return secrets.token_hex(ID_BYTES)


def add_person(store: Store, name: str, *, person_id: str | None = None, removed: bool = False) -> Person:
    person = Person(person_id or new_id(), name, removed)
    statement = "INSERT INTO people (id, name, folded, removed) VALUES (?, ?, ?, ?)"
    store.execute(statement, person.id, name, folded(name), removed)
    return person


def set_name(store: Store, person: Person, name: str) -> None:
    with store.writing():
        store.execute("UPDATE people SET name = ?, folded = ? WHERE id = ?", name, folded(name), person.id)
        add_former_name(store, person.id, person.name, time.time())
        store.execute("DELETE FROM former_names WHERE person = ? AND folded = ?", person.id, folded(name))


def add_former_name(store: Store, person_id: str, name: str, until: float) -> None:
    store.execute("INSERT OR REPLACE INTO former_names VALUES (?, ?, ?, ?)", person_id, name, folded(name), until)


def names_of(store: Store, person: Person) -> list[str]:
    """Their name, and those that they had before."""
    return [person.name, *store.column("SELECT name FROM former_names WHERE person = ?", person.id)]


def ids_of(store: Store, person: Person) -> list[str]:
    return [person.id, *store.column("SELECT id FROM merged_ids WHERE person = ?", person.id)]


def drop_empty_people(store: Store) -> None:
    """Delete those who never had a key, whose photos have gone again, and of whom nothing else is known."""
    store.execute(
        """DELETE FROM people WHERE NOT (had_key OR suspended OR lapsed) AND rules = '[]' AND number IS NULL
        AND card IS NULL
        AND id NOT IN (SELECT person FROM photos UNION SELECT person FROM table_entries UNION SELECT id FROM erased)"""
    )
