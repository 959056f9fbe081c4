"""One line of a site's history, and its forms for a person, a program and a spreadsheet."""

from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

import msgspec

from doorsight.edge.events import Event
from doorsight.edge.system.files import check_target
from doorsight.edge.text import as_cell, printable
from doorsight.site.access.sheet import save_sheet

COLUMNS = ("date", "time", "door", "person", "type", "opened", "what", "seq", "utc")


class Entry(msgspec.Struct, frozen=True):
    time: datetime  # in the site's zone
    door: str | None  # a change has none
    type: str  # an event's type, "gap" or "change"
    person: str | None  # as they are called today
    opened: bool | None  # None if no relay has said
    text: str  # what happened, and why
    event: Event | None = None  # as the door sent it
    person_id: str | None = None
    who: str | None = None  # made the change

    def __str__(self) -> str:
        when = self.time.isoformat(" ")[:19]
        return printable(f"{when}  {self.door or '':<8}  {self.person or '':<20}  {self.story}")

    @property
    def story(self) -> str:
        return f"{self.text}, by {self.who}" if self.who else self.text

    def to_json(self) -> str:
        """The event's own fields, and more. A line that is no event still has `door`, `seq` and `time`."""
        fields = {"door": self.door, "seq": None, "time": self._utc}
        if self.event:
            fields = msgspec.structs.asdict(self.event)
        more = {"type": self.type, "person": self.person, "opened": self.opened, "text": self.text, "who": self.who}
        return msgspec.json.encode(fields | more | {"local_time": self.time}).decode()

    def cells(self) -> list[object]:
        day, clock = self.time.isoformat()[:19].split("T")
        opened = {True: "yes", False: "no", None: ""}[self.opened]
        seq = self.event.seq if self.event else None
        return [day, clock, *map(as_cell, (self.door, self.person, self.type, opened, self.story)), seq, self._utc]

    @property
    def _utc(self) -> str:
        return self.time.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def save_csv(entries: Iterable[Entry], path: Path) -> None:
    """It replaces only an earlier export: `access.csv` is a CSV file too."""
    start = ",".join(COLUMNS[:3]).encode()
    check_target(path, (start, start.replace(b",", b";")))
    save_sheet(path, COLUMNS, (entry.cells() for entry in entries))
