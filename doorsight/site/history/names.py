"""Whom a name in an event stood for, and what that person is called today."""

from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

from doorsight.edge.text import folded
from doorsight.trainer.state.record import Identity, read_outline, trained_in

FOREVER = datetime.max.replace(tzinfo=timezone.utc)


class Names:
    def __init__(self, identities: Iterable[Identity]) -> None:
        self.today: dict[str, str] = {}  # by id
        self._holders: dict[str, list[tuple[datetime, str]]] = {}  # by folded name: who had it, and until when
        for identity in identities:
            self.today |= dict.fromkeys(identity.ids, identity.name)
            for name, until in (*identity.former_names.items(), (identity.name, FOREVER)):
                self._holders.setdefault(folded(name), []).append((until, identity.id))

    @classmethod
    def of(cls, site: Path) -> "Names":
        """The bundle that was trained last has the last word."""
        records = sorted(map(read_outline, trained_in(site)), key=lambda record: record.created)
        return cls(identity for record in records for identity in record.everyone)

    def id_of(self, name: str, time: datetime = FOREVER) -> str | None:
        """Who had the name at that time, or else who had it last. A door may go on using one that was given up."""
        holders = sorted(self._holders.get(folded(name), ()))
        return next((holder for until, holder in holders if time <= until), holders[-1][1] if holders else None)

    def ids_of(self, name: str) -> list[str]:
        """Every id of the person who has this name, or had it last."""
        today = self.today.get(self.id_of(name) or "")
        return [each for each, called in self.today.items() if called == today]
