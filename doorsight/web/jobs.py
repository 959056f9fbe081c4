"""Work that may outlast a request, such as training. One piece runs at a time, and every tab can follow it."""

import logging
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.edge.system.parallel import Progress

log = logging.getLogger(__name__)

JOBS_KEPT = 8


class PageReply(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the page is to do after a change."""

    text: str = ""
    bad: bool = False  # it was done only in part
    undo: str | None = None  # the token that takes the change back
    dialog: str | None = None  # the HTML of a question that has to be answered first
    go: str | None = None  # the address to show next
    job: str | None = None  # the id of the job that will give the real reply
    report: list[str] = []  # lines that stay on the page, below `text`
    warnings: list[str] = []  # the same, but they make it less than a success


@dataclass
class Job:
    title: str
    id: str = field(default_factory=secrets.token_hex)
    stage: str = "Starting"
    share: float | None = None  # of the present stage, where that is known
    reply: PageReply | None = None
    error: str | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def advance(self, stage: str, done: int, total: int) -> None:
        self.stage, self.share = (f"{stage}, {done} of {total}", done / total) if total > 1 else (stage, None)


class Jobs:
    def __init__(self) -> None:
        self.shown: Job | None = None  # the latest, until it is dismissed
        self._recent: list[Job] = []
        self._lock = threading.Lock()

    def start(self, title: str, work: Callable[[Progress], PageReply]) -> PageReply:
        with self._lock:
            if self.shown and not self.shown.ended.is_set():
                raise DoorsightError(f"{self.shown.title} is still under way; try again when it has finished.")
            job = self.shown = Job(title)
            self._recent = [job, *self._recent][:JOBS_KEPT]
        # Files are replaced whole, so leaving in the middle does no harm.
        threading.Thread(target=_run, args=(job, work), daemon=True).start()
        return PageReply(job=job.id)

    def show(self, reply: PageReply) -> PageReply:
        """Keep the report of a quick change on the page, as if it were a job's."""
        job = Job(reply.text, reply=reply)
        job.ended.set()
        with self._lock:
            if self.shown and not self.shown.ended.is_set():
                return PageReply(" ".join([reply.text, *reply.warnings, *reply.report]), bad=bool(reply.warnings))
            self.shown = job
        return reply

    def find(self, job_id: str) -> Job | None:
        return next((job for job in self._recent if job.id == job_id), None)

    def dismiss(self, job_id: str) -> None:
        with self._lock:
            if self.shown and self.shown.id == job_id and self.shown.ended.is_set():
                self.shown = None


def explanation(error: Exception) -> str:
    if isinstance(error, DoorsightError):
        return str(error)
    if isinstance(error, OSError):
        return f"Can't use {error.filename or 'the disk'} ({error.strerror}); fix that, and try again."
    log.error("Something unexpected went wrong.", exc_info=error)
    return "Something unexpected went wrong; the terminal shows the details."


def _run(job: Job, work: Callable[[Progress], PageReply]) -> None:
    try:
        job.reply = work(job.advance)
    except Exception as error:  # the page has to hear of every kind
        job.error = explanation(error)
    finally:
        job.ended.set()
