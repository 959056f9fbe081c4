"""Where the page listens for other devices, and the address by which they reach it."""

import re
import socket
from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.bus.protocol import is_loopback
from doorsight.edge.errors import DoorsightError
from doorsight.site.store import Store

PORT = 8443
SIGN_IN = "/sign-in/"
EVERY_ADDRESS = ("", "0.0.0.0", "[::]")
HOST_AND_PORT = r"(?P<host>[a-z0-9.-]*|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    origin: str | None = None
    cert: Path | None = None
    key: Path | None = None

    @classmethod
    def parse(
        cls, address: str, origin: str | None = None, cert: Path | None = None, key: Path | None = None
    ) -> "Listening":
        found = re.fullmatch(HOST_AND_PORT, f":{address}" if address.isdecimal() else address.lower())
        if not address or not found or int(found["port"] or PORT) > 65535:
            raise DoorsightError(f"{address!r} is no address to listen at: write it like :8443 or 192.168.1.20:8443.")
        if key and not cert:
            raise DoorsightError("--key goes with --cert.")
        return cls(found["host"], int(found["port"] or PORT), origin and _checked_origin(origin), cert, key)

    @property
    def is_behind_proxy(self) -> bool:
        """Only then is the last hop not encrypted, and it does not leave this computer."""
        return bool(self.origin) and not self.cert and is_loopback(self.host)

    def origin_at(self, port: int) -> str:
        host = _own_name() if self.host in EVERY_ADDRESS else self.host
        return self.origin or f"https://{host}:{port}".removesuffix(":443")


def sign_in_link(store: Store, secret: str) -> str:
    origin = store.setting("page_origin") or Listening("", PORT).origin_at(PORT)
    return f"{origin}{SIGN_IN}{secret}"


def _checked_origin(typed: str) -> str:
    """As a browser writes it."""
    origin = typed.lower().removesuffix("/").removesuffix(":443")
    found = re.fullmatch(f"https://{HOST_AND_PORT}", origin)
    if not found or not found["host"]:
        raise DoorsightError(f"{typed!r} is no origin: write it like https://club.example.org, with https and no path.")
    return origin


def _own_name() -> str:
    name = socket.gethostname().lower()
    return name if "." in name else f"{name}.local"
