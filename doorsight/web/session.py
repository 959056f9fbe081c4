"""What the server keeps between requests, all in memory. What lasts is the site's."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from doorsight.edge.tools.forget import Erasure
from doorsight.site.findings import Findings
from doorsight.site.site import Site
from doorsight.site.store import Outdated
from doorsight.site.undo import ChangeResult
from doorsight.web.door_watch import DoorWatch
from doorsight.web.images import Pictures
from doorsight.web.jobs import Jobs, PageReply

Item = TypeVar("Item")

PATIENCE = 5.0  # seconds for which a change waits for a training


class Tokens(Generic[Item]):
    """Things that one browser tab may come back for, and no other tab knows of."""

    def __init__(self, when_gone: str) -> None:
        self._items: dict[str, Item] = {}
        self._when_gone = when_gone

    def add(self, item: Item) -> str:
        token = secrets.token_hex(8)
        self._items[token] = item
        return token

    def get(self, token: str) -> Item:
        if (item := self._items.get(token)) is None:
            raise Outdated(self._when_gone)
        return item

    def drop(self, token: str) -> None:
        self._items.pop(token, None)

    def clear(self) -> None:
        self._items.clear()


class Session:
    def __init__(self, bundle: Path) -> None:
        self.site = Site(bundle, patience=PATIENCE)
        self.doors = DoorWatch(self.site.store)
        self.jobs = Jobs()
        self.pictures = Pictures()
        self.undos = Tokens[list[Callable[[], None]]]("That can no longer be undone.")
        self.erasures = Tokens[Erasure]("That list is out of date; press Erase again to see what would go.")
        self._record: Findings | None = None

    @property
    def record(self) -> Findings:
        """As it is on disk, where `train` and `forget` may replace it at any time."""
        if (record := self.site.record) is not self._record:
            self.pictures.reset(record)
            self._record = record
        return record

    def undoable(self, *outcomes: ChangeResult, dialog: str | None = None) -> PageReply:
        """One reply for changes that were made in this order. It has the words of the last."""
        steps = [outcome.undo for outcome in outcomes if outcome.undo]
        return PageReply(outcomes[-1].text, undo=self.undos.add(steps) if steps else None, dialog=dialog)

    def undo(self, tokens: Sequence[str]) -> None:
        with self.site.locked():
            for token in reversed(tokens):
                for step in reversed(self.undos.get(token)):
                    step()
                self.undos.drop(token)

    def forget(self) -> None:
        """Let go of all that may hold the face of someone who was erased."""
        self.undos.clear()
        self.erasures.clear()
        self.pictures.reset(self.site.record)
