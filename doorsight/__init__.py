"""doorsight's public Python API. Each name is imported on first use, so that the board's install needs no trainer."""

import importlib
from typing import TYPE_CHECKING, Any

from edge.errors import DoorsightError, needing_trainer

if TYPE_CHECKING:
    from edge.bus.history import read_journal as read_journal
    from edge.bus.subscriber import Subscriber as Subscriber
    from edge.daemon import run as run
    from edge.events import Event as Event
    from edge.events import Status as Status
    from edge.inspection import Inspection as Inspection
    from edge.inspection import inspect as inspect
    from edge.kernels import Kernel as Kernel
    from edge.recognizer import Face as Face
    from edge.recognizer import Identified as Identified
    from edge.recognizer import Recognizer as Recognizer
    from trainer.evaluation import Evaluation as Evaluation
    from trainer.evaluation import evaluate as evaluate
    from trainer.train import Training as Training
    from trainer.train import train as train

_HOMES = {
    "Evaluation": "trainer.evaluation",
    "Event": "edge.events",
    "Face": "edge.recognizer",
    "Identified": "edge.recognizer",
    "Inspection": "edge.inspection",
    "Kernel": "edge.kernels",
    "Recognizer": "edge.recognizer",
    "Status": "edge.events",
    "Subscriber": "edge.bus.subscriber",
    "Training": "trainer.train",
    "evaluate": "trainer.evaluation",
    "inspect": "edge.inspection",
    "read_journal": "edge.bus.history",
    "run": "edge.daemon",
    "train": "trainer.train",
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
