"""Keeping sightings on disk, a folder to an approach, under a limit on size and age."""

import logging
import re
import secrets
import shutil
import time
from collections import deque
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.versioned import refuse_newer, version_of
from doorsight.edge.watch.best_shots import BestShots
from doorsight.edge.watch.settings import CollectSettings

log = logging.getLogger(__name__)

VERSION = 1
NOTE_NAME = "approach.json"
STAMP = "%Y%m%dT%H%M%SZ"
OUR_FOLDER = re.compile(r"\.?(\d{8}T\d{6}Z)-[0-9a-f]{8}")  # nothing else is ever deleted
PRUNE_EVERY = 600.0  # seconds


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """Lies beside the crops of an approach. The name serves to erase a person, and is never a label."""

    v: int = VERSION
    person: str | None
    liveness: str


def read_note(folder: Path) -> Note:
    path = folder / NOTE_NAME
    try:
        text = path.read_text(encoding="utf-8-sig")
        refuse_newer(path, version_of(text), VERSION)
        return msgspec.json.decode(text, type=Note)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise DoorsightError(f"Cannot read {path} ({error}): copy its folder again, or delete it.") from None


class Kept(NamedTuple):
    time: float
    size: int
    folder: Path


class Collector:
    """Trouble with the disk is logged and shown in `problem`. It never stops the door."""

    def __init__(self, folder: Path, settings: CollectSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._kept: deque[Kept] = deque()  # oldest first
        self._size = 0
        self._pruned = time.monotonic()
        self.problem: str | None = None
        try:
            self._list(private_folder(folder))
        except OSError as error:
            raise DoorsightError(f"Cannot keep sightings in {folder} ({error.strerror}): check --state.") from None
        self._prune()

    def keep(self, shots: BestShots, person: str | None) -> None:
        verdict = shots.test.verdict
        if verdict in (None, "spoof") or not shots.jpegs:
            return
        files = {f"{number}.jpg": jpeg for number, jpeg in enumerate(shots.jpegs, 1)}
        files[NOTE_NAME] = msgspec.json.encode(Note(person=person, liveness=str(verdict)))
        now = datetime.now(timezone.utc)
        folder = self._folder / f"{now:{STAMP}}-{secrets.token_hex(4)}"
        draft = folder.with_name(f".{folder.name}")
        try:
            private_folder(self._folder)
            private_folder(draft)
            for name, data in files.items():
                write_private(draft / name, data)
            draft.rename(folder)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            problem = f"Cannot keep sightings in {self._folder} ({error.strerror}): check the disk."
            if problem != self.problem:
                log.warning("%s", problem)
            self.problem = problem
            return
        self.problem = None
        self._note(Kept(now.timestamp(), sum(map(len, files.values())), folder))
        self._prune()

    def tidy(self) -> None:
        """Call this often: sightings also grow old while no one comes."""
        if time.monotonic() - self._pruned >= PRUNE_EVERY:
            self._prune()

    def _list(self, parent: Path) -> None:
        for folder in sorted(parent.iterdir()):
            if not (named := OUR_FOLDER.fullmatch(folder.name)) or not folder.is_dir():
                continue
            if folder.name.startswith("."):  # cut off by a crash
                shutil.rmtree(folder, ignore_errors=True)
                continue
            with suppress(ValueError, FileNotFoundError):  # not a date, or erased just now
                made = datetime.strptime(named[1], STAMP).replace(tzinfo=timezone.utc)
                self._note(Kept(made.timestamp(), sum(file.stat().st_size for file in folder.iterdir()), folder))

    def _note(self, kept: Kept) -> None:
        self._kept.append(kept)
        self._size += kept.size

    def _prune(self) -> None:
        self._pruned = time.monotonic()
        oldest = time.time() - self._settings.max_days * 86400
        while self._kept and (self._size > self._settings.max_megabytes * 1e6 or self._kept[0].time < oldest):
            dropped = self._kept.popleft()
            self._size -= dropped.size
            shutil.rmtree(dropped.folder, ignore_errors=True)
