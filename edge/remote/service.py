"""Answering the workstation. Whatever waits for the disk runs on a thread of its own, so no decision waits for it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec import Struct

from doorsight.edge.bundle.format import VERSION
from doorsight.edge.bus.server import Handler
from doorsight.edge.cameras.frame import Frame
from doorsight.edge.errors import DoorsightError
from doorsight.edge.loop import FrameLoop
from doorsight.edge.panel.cards import EncryptedCard, ReadCard
from doorsight.edge.remote import requests, sightings
from doorsight.edge.remote.erasing import erase, people_held
from doorsight.edge.remote.opening import Opener
from doorsight.edge.remote.transfer import Receiver
from doorsight.edge.remote.viewing import Viewer
from doorsight.edge.settings import Settings
from doorsight.edge.watch.collector import SIGHTINGS


@contextmanager
def serving_workstation(loop: FrameLoop, settings: Settings) -> Iterator[None]:
    state = settings.state_folder
    bundles = loop.bundles
    collected = state / SIGHTINGS if state else None
    worker = ThreadPoolExecutor(1, "sync")
    painter = ThreadPoolExecutor(1, "view")
    receiver = Receiver(bundles, state)
    opener = Opener(loop)
    viewer = Viewer(loop, painter)

    def later(work: Callable[[Any], Struct]) -> Handler:
        return lambda request, _: worker.submit(work, request)

    def attend(frame: Frame | None) -> None:
        opener.attend()
        viewer.attend(frame)

    loop.on_turn = attend
    loop.publisher.serve(
        {
            requests.Describe: lambda *_: _describe(loop, collected),
            requests.ReadManifest: lambda *_: bundles.current.sealed,
            requests.Prepare: later(receiver.prepare),
            requests.Put: later(receiver.put),
            requests.Install: later(receiver.install),
            requests.ListPeople: later(lambda _: people_held(state, bundles)),
            requests.Erase: later(lambda request: erase(request, state, bundles)),
            requests.ListSightings: later(lambda request: sightings.list_sightings(collected, request.after)),
            requests.ReadSighting: later(lambda request: sightings.read_sighting(collected, request.name)),
            requests.AskTicket: lambda *_: opener.issue(),
            requests.Open: lambda request, _: opener.open(request),
            requests.EndHold: lambda *_: opener.end_hold(),
            requests.Look: lambda *_: viewer.look(),
            ReadCard: lambda request, _: _card(loop, request.person_id),
        }
    )
    try:
        yield
    finally:
        bundles.close()  # an offer would otherwise wait for a frame loop that has ended
        worker.shutdown()
        painter.shutdown()


def _card(loop: FrameLoop, person_id: str) -> EncryptedCard:
    """Any client may ask, as only the card reader's key decrypts it."""
    cards = loop.bundles.current.manifest.policy.cards.get(loop.publisher.door, {})
    return EncryptedCard(cards.get(person_id))


def _describe(loop: FrameLoop, collected: Path | None) -> requests.DoorState:
    status = loop.publisher.latest_status
    if not status:
        raise DoorsightError("The door is still starting: try again.")
    running = loop.bundles.current
    return requests.DoorState(
        status=status,
        bundle=running.id,
        revision=running.manifest.revision,
        unkept=loop.bundles.unkept,
        time=datetime.now(timezone.utc),
        clock_trusted=loop.clock.check(),
        relay_rules=loop.publisher.relays.rules(),
        sightings=sightings.change_mark(collected),
        admits=loop.publisher.admits,
        format=VERSION,
        lockdown=running.manifest.policy.is_locked_down(status.door),
    )
