"""What belongs to this machine rather than to a bundle."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Where to keep what can be made again. systemd's CacheDirectory= comes first."""
    if service := os.environ.get("CACHE_DIRECTORY"):
        return Path(service)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "doorsight"  # noqa: PTH111
