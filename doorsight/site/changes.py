"""The log of changes to people and access. Each line is written in the transaction of its change."""

import time
from datetime import datetime, timezone

import msgspec

from doorsight.site.people import Person
from doorsight.site.store import Store


class Change(msgspec.Struct, frozen=True):
    action: str  # such as "enrolled", "lost key", "removed", "renamed", "merged", "suspended" or "access changed"
    person: str | None  # the name at the time; an erasure has none
    person_id: str | None
    was: str | None  # the name before
    time: datetime
    detail: str | None
    who: str

    def __str__(self) -> str:
        return f"{self.person}: {self.text}" if self.person else self.text[0].upper() + self.text[1:]

    @property
    def text(self) -> str:
        if self.was:
            return f"{self.action}: {self.was} {'into' if self.action == 'merged' else 'to'} {self.person}"
        action = "someone was erased" if self.action == "erased" else self.action
        return f"{action} ({self.detail})" if self.detail else action


def log_change(
    store: Store, action: str, person: Person | None, *, was: str | None = None, detail: str | None = None
) -> Change:
    now = time.time()
    person_id = person.id if person else None
    name = person.name if person else None
    store.execute(
        "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)", now, store.who, action, person_id, name, was, detail
    )
    return Change(action, name, person_id, was, datetime.fromtimestamp(now, timezone.utc), detail, store.who)


def read_changes(store: Store, since: float = 0, until: float = float("inf")) -> list[Change]:
    """The oldest first."""
    rows = store.rows("SELECT * FROM changes WHERE time BETWEEN ? AND ? ORDER BY time, rowid", since, until)
    return [
        Change(
            action=row["action"],
            person=row["name"],
            person_id=row["person"],
            was=row["was"],
            time=datetime.fromtimestamp(row["time"], timezone.utc),
            detail=row["detail"],
            who=row["who"],
        )
        for row in rows
    ]
