"""Every stored format says which version it is, so that a newer file is never taken for a damaged one."""

from pathlib import Path

import msgspec

from doorsight.edge.errors import DoorsightError


class Versioned(msgspec.Struct, frozen=True):
    """All that can be relied on in a document of an unknown version."""

    v: int


def version_of(text: str | bytes) -> int:
    return msgspec.json.decode(text, type=Versioned).v


def refuse_newer(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise DoorsightError(f"{path} was written by a newer doorsight (format {version}); update doorsight here.")
