"""Training again, as it was done the last time."""

import logging
import threading
from typing import Literal

import msgspec

from doorsight.edge.errors import DoorsightError
from doorsight.trainer.site.site import Site

log = logging.getLogger(__name__)


class JobStatus(msgspec.Struct, frozen=True):
    state: Literal["idle", "running", "done", "failed"] = "idle"
    text: str = ""
    share: float | None = None  # of the present stage, where that is known


class Retraining:
    """Retrains in the background."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.status = JobStatus()

    def start(self) -> None:
        if self.status.state != "running":
            self.status = JobStatus("running", "Starting")
            # Files are replaced whole, so leaving in the middle does no harm.
            threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            self._site.train(self._advance)
        except (DoorsightError, OSError) as error:
            self.status = JobStatus("failed", str(error))
        except Exception:
            log.exception("Training failed.")
            self.status = JobStatus("failed", "Something unexpected went wrong; the terminal shows the details.")
        else:
            self.status = JobStatus("done")

    def _advance(self, stage: str, done: int, total: int) -> None:
        self.status = (
            JobStatus("running", f"{stage}, {done} of {total}", done / total)
            if total > 1
            else JobStatus("running", stage)
        )
