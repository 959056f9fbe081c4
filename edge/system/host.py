"""What belongs to this machine rather than to a bundle."""

import ctypes
import os
import platform
import sys
from pathlib import Path


def cache_folder() -> Path:
    """Where to keep what can be made again. systemd's CacheDirectory= comes first."""
    if service := os.environ.get("CACHE_DIRECTORY"):
        return Path(service)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "doorsight"  # noqa: PTH111


def cores() -> int:
    """How many this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def processor() -> str:
    """The processor's model and instruction sets, as far as the system tells."""
    wanted = ("model name", "CPU part", "flags", "Features")
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        return f"{platform.machine()} {platform.processor()}"
    return "\n".join([platform.machine(), *sorted({line for line in lines if line.startswith(wanted)})])


def release_memory() -> None:
    """Have glibc return what was freed. It would keep the scratch copies of a model's weights for good."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
