"""Sources of frames. `sources.py` is the place to start reading."""

from typing import Any


def __getattr__(name: str) -> Any:
    import edge.cameras.files as files

    return getattr(files, name)
