"""doorsight's public Python API. Each name is imported on first use, so that the board's install needs no trainer."""

import importlib
from typing import TYPE_CHECKING, Any

from doorsight.edge.errors import DoorsightError, needing_trainer

if TYPE_CHECKING:
    from doorsight.edge.bus.keyring import set_up_keys as set_up_keys
    from doorsight.edge.bus.subscriber import Subscriber as Subscriber
    from doorsight.edge.daemon import run as run
    from doorsight.edge.events import Event as Event
    from doorsight.edge.events import Status as Status
    from doorsight.edge.journal.reader import back_up_journal as back_up_journal
    from doorsight.edge.journal.reader import read_journal as read_journal
    from doorsight.edge.recognition.kernels import Kernel as Kernel
    from doorsight.edge.tools.doctor import doctor as doctor
    from doorsight.edge.tools.identify import Face as Face
    from doorsight.edge.tools.identify import Identified as Identified
    from doorsight.edge.tools.identify import Recognizer as Recognizer
    from doorsight.edge.tools.inspect import Inspection as Inspection
    from doorsight.edge.tools.inspect import inspect as inspect
    from doorsight.trainer.access.site import Row as Row
    from doorsight.trainer.access.site import SiteAccess as SiteAccess
    from doorsight.trainer.backup.archive import backup as backup
    from doorsight.trainer.backup.archive import restore as restore
    from doorsight.trainer.doors.doors import Doors as Doors
    from doorsight.trainer.doors.doors import open_door as open_door
    from doorsight.trainer.doors.doors import sync as sync
    from doorsight.trainer.doors.suspension import resume as resume
    from doorsight.trainer.doors.suspension import suspend as suspend
    from doorsight.trainer.forget import forget as forget
    from doorsight.trainer.history.entries import Entry as Entry
    from doorsight.trainer.history.query import history as history
    from doorsight.trainer.history.query import keep_history as keep_history
    from doorsight.trainer.site.site import Site as Site
    from doorsight.trainer.state.record import Training as Training
    from doorsight.trainer.tools.evaluate import Evaluation as Evaluation
    from doorsight.trainer.tools.evaluate import evaluate as evaluate
    from doorsight.trainer.train import train as train

_NAMES = {
    "doorsight.edge.bus.keyring": ["set_up_keys"],
    "doorsight.edge.bus.subscriber": ["Subscriber"],
    "doorsight.edge.daemon": ["run"],
    "doorsight.edge.events": ["Event", "Status"],
    "doorsight.edge.journal.reader": ["back_up_journal", "read_journal"],
    "doorsight.edge.recognition.kernels": ["Kernel"],
    "doorsight.edge.tools.doctor": ["doctor"],
    "doorsight.edge.tools.identify": ["Face", "Identified", "Recognizer"],
    "doorsight.edge.tools.inspect": ["Inspection", "inspect"],
    "doorsight.trainer.access.site": ["Row", "SiteAccess"],
    "doorsight.trainer.backup.archive": ["backup", "restore"],
    "doorsight.trainer.doors.doors": ["Doors", "open_door", "sync"],
    "doorsight.trainer.doors.suspension": ["resume", "suspend"],
    "doorsight.trainer.forget": ["forget"],
    "doorsight.trainer.history.entries": ["Entry"],
    "doorsight.trainer.history.query": ["history", "keep_history"],
    "doorsight.trainer.state.record": ["Training"],
    "doorsight.trainer.site.site": ["Site"],
    "doorsight.trainer.tools.evaluate": ["Evaluation", "evaluate"],
    "doorsight.trainer.train": ["train"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = ["DoorsightError"]
__all__ += _HOMES


def __dir__() -> list[str]:
    return __all__


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'doorsight' has no attribute {name!r}")
    with needing_trainer():
        return getattr(importlib.import_module(_HOMES[name]), name)


if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name
    __getattr__ = _load
