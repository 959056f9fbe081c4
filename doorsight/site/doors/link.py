"""The workstation's connection to one door. It blocks, so each door gets a thread of its own."""

import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import zmq

from doorsight.edge.bus.client import PATIENCE, Answer, Client, Feed, KeysRejected, Refused, Unintelligible, Unreachable
from doorsight.edge.bus.keys import Keys, load_keys
from doorsight.edge.bus.protocol import Endpoint, Request
from doorsight.edge.errors import DoorsightError, TransferError
from doorsight.edge.events import Status, from_frames

LONG_PATIENCE = 900.0  # seconds; for new models, which a Jetson first has to compile
UPDATE_STEP = "firmware_scripts/set_up_door.sh NAME USER@HOST"


class NeedsUpdate(DoorsightError):
    """The door runs another release than the workstation."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"It runs another release of doorsight: update this door with `{UPDATE_STEP}`. {cause}")


class Link:
    """Connects at the first request, and again after a failure."""

    def __init__(
        self, door: str, endpoint: Endpoint, key_file: Path, timeout: float, stop: threading.Event | None = None
    ) -> None:
        self.door = door
        self.endpoint = endpoint
        self._key_file = key_file
        self._timeout = timeout
        self._stop = stop
        self._client: Client | None = None

    def ask(self, request: Request, kind: type[Answer], patience: float = PATIENCE) -> Answer:
        client = self._client or self._connect()
        try:
            return client.ask(request, kind, patience)
        except Unintelligible as error:
            raise NeedsUpdate(str(error)) from error
        except (Refused, TransferError):
            raise
        except BaseException:
            self.close()  # Otherwise a late answer could pass for another's.
            raise

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _connect(self) -> Client:
        keys = load_keys(self._key_file, "workstation")
        live = _resolved(self.endpoint)
        if self.door not in keys.peers:
            raise DoorsightError(
                f"{self._key_file} does not list this door, and may be an older copy: put the latest keys back, "
                f"or give the door new ones with `{UPDATE_STEP}`."
            )
        port = live.catchup(self._status(live, keys).catchup_port)
        self._client = Client(zmq.Context.instance(), port, keys, self.door, self._stop)
        try:
            self._client.await_connection(self._timeout)
        except Unreachable as error:
            self.close()
            raise Unreachable(f"Its request port {port} does not answer: let it through the firewall.") from error
        return self._client

    def _status(self, live: Endpoint, keys: Keys) -> Status:
        """A door greets each new subscriber with one, and it names the request port."""
        with closing(Feed(zmq.Context.instance(), live, keys, self.door, self._stop)) as feed:
            try:
                feed.await_connection(self._timeout)
            except KeysRejected as error:
                raise KeysRejected(
                    f"What answers at {self.endpoint} is another door, has other keys or none, or runs an old release: "
                    f"check the address, or update this door with `{UPDATE_STEP}`."
                ) from error
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline:
                with suppress(ValueError):
                    message = from_frames(feed.receive(deadline))
                    if isinstance(message, Status):
                        return message
        raise NeedsUpdate("The door's status can't be read.")


def _resolved(endpoint: Endpoint) -> Endpoint:
    """libzmq would look a name up on the one thread that serves all doors, and a dead door's name can take long."""
    if endpoint.path or endpoint.is_ipv6:
        return endpoint
    try:
        return replace(endpoint, host=socket.gethostbyname(endpoint.host))
    except (OSError, UnicodeError) as error:
        raise Unreachable(
            f"Can't find {endpoint.host} on the network: check the name, and the door's power."
        ) from error
