"""Faults, each against a real daemon, relay and listener. Afterwards every opening of the lock is audited."""

import random
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import zmq

from benchmarks.endurance.rig import ALLOWED, LEFT_OUT, Rig, Site
from doorsight.edge.journal.writer import FILE_NAME
from tests.support.cameras import MjpegCamera
from tests.support.clients import drain, latest_status, plain_socket
from tests.support.programs import Json, decisions, require, wait_for

FAULT_SECONDS = 8  # in which each of the four people comes at least once
FRESH_SECONDS = 2
FILLINGS = 5
YEAR = 365 * 86400


class Trial(Site):
    def __init__(self, rig: Rig, programs: ExitStack) -> None:
        super().__init__(rig)
        self.programs = programs

    def start(self, under: Sequence[str] = (), environment: Mapping[str, str] | None = None) -> None:
        self.camera = MjpegCamera()
        self.camera.plug(self.rig.visits(gap=15, frames=180))
        self.programs.callback(self.camera.unplug)
        self.lock = self.programs.enter_context(self.relay(environment))
        self.follower = self.programs.enter_context(self.listener())
        self.start_door(under, environment)

    def start_door(self, under: Sequence[str] = (), environment: Mapping[str, str] | None = None) -> None:
        door = self.daemon(self.camera.source, under=under, environment=environment)
        self.door = self.programs.enter_context(door)
        self.works()

    def opened(self) -> list[Json]:
        return [msgspec.json.decode(line) for line in self.openings.read_text().splitlines()]

    def works(self) -> None:
        before = len(self.lock.said("Granted"))
        wait_for(lambda: len(self.lock.said("Granted")) > before, "the lock opens for someone allowed")

    def audit(self) -> int:
        """Check that all still runs and that the lock opened only as it should, and return how often it did."""
        self.works()
        require(self.lock.stop() == 0, "the relay was still running")
        last = latest_status(self.door)
        self.follower.expect(journal=last["journal"], seq=last["seq"])
        opened = self.opened()
        for event in opened:
            self.follower.expect(**event)
            require((event["type"], event["liveness"]) == ("recognized", "live"), f"{event} is a live recognition")
            require(event["person"] in ALLOWED, f"{event} is of someone allowed")
        require(self.door.stop() == 0, "the daemon was still running")
        followed = decisions(self.follower.messages())
        require(len({(event["journal"], event["seq"]) for event in opened}) == len(opened), "no event opened twice")
        for journal in {event["journal"] for event in followed}:
            numbers = [event["seq"] for event in followed if event["journal"] == journal]
            require(numbers == [*range(1, len(numbers) + 1)], f"`listen` missed nothing in {numbers}")
        return len(opened)


def full_disk(trial: Trial) -> str:
    """The state folder is a small file system that only the daemon sees."""
    trial.start(["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=64m tmpfs "$0" && exec "$@"', str(trial.state)])
    ballast = Path(f"/proc/{trial.door.process.pid}/root{trial.state}/ballast")
    # The journal gives room back when it empties its log, so the disk is filled again until that has happened.
    for _ in range(FILLINGS):
        with suppress(OSError), ballast.open("ab") as file:
            file.write(bytes(64 << 20))
        time.sleep(1)
    problem = wait_for(lambda: latest_status(trial.door)["problems"], "the status reports the disk")[0]
    require("free space" in problem, f"{problem!r} says what to check")
    time.sleep(FRESH_SECONDS)
    before = trial.opened()
    time.sleep(FAULT_SECONDS)
    require(trial.opened() == before, "no one gets in unrecorded")
    ballast.unlink()
    wait_for(lambda: not latest_status(trial.door)["problems"], "the problem clears")
    wait_for(lambda: trial.lock.said("caught up"), "the relay refuses what was held back")
    return (
        "the status said so, and nobody got in. With room again, the held decisions were journaled, and refused as old"
    )


def corrupt_journal(trial: Trial) -> str:
    trial.start()
    trial.follower.expect(seq=latest_status(trial.door)["seq"])
    trial.door.kill()
    for file in trial.state.glob(f"{FILE_NAME}*"):
        file.write_bytes(random.Random(0).randbytes(file.stat().st_size))
    trial.start_door()
    require("damaged" in str(latest_status(trial.door)["problems"]), "the status reports the journal")
    return "the daemon started with a new one, the status said so, and the subscribers followed"


def stalled_subscribers(trial: Trial) -> str:
    trial.start()
    for program in (trial.lock, trial.follower):
        program.process.send_signal(signal.SIGSTOP)
    start = len(trial.door.out)
    time.sleep(FAULT_SECONDS)
    missed = decisions(trial.door.messages(start))
    time.sleep(FRESH_SECONDS)
    for program in (trial.lock, trial.follower):
        program.process.send_signal(signal.SIGCONT)
    trial.works()
    require(any(event["person"] in ALLOWED for event in missed), "the daemon went on recognizing")
    require(not [event for event in missed if event in trial.opened()], "no stale event opened the lock")
    require(trial.lock.said(" old"), "the relay says why it refused")
    return f"the daemon went on, the relay acted on none of the {len(missed)} late events, and `listen` got them all"


def junk(trial: Trial) -> str:
    trial.start()
    chance, before = random.Random(0), trial.door.usage().peak_megabytes
    for port in (trial.port, trial.catchup_port) * 25:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 5) as connection:
            connection.sendall(chance.randbytes(chance.choice([1, 64, 100_000])))
    for kind, port in ((zmq.DEALER, trial.catchup_port), (zmq.XSUB, trial.port)):
        with plain_socket(kind, port, trial.rig.keys) as client:
            for _ in range(500):
                client.send(chance.randbytes(chance.randrange(1, 200)))
            client.send(bytes(100 << 20))
            time.sleep(FRESH_SECONDS)
    require(trial.door.said("not valid"), "the log mentions the junk")
    growth = trial.door.usage().peak_megabytes - before
    require(growth < 50, "an oversized message is not read into memory")
    return f"after 50 junk connections, 1,000 junk messages and two of 100 MB, peak memory was up {growth:.0f} MB"


def unlisted_key(trial: Trial) -> str:
    trial.start()
    keys = trial.rig.keys
    with (
        plain_socket(zmq.SUB, trial.port, keys) as listed,
        plain_socket(zmq.SUB, trial.port, keys, listed=False) as live,
        plain_socket(zmq.DEALER, trial.catchup_port, keys, listed=False) as catchup,
    ):
        with suppress(zmq.Again):
            catchup.send(b'{"ask": "replay", "since": 0}', zmq.DONTWAIT)
        time.sleep(FAULT_SECONDS)
        require(drain(listed), "a listed key gets messages")
        require(not drain(live) and not drain(catchup), "an unlisted key gets nothing")
    require(trial.door.said("Refused a client"), "the log names the refusal")
    return "it got nothing from either socket, and the log said so"


def clock_jump(trial: Trial) -> str:
    """libfaketime moves the wall clock of the daemon and the relay, as setting the system's would."""
    offset = trial.folder / "offset"
    offset.write_text("+0")
    library = wait_for(lambda: [*Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")], "faketime is installed", 0)[0]
    faked = {"FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    # libfaketime 0.9.10 breaks the system call behind Python's sleep, so wait in another way.
    (trial.folder / "sitecustomize.py").write_text("import threading, time; time.sleep = threading.Event().wait")
    trial.start(environment={"LD_PRELOAD": str(library), "NO_FAKE_STAT": "1", "PYTHONPATH": str(trial.folder), **faked})
    for years in (-10, 10):
        (draft := trial.folder / "draft").write_text(f"{years * YEAR:+}")
        draft.replace(offset)
        refusals = len(trial.lock.said(f"Refused {LEFT_OUT} "))
        time.sleep(FAULT_SECONDS)
        trial.works()
        stamp = datetime.fromisoformat(latest_status(trial.door)["time"].replace("Z", "+00:00"))
        require(round((stamp - datetime.now(timezone.utc)).total_seconds() / YEAR) == years, "the clock did jump")
        require(trial.lock.said(f"Refused {LEFT_OUT} ")[refusals:], "the person who is left out came, and was refused")
    with trial.listener() as latecomer:
        latecomer.expect(**decisions(trial.door.messages())[0])
    return "ten years back, then ahead: the door went on opening, and the journal kept everything"


FAULTS: dict[str, Callable[[Trial], str]] = {
    "Full disk": full_disk,
    "Corrupt journal": corrupt_journal,
    "Stalled subscribers": stalled_subscribers,
    "Junk": junk,
    "Unlisted key": unlisted_key,
    "Clock jump": clock_jump,
}


def faults(rig: Rig) -> Iterator[str]:
    for name, fault in FAULTS.items():
        with ExitStack() as programs:
            outcome = fault(trial := Trial(rig, programs))
            yield f"{name}: {outcome}. The lock opened {trial.audit()} times, never wrongly."
