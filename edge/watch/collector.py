"""Keeping the best shots of each approach in a folder of its own, under a limit on size and age."""

import logging
import re
import secrets
import shutil
import time
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec

from doorsight.edge.arrays import Floats
from doorsight.edge.errors import DoorsightError
from doorsight.edge.events import Liveness
from doorsight.edge.liveness.fusion import Evidence
from doorsight.edge.media.pixels import jpeg
from doorsight.edge.recognition.likeness import SURELY_SAME_FACE, likeness_of
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.versioned import read_versioned
from doorsight.edge.watch.sampler import Sample
from doorsight.edge.watch.settings import CollectSettings

log = logging.getLogger(__name__)

VERSION = 1
SIGHTINGS = "sightings"  # in the state folder
NOTE_NAME = "approach.json"
STAMP = "%Y%m%dT%H%M%SZ"
OUR_FOLDER = re.compile(r"\.?(\d{8}T\d{6}Z)-[0-9a-f]{8}")  # nothing else is ever deleted
PRUNE_EVERY = 600.0  # seconds
MAX_CROPS = 4
SAME_VIEW = 0.9  # the cosine from which a second view adds nothing to the first
MARGIN = 0.4  # of the face's height, on each side: enough for the detector to find it again
MAX_SIDE = 320


class BestShots:
    """A few crops of one face, each from a frame that did not look like a fake."""

    def __init__(self) -> None:
        self.began = time.time()
        self.jpegs: list[bytes] = []
        self._faces: list[Floats] = []

    @property
    def is_full(self) -> bool:
        return len(self.jpegs) >= MAX_CROPS

    def wants(self, appearance: Floats) -> bool:
        is_new = all(appearance @ kept < SAME_VIEW for kept in self._faces)
        return not self.is_full and is_new and self._is_same(appearance)

    def offer(
        self, sample: Sample, appearance: Floats, evidence: Evidence | None, verdict: Liveness | None, *, is_crop: bool
    ) -> None:
        """`evidence` is this frame's, and `verdict` is the approach's so far."""
        if verdict == "spoof" or (verdict is None and not self._is_same(appearance)):
            self.jpegs = []
            self._faces = []
        looks_live = evidence is not None and evidence.log_ratio > 0 and verdict != "spoof"
        is_unchecked = evidence is None and verdict == "unchecked"
        if not ((looks_live or is_unchecked) and self.wants(appearance)):
            return
        face = sample.image
        left, top, width, height = sample.box
        if not is_crop:  # past the frame's edge pixels repeat, so that the face stays in the middle
            margin = round(2 * MARGIN * height)
            face = cv2.getRectSubPix(face, (width + margin, height + margin), (left + width / 2, top + height / 2))
        self._faces.append(appearance)
        self.jpegs.append(jpeg(face, max_side=MAX_SIDE))

    def _is_same(self, appearance: Floats) -> bool:
        return not self._faces or likeness_of(appearance, self._faces[0]) >= SURELY_SAME_FACE


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """Lies beside the crops of an approach. The name serves to erase a person, and is never a label."""

    v: int = VERSION
    person: str | None
    liveness: str
    # These tell which events it belongs to: tracks are counted anew at each start.
    track: int | None = None
    began: datetime | None = None


def read_note(folder: Path) -> Note:
    return read_versioned(folder / NOTE_NAME, Note, VERSION, "copy its folder again, or delete it")


class Kept(NamedTuple):
    time: float  # by its name, which a wrong clock may have put in the future
    noted: float  # on the monotonic clock, so that it grows old all the same
    size: int
    folder: Path


class Collector:
    """Trouble with the disk is logged and shown in `problem`. It never stops the door."""

    def __init__(self, folder: Path, settings: CollectSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._kept: list[Kept] = []  # oldest first
        self._size = 0
        self._pruned = time.monotonic()
        self.problem: str | None = None
        try:
            self._list(private_folder(folder))
        except OSError as error:
            raise DoorsightError(f"Cannot keep sightings in {folder} ({error.strerror}): check --state.") from None
        self._prune()

    def keep(self, shots: BestShots, person: str | None, verdict: Liveness | None, track: int | None = None) -> None:
        if verdict is None or verdict == "spoof" or not shots.jpegs:
            return
        files = {f"{number}.jpg": jpeg for number, jpeg in enumerate(shots.jpegs, 1)}
        began = datetime.fromtimestamp(shots.began, timezone.utc)
        files[NOTE_NAME] = msgspec.json.encode(Note(person=person, liveness=verdict, track=track, began=began))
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
        self._note(now, sum(map(len, files.values())), folder)
        self._prune()

    def tidy(self) -> None:
        """Call this often: sightings also grow old while no one comes."""
        if time.monotonic() - self._pruned >= PRUNE_EVERY:
            self._prune()

    def _list(self, parent: Path) -> None:
        for folder in sorted(parent.iterdir()):
            named = OUR_FOLDER.fullmatch(folder.name)
            if not named or not folder.is_dir():
                continue
            if folder.name.startswith("."):  # cut off by a crash
                shutil.rmtree(folder, ignore_errors=True)
                continue
            with suppress(ValueError, FileNotFoundError):  # not a date, or erased just now
                made = datetime.strptime(named[1], STAMP).replace(tzinfo=timezone.utc)
                self._note(made, sum(file.stat().st_size for file in folder.iterdir()), folder)

    def _note(self, made: datetime, size: int, folder: Path) -> None:
        self._kept.append(Kept(made.timestamp(), time.monotonic(), size, folder))
        self._size += size

    def _prune(self) -> None:
        self._pruned = time.monotonic()
        now = time.time()
        left = []
        for kept in self._kept:
            is_old = max(now - kept.time, self._pruned - kept.noted) > self._settings.max_days * 86400
            if is_old or self._size > self._settings.max_megabytes * 1e6:
                self._size -= kept.size
                shutil.rmtree(kept.folder, ignore_errors=True)
            else:
                left.append(kept)
        self._kept = left
