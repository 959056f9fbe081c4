"""doorsight's public Python API. Each name is imported on first use, so that the board's install needs no trainer."""

import importlib
from typing import TYPE_CHECKING, Any

from doorsight.edge.errors import DoorsightError, needing_trainer

if TYPE_CHECKING:
    from doorsight.edge.bus.history import read_journal as read_journal
    from doorsight.edge.bus.subscriber import Subscriber as Subscriber
    from doorsight.edge.daemon import run as run
    from doorsight.edge.events import Event as Event
    from doorsight.edge.events import Status as Status
    from doorsight.edge.inspection import Inspection as Inspection
    from doorsight.edge.inspection import inspect as inspect
    from doorsight.edge.kernels import Kernel as Kernel
    from doorsight.edge.recognizer import Face as Face
    from doorsight.edge.recognizer import Identified as Identified
    from doorsight.edge.recognizer import Recognizer as Recognizer
    from doorsight.trainer.evaluation import Evaluation as Evaluation
    from doorsight.trainer.evaluation import evaluate as evaluate
    from doorsight.trainer.train import Training as Training
    from doorsight.trainer.train import train as train

_HOMES = {
    "Evaluation": "doorsight.trainer.evaluation",
    "Event": "doorsight.edge.events",
    "Face": "doorsight.edge.recognizer",
    "Identified": "doorsight.edge.recognizer",
    "Inspection": "doorsight.edge.inspection",
    "Kernel": "doorsight.edge.kernels",
    "Recognizer": "doorsight.edge.recognizer",
    "Status": "doorsight.edge.events",
    "Subscriber": "doorsight.edge.bus.subscriber",
    "Training": "doorsight.trainer.train",
    "evaluate": "doorsight.trainer.evaluation",
    "inspect": "doorsight.edge.inspection",
    "read_journal": "doorsight.edge.bus.history",
    "run": "doorsight.edge.daemon",
    "train": "doorsight.trainer.train",
}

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
