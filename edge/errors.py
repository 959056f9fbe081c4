"""Errors that a user can act on. Each message is one sentence with the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

TRAINER_MODULES = {
    "a2wsgi",
    "chardet",
    "flask",
    "jinja2",
    "markupsafe",
    "onnx",
    "pillow_heif",
    "python_calamine",
    "scipy",
    "segno",
    "sklearn",
    "threadpoolctl",
    "uvicorn",
    "werkzeug",
}


class DoorsightError(Exception):
    """The base of every error that doorsight raises on purpose."""


class BundleError(DoorsightError):
    """A bundle is missing, damaged, too new or not trusted."""


class TransferError(BundleError):
    """A bundle was not taken because something came between. Sending it again may succeed."""


class ModelError(DoorsightError):
    """A model file can't be had, or is not what it should be."""


@contextmanager
def needing_trainer() -> Iterator[None]:
    """Explain an import that fails because this is the board's install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINER_MODULES:
            raise
        raise DoorsightError(
            f"This needs the workstation's install ({error.name} is missing): "
            'run pip install ".[trainer]" in the doorsight folder.'
        ) from error
