"""What both ends of the bus agree on: endpoints, limits, and the requests that the catch-up socket answers."""

import ipaddress
import logging
import os
import re
import time
from dataclasses import dataclass, replace
from typing import ClassVar

import zmq
from msgspec import Struct

from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import CaughtUp, Outcome, Runs, Seq
from doorsight.edge.journal.dating import Timing

STATUS_INTERVAL = 2.0
SILENCE = 3 * STATUS_INTERVAL  # after which a door counts as gone
COMPLAINT_INTERVAL = 10.0
WILL_ASK = b"\0will-ask"  # a subscription that tells a door which is stopping to wait a moment for questions
PAGE = 500  # events in one catch-up reply
MAX_REQUEST_BYTES = 4096
MAX_WORKSTATION_BYTES = 512 * 1024  # of a request to a door that has a workstation, which sends it bundles
MAX_MESSAGE_BYTES = 64 * 1024
MAX_IPC_PATH = 95  # the system's 103 to 107 bytes, less ".catchup"

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]


class Request(Struct, tag_field="ask"):
    """Only the workstation may make a request, unless its type says otherwise."""

    open_to_clients: ClassVar[bool] = False


class Replay(Request, tag="replay"):
    """Asks for the events with `since` < seq <= `until`."""

    open_to_clients: ClassVar[bool] = True

    since: Seq
    until: Seq = 2**53 - 1


class Age(Request, tag="age"):
    """Asks how long ago the frame arrived that led to an event."""

    open_to_clients: ClassVar[bool] = True

    seq: Seq


class Outcomes(Request, tag="outcomes"):
    """Asks what the relays did, after the outcome of this number. Start from 0 again when a `Position` falls back."""

    since: Seq = 0
    seq: Seq | None = None  # only about this event


class Reply(Struct, kw_only=True):
    v: int = 1
    journal: str
    events: list[CaughtUp] = []
    until: Seq = 0  # the journal has nothing else up to this number
    age: float | None = None  # seconds, for an event that was published a moment ago by this very process
    runs: Runs = ()  # with events or outcomes
    outcomes: list[Outcome] = []
    timings: list[Timing] = []  # of the events, for the workstation
    takers: list[str] = []  # with the outcomes of one event: the clients that have asked its age, in order to act on it
    hold: Seq | None = None  # for a relay: the event by which the door is still to be held open
    error: str | None = None
    send_again: bool = False  # with an error: it is a `TransferError`


class Position(Struct, frozen=True):
    """How far a reader has got in a door's history. `journal` and `runs` are as the door last gave them."""

    journal: str = ""
    seq: Seq = 0
    runs: Runs = ()

    def within(self, journal: str, runs: Runs) -> "Position":
        """Where to go on in the history that the door has now. After a restore, that is where the histories part."""
        ends_as_read = _ends(self.runs, self.seq)
        ends_at_door = _ends(runs, self.seq)
        shared_runs = [run for run in ends_as_read if run in ends_at_door]
        if shared_runs:
            seq = min(ends_as_read[shared_runs[-1]], ends_at_door[shared_runs[-1]])
        elif journal != self.journal:
            seq = 0
        elif self.runs:  # The door has started so often that it no longer names any run that was read.
            seq = min((start for _, start in runs), default=0)
        else:
            seq = self.seq
        return Position(journal, min(seq, self.seq), runs)


def _ends(runs: Runs, last: int) -> dict[str, int]:
    """The last number of each run. A run ends where the next one starts."""
    ends = [start for _, start in runs[1:]] + [last]
    return {run: end for (run, _), end in zip(runs, ends, strict=False)}


@dataclass(frozen=True)
class Endpoint:
    """`tcp://HOST:PORT` or `ipc://PATH`. Port 0, written `*`, is any free one."""

    host: str = ""
    port: int = 0
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        ipc = re.fullmatch(r"ipc://([^@*\0][^\0]*)", text)
        if ipc:
            if len(os.fsencode(ipc[1])) > MAX_IPC_PATH:
                raise DoorsightError(f"The path in {text} is too long for a socket: use at most {MAX_IPC_PATH} bytes.")
            return cls(path=ipc[1])
        tcp = re.fullmatch(r"tcp://(\*|\w[\w.-]*|\[[0-9a-fA-F:.]+(?:%\w+)?\]):(\*|\d{1,5})", text, re.ASCII)
        port = int(tcp[2].replace("*", "0")) if tcp else 0
        if not tcp or port > 65535:
            raise DoorsightError(f"{text!r} is not an endpoint: write it like tcp://127.0.0.1:5556 or ipc:///run/door.")
        return cls(host="127.0.0.1" if tcp[1] == "localhost" else tcp[1], port=port)

    def __str__(self) -> str:
        return f"ipc://{self.path}" if self.path else f"tcp://{self.host}:{self.port or '*'}"

    @property
    def is_local(self) -> bool:
        return bool(self.path) or is_loopback(self.host)

    @property
    def is_ipv6(self) -> bool:
        return self.host.startswith("[")

    @property
    def has_host_name(self) -> bool:
        return not (self.path or self.is_ipv6 or re.fullmatch(r"[\d.]+", self.host))

    def catchup(self, port: int | None) -> "Endpoint":
        """Where the catch-up socket of this live socket is."""
        return replace(self, path=f"{self.path}.catchup") if self.path else replace(self, port=port or 0)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Complaints:
    """Logs what peers do wrong, but not so often that they could fill the disk."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._due: dict[str, float] = {}

    def __call__(self, message: str, *details: object) -> None:
        if time.monotonic() >= self._due.get(message, 0):
            self._due[message] = time.monotonic() + COMPLAINT_INTERVAL
            self._log.warning(message, *details)
