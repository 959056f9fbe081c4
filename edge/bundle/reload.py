"""The bundle in use, and taking up a new one while frames keep coming."""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from doorsight.edge.bundle.format import Manifest, Sealed, load_bundle
from doorsight.edge.bundle.store import COPY_FILE, Accepted, BundleStore, WriteContent
from doorsight.edge.errors import BundleError, DoorsightError, TransferError
from doorsight.edge.recognition.classifier import Classifier
from doorsight.edge.system.files import stamp_of
from doorsight.edge.vision.models import Networks

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0  # between attempts to keep a bundle on a disk that failed
STOPPED = "The door stopped before it ran the bundle: offer it again."
OVERTAKEN = "The door has taken another bundle in the meantime: sync again."


@dataclass(frozen=True)
class Loaded:
    """A bundle that is ready to run. It does not keep the graphs' bytes, which onnxruntime has copied."""

    sealed: Sealed
    manifest: Manifest
    networks: Networks
    classifier: Classifier
    path: Path  # where its bytes were when it was loaded
    offered: bool = False

    @cached_property
    def id(self) -> str:
        return self.sealed.id


class Offer(NamedTuple):
    write: WriteContent
    replaces: str | None
    is_policy: bool


class Reloader:
    """`current` is the last good bundle: the one at `path`, or else the copy in the state folder.

    With a trusted key, a bundle must be signed by it, and no older than any that was accepted with this state folder.
    """

    def __init__(self, path: Path, threads: int, trusted_key: Path | None, state: Path | None) -> None:
        self.path = path
        self._threads = threads
        self._trusted_key = trusted_key
        self._store = BundleStore(state, trusted_key)
        self._stamp = stamp_of(path)
        self._refusal: str | None = None  # of the file at `path`
        self._unkept: str | None = None  # why the bundle in use is not safe on the disk
        self._retry_at = 0.0
        self._loading: Future[Loaded] | None = None
        self._offers: deque[tuple[Offer, Future[Loaded]]] = deque()
        self._closing = threading.Lock()
        self._is_closed = False
        self._answer: Future[Loaded] | None = None  # to the offer that is loading
        self._worker = ThreadPoolExecutor(1, "reload")
        try:
            self.current = self._take(None)
        except DoorsightError as error:
            kept = self._last_good()
            if not kept:
                raise
            self.current = kept
            if not self._store.is_superseded(path, error):
                self._refuse(error)

    @property
    def problem(self) -> str | None:
        """Why the file at `path` was refused, or why the bundle in use is not safe on the disk."""
        return " ".join(filter(None, [self._refusal, self._unkept])) or None

    @property
    def unkept(self) -> str | None:
        """Why a restart could bring back an earlier bundle."""
        return self._unkept

    @property
    def checks_signatures(self) -> bool:
        return self._trusted_key is not None

    @property
    def has_new_file(self) -> bool:
        """Whether a file at `path` is yet to be taken up. Unlike an offer, it counts from the moment it is there."""
        return bool(self._loading and not self._answer) or stamp_of(self.path) != self._stamp

    def offer(
        self, bundle: bytes | WriteContent, *, replaces: str | None = None, is_policy: bool = False
    ) -> Future[Loaded]:
        """Hand the door a bundle, or what writes one, from any thread. It needs a state folder and a trusted key.

        The result comes once the frame loop runs on the bundle and a restart would too. Otherwise the future raises a
        DoorsightError that says why not. The door's own file is left as it is. With `replaces`, the offer holds
        only while the bundle of that id runs. With `is_policy`, it is a policy file for the door's copy of its bundle.
        """
        answer: Future[Loaded] = Future()
        answer.set_running_or_notify_cancel()
        write: WriteContent = bundle if callable(bundle) else lambda file: file.write(bundle)
        with self._closing:
            if self._is_closed:
                answer.set_exception(BundleError(STOPPED))
            else:
                self._offers.append((Offer(write, replaces, is_policy), answer))
        return answer

    def refresh(self, *, wait: bool = False) -> bool:
        """Whether `current` has just changed. Unless told to wait, it costs one `stat` and loads in the background."""
        before = self.current
        while True:
            if not self._loading:
                self._start_next_job()
            loading = self._loading
            if not loading or not (wait or loading.done()):
                return self.current is not before
            self._loading = None
            if self._answer:
                self._adopt_offer(loading, self._answer)
            elif not self._adopt(loading):  # waiting on a file that is still being copied could take long
                wait = False

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
        self._worker.shutdown()
        if self._answer:
            self._answer.set_exception(BundleError(STOPPED))
        for _, answer in self._offers:
            answer.set_exception(BundleError(STOPPED))
        self._answer = None
        self._offers.clear()

    def _start_next_job(self) -> None:
        """A new file goes before an offer, and an offer before another try at keeping the bundle."""
        stamp = stamp_of(self.path)
        if stamp != self._stamp:
            self._stamp = stamp
            self._loading = self._worker.submit(self._take, self.current)
        elif self._offers:
            offer, self._answer = self._offers.popleft()
            self._loading = self._worker.submit(self._take_offer, offer, self.current)
        elif self._unkept and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._worker.submit(self._keep, self.current)

    def _adopt_offer(self, loading: Future[Loaded], answer: Future[Loaded]) -> None:
        """A refusal goes to whoever made the offer. It is no problem of the door's."""
        self._answer = None
        error = loading.exception()
        if error:
            log.warning("Refused a bundle that was offered. %s", error)
            answer.set_exception(error if isinstance(error, DoorsightError) else BundleError(f"It can't run: {error}"))
            return
        self._adopt(loading)
        if self._unkept:
            answer.set_exception(BundleError(f"The bundle runs, but a restart could undo that. {self._unkept}"))
        else:
            answer.set_result(self.current)

    def _adopt(self, loading: Future[Loaded]) -> bool:
        try:
            self.current = loading.result()
        except Exception as error:  # whatever is wrong with the new file, the door keeps working
            self._refuse(error)
            return False
        self._refusal = None
        log.info("Now running bundle %s, with %d enrolled.", self.current.id, len(self.current.manifest.people))
        return True

    def _refuse(self, error: Exception) -> None:
        refusal = f"The new bundle was refused, and {self.current.id} goes on. {error}"
        if refusal != self._refusal:
            log.error("%s", refusal)
        self._refusal = refusal

    def _last_good(self) -> Loaded | None:
        with suppress(DoorsightError):
            copy = self._store.fallback(self.path)
            if copy:
                newest = self._store.newest()
                kept = replace(self._load(copy, None), offered=bool(newest and newest.offered))
                self._keep(kept)
                return kept
        return None

    def _take(self, previous: Loaded | None) -> Loaded:
        loaded = self._load(self.path, previous)
        self._keep(loaded)
        return loaded

    def _take_offer(self, offer: Offer, previous: Loaded) -> Loaded:
        if offer.replaces not in (None, previous.id):
            raise TransferError(OVERTAKEN)
        with self._store.drafting(offer.write, is_policy=offer.is_policy) as draft:
            copy = draft.with_name(COPY_FILE)
            try:
                loaded = self._load(copy, previous, draft) if offer.is_policy else self._load(draft, previous)
            except BundleError as error:
                raise type(error)(str(error).replace(str(draft), "The bundle")) from error
        loaded = replace(loaded, path=copy, offered=True)
        self._keep(loaded)
        return loaded

    def _load(self, path: Path, previous: Loaded | None, policy: Path | None = None) -> Loaded:
        running = previous.manifest if previous else None
        bundle = load_bundle(path, trusted_key=self._trusted_key, running=running, policy=policy)
        self._store.refuse_older(path, Accepted.of(bundle.id, bundle.manifest, path))
        if previous and bundle.manifest.same_models(previous.manifest):
            networks = previous.networks
        else:
            networks = Networks(bundle.models, self._threads)
        if previous and bundle.manifest.same_faces(previous.manifest):
            classifier = previous.classifier
        else:
            classifier = bundle.classifier
        return Loaded(bundle.sealed, bundle.manifest, networks, classifier, path)

    def _keep(self, loaded: Loaded) -> None:
        """A failure is reported, and stops nothing: a full disk must not keep a removed person admitted."""
        accepted = Accepted.of(loaded.id, loaded.manifest, self.path, offered=loaded.offered)
        problem = self._store.keep(loaded.path, accepted)
        if problem and problem != self._unkept:
            log.error("%s", problem)
        self._unkept = problem
        self._retry_at = time.monotonic() + RETRY_SECONDS
