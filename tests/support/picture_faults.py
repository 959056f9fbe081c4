"""Real footage as a faulty camera would send it, and what a door then reports."""

import subprocess
from pathlib import Path

from doorsight.edge.daemon import run
from doorsight.edge.events import Event, Status
from tests.support.programs import ffmpeg

# FFmpeg's filters, by the state that the door should report.
FAULTS = {
    "ok": "null",
    "dark": "lutyuv=y=18:u=128:v=128,noise=c0s=4:c0f=t",
    "frozen": "trim=end_frame=1,tpad=stop_mode=clone:stop=45",
    "sideways": "transpose=clock",
    "upside_down": "hflip,vflip",
}
CLOCK = "testsrc=size=160x24:rate=15"  # digits and a moving bar, with no need of a font


def filmed(video: Path, filters: str, path: Path) -> Path:
    """Filtered, under a ticking clock, as H.264 at 15 frames a second."""
    graph = f"[0]fps=15,{filters}[picture];{CLOCK}[clock];[picture][clock]overlay=8:8:shortest=1"
    encoding = ("-an", "-pix_fmt", "yuv420p", "-preset", "veryfast", "-bf", 0, "-g", 30, "-threads", 1)
    subprocess.run(ffmpeg("-i", video, "-filter_complex", graph, *encoding, path), check=True)
    return path


def watch(bundle: Path, video: Path, config: Path | None = None) -> tuple[list[Event], list[Status]]:
    """A door's events, and those of its statuses that find fault with the picture."""
    events: list[Event] = []
    statuses: list[Status] = []
    run(bundle, video, config=config, bind="tcp://127.0.0.1:*", on_event=events.append, on_status=statuses.append)
    return events, [status for status in statuses if status.camera not in ("ok", "ended")]
