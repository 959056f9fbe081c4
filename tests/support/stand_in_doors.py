"""Doors with the real sockets, keys and journal, but with no camera and no models: they only note each manifest.

Run as a program with a site's folder and doors' names, it serves those, and each sees someone once a second.
"""

import io
import sys
import threading
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path

import doorsight as api
from doorsight.edge.bundle.format import MANIFEST, SIGNATURE, VERSION, Sealed, read_sealed
from doorsight.edge.bus.publisher import Publisher
from doorsight.edge.bus.settings import BusSettings
from doorsight.edge.events import Decision
from doorsight.edge.remote import requests

BEAT = 0.05  # seconds; a frame loop's turn


class StandIn:
    def __init__(self, site: Path, name: str) -> None:
        self._run(read_sealed(site / "door.bundle"))
        self.publisher = Publisher("tcp://127.0.0.1:*", settings=BusSettings(keys=site / "keys" / f"{name}.door"))
        self._parts: dict[str, bytes] = {}
        self.beat()
        self.publisher.serve(
            {
                requests.Describe: lambda *_: self._describe(),
                requests.ReadManifest: lambda *_: self.sealed,
                requests.Prepare: lambda request, _: self._prepare(request),
                requests.Put: lambda request, _: self._put(request),
                requests.Install: lambda request, _: self._install(request),
            }
        )
        api.Doors(site).set_address(name, self.publisher.endpoint)

    def beat(self) -> None:
        self.publisher.status(camera="ok", fps=20, bundle=self.id)

    def see(self) -> None:
        self.publisher.publish(Decision("unknown", None, 0.1, "unchecked", 1, (0, 0, 9, 9)), self.id)

    def _run(self, sealed: Sealed) -> None:
        self.sealed = sealed
        self.manifest = sealed.manifest()
        self.id = sealed.id

    def _describe(self) -> requests.DoorState:
        now = datetime.now(timezone.utc)
        return requests.DoorState(
            self.publisher.latest_status, self.id, self.manifest.revision, None, now, True, {}, "", [], VERSION, False
        )

    def _prepare(self, request: requests.Prepare) -> requests.Held:
        self._parts = {}
        return requests.Held(
            {each: size for each, size in request.sizes.items() if each in self.manifest.files.values()}
        )

    def _put(self, request: requests.Put) -> requests.Done:
        self._parts[request.digest] = self._parts.get(request.digest, b"") + request.data
        return requests.Done()

    def _install(self, request: requests.Install) -> requests.Done:
        with zipfile.ZipFile(io.BytesIO(self._parts[request.policy])) as policy:
            self._run(Sealed(policy.read(MANIFEST), policy.read(SIGNATURE)))
        return requests.Done()


@contextmanager
def stand_ins(site: Path, names: Sequence[str]) -> Iterator[list[StandIn]]:
    doors, stop = [StandIn(site, name) for name in names], threading.Event()

    def loop() -> None:
        seen_at = 0.0
        while not stop.wait(BEAT):
            is_due = time.monotonic() > seen_at + 1
            seen_at = time.monotonic() if is_due else seen_at
            for door in doors:
                door.beat()
                if is_due:
                    door.see()

    with ExitStack() as stack:
        for door in doors:
            stack.enter_context(door.publisher)
        (thread := threading.Thread(target=loop)).start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield doors


if __name__ == "__main__":
    with stand_ins(Path(sys.argv[1]), sys.argv[2:]):
        print("ready", flush=True)
        threading.Event().wait()
