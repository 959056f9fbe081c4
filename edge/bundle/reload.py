"""The bundle in use, and taking up a new one while frames keep coming."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from doorsight.edge.bundle.format import Manifest, load_bundle
from doorsight.edge.errors import BundleError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.files import write_private
from doorsight.edge.system.versioned import Versioned, read_versioned
from doorsight.edge.vision.models import Networks

log = logging.getLogger(__name__)

VERSION = 1
NEWEST_FILE = "newest-bundle.json"


class Newest(Versioned, frozen=True):
    """When the newest bundle was made that this door has run. An older one could bring a removed person back."""

    created: Annotated[datetime, msgspec.Meta(tz=True)]


@dataclass(frozen=True)
class Loaded:
    """A bundle that is ready to run. It does not keep the graphs' bytes, which onnxruntime has copied."""

    id: str
    manifest: Manifest
    networks: Networks
    classifier: Classifier


class Reloader:
    """`current` is the last good bundle at `path`, and `problem` is why the file there now was refused.

    With a trusted key, a bundle must be signed by it, and no older than any that ran with this state folder.
    """

    def __init__(self, path: Path, threads: int, trusted_key: Path | None, state: Path | None) -> None:
        self.problem: str | None = None
        self._path = path
        self._threads = threads
        self._trusted_key = trusted_key
        self._state = state if trusted_key else None
        self._stamp = _stamp(path)
        self._loading: Future[Loaded] | None = None
        self._worker = ThreadPoolExecutor(1, "reload")
        self.current = self._load(None)

    def refresh(self, *, wait: bool = False) -> bool:
        """Whether `current` has just changed. Unless told to wait, it costs one `stat` and loads in the background."""
        before = self.current
        while True:
            if not self._loading and (stamp := _stamp(self._path)) != self._stamp:
                self._stamp = stamp
                self._loading = self._worker.submit(self._load, self.current)
            if not self._loading or not (wait or self._loading.done()):
                return self.current is not before
            loading, self._loading = self._loading, None
            if not self._adopt(loading):  # waiting on a file that is still being copied could take long
                wait = False

    def close(self) -> None:
        self._worker.shutdown()

    def _adopt(self, loading: Future[Loaded]) -> bool:
        try:
            self.current, self.problem = loading.result(), None
        except Exception as error:  # whatever is wrong with the new file, the door keeps working
            problem = f"The new bundle was refused, and {self.current.id} goes on. {error}"
            if problem != self.problem:
                log.error("%s", problem)
            self.problem = problem
            return False
        log.info("Now running bundle %s, with %d enrolled.", self.current.id, len(self.current.classifier.people))
        return True

    def _load(self, previous: Loaded | None) -> Loaded:
        bundle = load_bundle(self._path, trusted_key=self._trusted_key, running=previous.manifest if previous else None)
        manifest = bundle.manifest
        if self._state:
            refuse_older(self._path, manifest, self._state)
        if self._trusted_key and previous and manifest.created < previous.manifest.created:
            raise BundleError(f"{self._path} is older than the bundle that is running: train a new one.")
        if previous and manifest.same_models(previous.manifest):
            networks = previous.networks
        else:
            networks = Networks(bundle.models, self._threads)
        if self._state:
            _remember(manifest, self._state)
        return Loaded(bundle.id, manifest, networks, bundle.classifier)


def refuse_older(path: Path, manifest: Manifest, state: Path) -> None:
    newest = _newest(state)
    if newest and manifest.created < newest:
        raise BundleError(
            f"{path} is older than a bundle that this door has run (made {newest:%Y-%m-%d %H:%M:%S %Z}): "
            f"train a new one, or delete {state / NEWEST_FILE} and restart to go back on purpose."
        )


def _newest(state: Path) -> datetime | None:
    file, remedy = state / NEWEST_FILE, "make sure that the bundle is the latest, then delete it"
    return read_versioned(file, Newest, VERSION, remedy).created if file.exists() else None


def _remember(manifest: Manifest, state: Path) -> None:
    if manifest.created == _newest(state):
        return
    try:
        write_private(state / NEWEST_FILE, msgspec.json.encode(Newest(VERSION, manifest.created)))
    except OSError as error:  # a full disk must not keep a removed person admitted
        log.error("Can't note the bundle's date in %s (%s): check the disk's free space.", state, error.strerror)


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Changes when the file is replaced, rewritten or made readable."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
