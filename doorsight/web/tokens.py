"""Things that an open dialog comes back for, such as an upload."""

import secrets
import time
from typing import TypeVar

from doorsight.site.store import Outdated, Store

Item = TypeVar("Item")

KEPT_FOR = 900.0  # seconds


class Tokens:
    """Each item is kept under a random token, which works only for the admin who was given it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._items: dict[tuple[str, str], tuple[float, object]] = {}  # by admin and token, with when each was added

    def add(self, item: object) -> str:
        token = secrets.token_hex(8)
        self._items[self._store.who, token] = time.monotonic(), item
        return token

    def get(self, token: str, kind: type[Item]) -> Item:
        _, item = self._items.get((self._store.who, token), (0, None))
        if not isinstance(item, kind):
            raise Outdated("That is out of date; close this, and start again.")
        return item

    def take(self, token: str, kind: type[Item]) -> Item:
        item = self.get(token, kind)
        self._items.pop((self._store.who, token), None)
        return item

    def expire(self, seconds: float = KEPT_FOR) -> None:
        for key, (added, _) in list(self._items.items()):
            if time.monotonic() - added >= seconds:
                self._items.pop(key, None)
