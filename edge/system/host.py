"""What belongs to this machine rather than to a bundle."""

import ctypes
import os
import platform
import sys
from pathlib import Path

from doorsight.edge.errors import DoorsightError

CPUS = Path("/sys/devices/system/cpu")
TEGRA = Path("/etc/nv_tegra_release")


def cache_folder() -> Path:
    """Where to keep what can be made again. systemd's CacheDirectory= comes first."""
    service = os.environ.get("CACHE_DIRECTORY")
    if service:
        return Path(service)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "doorsight"  # noqa: PTH111


def cores() -> int:
    """How many this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def require_working_cores(cpus: Path = CPUS, tegra: Path = TEGRA) -> None:
    """Call it before importing onnxruntime, whose 1.23 aborts the process in a Jetson's low-power modes."""
    if not tegra.exists():
        return
    online, present = ((cpus / name).read_text().strip() for name in ("online", "present"))
    if online == present:
        return
    import subprocess

    # Python looks for modules in its working folder first, and under sudo that must not be just any folder.
    trial = subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True, cwd=sys.prefix)
    if trial.returncode < 0:
        raise DoorsightError(
            f"Only cores {online} of {present} are online, which crashes this onnxruntime: "
            "choose a power mode with all cores, by sudo nvpmodel -m MODE (/etc/nvpmodel.conf lists them)."
        )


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
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
