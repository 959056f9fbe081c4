"""Starting real programs, watching what they print, and reading their use of the machine from /proc."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import msgspec

PATIENCE = 120.0

Json = dict[str, Any]
Found = TypeVar("Found")


class Failed(Exception):
    """The product did not do what it promises."""


def require(condition: object, promise: str) -> None:
    if not condition:
        raise Failed(f"Not true: {promise}")


def wait_for(condition: Callable[[], Found | None], what: str, patience: float = PATIENCE) -> Found:
    deadline = time.monotonic() + patience
    while not (found := condition()):
        require(time.monotonic() < deadline, f"{what}, within {patience:.0f} s")
        time.sleep(0.01)
    return found


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def ffmpeg(*arguments: object) -> list[str]:
    return ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]


def doorsight(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "doorsight", *map(str, arguments)]


def decisions(messages: list[Json]) -> list[Json]:
    return [message for message in messages if message["type"] != "status"]


class Usage(NamedTuple):
    megabytes: float
    peak_megabytes: float
    threads: int
    files: int
    cpu_seconds: float


def bytes_written(pid: int) -> int:
    """All that a process has handed to files and pipes so far. Only Linux tells."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["wchar"])


class Program:
    """A child process whose lines of output gather in `out` and `err`. Leaving the `with` block kills it."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self.out: list[str] = []
        self.err: list[str] = []
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(environment or {})},
        )
        pairs = ((self.process.stdout, self.out), (self.process.stderr, self.err))
        self._readers = [threading.Thread(target=_gather, args=pair, daemon=True) for pair in pairs]
        for reader in self._readers:
            reader.start()

    def messages(self, start: int = 0, **fields: object) -> list[Json]:
        """The JSON lines from line `start` on that have these values."""
        decoded = map(msgspec.json.decode, self.out[start:])
        return [message for message in decoded if fields.items() <= message.items()]

    def expect(self, start: int = 0, **fields: object) -> Json:
        """Wait for such a JSON line."""

        def arrived() -> list[Json]:
            running = self._readers[0].is_alive()
            found = self.messages(start, **fields)
            require(found or running, f"a message with {fields} came before the end; stderr had {self.err[-5:]}")
            return found

        return wait_for(arrived, f"a message with {fields} came")[0]

    def said(self, words: str) -> list[str]:
        return [line for line in self.out + self.err if words in line]

    def usage(self) -> Usage:
        folder = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
        megabytes, peak = (int(status[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
        files = len(list((folder / "fd").iterdir()))
        return Usage(megabytes, peak, int(status["Threads"]), files, ticks / os.sysconf("SC_CLK_TCK"))

    def wait(self, patience: float = PATIENCE) -> int:
        code = self.process.wait(patience)
        for reader in self._readers:
            reader.join(5)
        return code

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.wait()

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        self.kill()
        if kind:
            print(f"{self.process.args!r} ended with:", *self.out[-5:], *self.err[-5:], sep="\n  ", file=sys.stderr)


def _gather(stream: IO[str], lines: list[str]) -> None:
    with stream:
        for line in stream:
            if line.endswith("\n"):  # a kill may cut the last one
                lines.append(line[:-1])
