"""doorsight's public Python API. Each name is imported on first use, so that the board's install needs no trainer."""

import importlib
from typing import TYPE_CHECKING, Any

from doorsight.edge.errors import DoorsightError, needing_trainer

if TYPE_CHECKING:
    from doorsight.edge.bus.keyring import set_up_keys as set_up_keys
    from doorsight.edge.bus.subscriber import Subscriber as Subscriber
    from doorsight.edge.daemon import run as run
    from doorsight.edge.door import Door as Door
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
    from doorsight.site.access.roster import roster as roster
    from doorsight.site.access.roster_preview import RosterPreview as RosterPreview
    from doorsight.site.access.rules import Row as Row
    from doorsight.site.access.site_access import SiteAccess as SiteAccess
    from doorsight.site.backup.archive import backup as backup
    from doorsight.site.backup.archive import restore as restore
    from doorsight.site.doors.delivery import remove as remove
    from doorsight.site.doors.delivery import resume as resume
    from doorsight.site.doors.delivery import suspend as suspend
    from doorsight.site.doors.doors import Doors as Doors
    from doorsight.site.doors.doors import open_door as open_door
    from doorsight.site.doors.doors import sync as sync
    from doorsight.site.findings import Training as Training
    from doorsight.site.forget import forget as forget
    from doorsight.site.history.entries import Entry as Entry
    from doorsight.site.history.query import history as history
    from doorsight.site.history.query import keep_history as keep_history
    from doorsight.site.site import Site as Site
    from doorsight.site.training import train as train
    from doorsight.tools.evaluate import Evaluation as Evaluation
    from doorsight.tools.evaluate import evaluate as evaluate
    from doorsight.tools.orl import orl_faces as orl_faces
    from doorsight.trainer.estimators import IDGL as IDGL
    from doorsight.trainer.estimators import KCSDLLDA as KCSDLLDA

_NAMES = {
    "doorsight.edge.bus.keyring": ["set_up_keys"],
    "doorsight.edge.bus.subscriber": ["Subscriber"],
    "doorsight.edge.daemon": ["run"],
    "doorsight.edge.door": ["Door"],
    "doorsight.edge.events": ["Event", "Status"],
    "doorsight.edge.journal.reader": ["back_up_journal", "read_journal"],
    "doorsight.edge.recognition.kernels": ["Kernel"],
    "doorsight.edge.tools.doctor": ["doctor"],
    "doorsight.edge.tools.identify": ["Face", "Identified", "Recognizer"],
    "doorsight.edge.tools.inspect": ["Inspection", "inspect"],
    "doorsight.site.access.roster": ["roster"],
    "doorsight.site.access.roster_preview": ["RosterPreview"],
    "doorsight.site.access.rules": ["Row"],
    "doorsight.site.access.site_access": ["SiteAccess"],
    "doorsight.site.backup.archive": ["backup", "restore"],
    "doorsight.site.doors.doors": ["Doors", "open_door", "sync"],
    "doorsight.site.doors.delivery": ["remove", "resume", "suspend"],
    "doorsight.site.forget": ["forget"],
    "doorsight.site.history.entries": ["Entry"],
    "doorsight.site.history.query": ["history", "keep_history"],
    "doorsight.site.findings": ["Training"],
    "doorsight.site.site": ["Site"],
    "doorsight.tools.evaluate": ["Evaluation", "evaluate"],
    "doorsight.tools.orl": ["orl_faces"],
    "doorsight.trainer.estimators": ["IDGL", "KCSDLLDA"],
    "doorsight.site.training": ["train"],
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
