"""Every stored format says which version it is, so that a newer file is never taken for a damaged one."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from doorsight.edge.errors import DoorsightError

Document = TypeVar("Document")


class Versioned(msgspec.Struct, frozen=True):
    """All that can be relied on in a document of an unknown version."""

    v: int


def read_versioned(
    path: Path, kind: type[Document], newest: int, remedy: str, dec_hook: Callable[[type, Any], Any] | None = None
) -> Document:
    """A JSON file of version `newest` or older. `remedy` ends the sentence that says why it can't be read."""
    try:
        return decode_versioned(path.read_bytes(), kind, newest, path, dec_hook)
    except OSError as error:
        raise DoorsightError(f"Can't read {path} ({error.strerror}): {remedy}.") from error
    except ValueError as error:
        raise DoorsightError(f"{path} is damaged ({error}): {remedy}.") from error


def decode_versioned(
    data: bytes, kind: type[Document], newest: int, source: Path, dec_hook: Callable[[type, Any], Any] | None = None
) -> Document:
    """Raises ValueError if `data` is damaged."""
    try:
        # Unlike msgspec's, the standard decoder takes a byte order mark, and file names that are not valid Unicode.
        plain = json.loads(data)
        version = msgspec.convert(plain, Versioned).v
        if version > newest:
            raise DoorsightError(
                f"{source} was written by a newer doorsight (format {version}); update doorsight here."
            )
        return msgspec.convert(plain, kind, dec_hook=dec_hook)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error
