"""One line of a site's history, and its forms for a person, a program and a spreadsheet."""

import codecs
import csv
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

import msgspec

from doorsight.edge.events import Event
from doorsight.edge.system.files import check_target, replacing
from doorsight.edge.text import as_cell, printable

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
        """The event's own fields, and more. A line that is no event has the chief ones too."""
        own = msgspec.structs.asdict(self.event) if self.event else {"door": self.door, "seq": None, "time": self._utc}
        more = {"type": self.type, "person": self.person, "opened": self.opened, "text": self.text, "who": self.who}
        return msgspec.json.encode(own | more | {"local_time": self.time}).decode()

    def cells(self) -> list[object]:
        day, clock = self.time.isoformat()[:19].split("T")
        opened, seq = {True: "yes", False: "no", None: ""}[self.opened], self.event and self.event.seq
        return [day, clock, *map(as_cell, (self.door, self.person, self.type, opened, self.story)), seq, self._utc]

    @property
    def _utc(self) -> str:
        return self.time.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def save_csv(entries: Iterable[Entry], path: Path) -> None:
    """It replaces only an earlier export: `access.csv` is a CSV file too."""
    start = ",".join(COLUMNS[:3]).encode()
    check_target(path, (start, start.replace(b",", b";")))
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel garbles names beyond ASCII
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(COLUMNS)
        writer.writerows(entry.cells() for entry in entries)
