"""Cameras that can be unplugged, stalled and plugged in again, all on loopback. The tests use them too."""

import os
import shlex
import signal
import sys
import threading
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

import cv2

from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.cameras.settings import PROGRAMS
from tests.support.programs import Program, ffmpeg, free_port, wait_for

PASSWORD = "hunter@2"
LOGIN = f"viewer:{quote(PASSWORD)}"

MEDIAMTX = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
api: no
metrics: no
pprof: no
playback: no
authInternalUsers:
- user: viewer
  pass: "{password}"
  permissions: [{{action: publish}}, {{action: read}}]
paths:
  door:
"""


class Pluggable(Protocol):
    source: str

    def plug(self, video: Path) -> None:
        """Start to show a video, over and over. Returns once it can be watched."""

    def unplug(self) -> None: ...

    def stall(self, stalled: bool) -> None:
        """Keep the connection open but send nothing, or go on."""


class RtspCamera:
    """mediamtx, fed by FFmpeg."""

    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.source = f"rtsp://{LOGIN}@127.0.0.1:{port}/door"
        self._config = folder / "mediamtx.yml"
        self._config.write_text(MEDIAMTX.format(port=port, password=PASSWORD))
        self._programs: list[Program] = []

    def plug(self, video: Path) -> None:
        self._programs = [server := Program(["mediamtx", str(self._config)])]
        wait_for(lambda: server.said("listener opened"), "mediamtx listens")
        feed = ffmpeg("-re", "-stream_loop", -1, "-i", video, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp")
        self._programs.append(Program([*feed, self.source]))
        wait_for(lambda: server.said("is publishing"), "FFmpeg publishes")

    def unplug(self) -> None:
        while self._programs:
            self._programs.pop(0).kill()

    def stall(self, stalled: bool) -> None:
        self._programs[0].process.send_signal(signal.SIGSTOP if stalled else signal.SIGCONT)


class MjpegCamera:
    def __init__(self) -> None:
        self._port = free_port()
        self.source = f"http://{LOGIN}@127.0.0.1:{self._port}/stream"
        self._server: ThreadingHTTPServer | None = None
        self._stalled = False

    def plug(self, video: Path, *then: Path) -> None:
        images = [frame.image for part in (video, *then) for frame in video_frames(part)]
        jpegs = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
        self._unplugged = unplugged = threading.Event()
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                known = self.headers["Authorization"] == f"Basic {b64encode(f'viewer:{PASSWORD}'.encode()).decode()}"
                with suppress(OSError):
                    self.send_response(200 if known else 401)
                    self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                    self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                    self.end_headers()
                    for jpeg in cycle(jpegs):
                        if not known or unplugged.wait(1 / 30):
                            return
                        if not camera._stalled:
                            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                            self.wfile.write(head.encode() + jpeg + b"\r\n")

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def unplug(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._unplugged.set()
            self._server = None

    def stall(self, stalled: bool) -> None:
        self._stalled = stalled


class BoardCamera:
    """`picamera` or `jetson`, for a process that has `path` as its PATH."""

    def __init__(self, folder: Path, source: str) -> None:
        self.source = source
        self.path = f"{folder}{os.pathsep}{os.environ['PATH']}"
        self._folder = folder
        script = folder / PROGRAMS[source]
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stand_in.py")), str(folder), script.name]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        script.chmod(0o755)

    def plug(self, video: Path) -> None:
        (self._folder / "sensor").symlink_to(video.absolute())

    def unplug(self) -> None:
        (self._folder / "sensor").unlink(missing_ok=True)
        self._signal(signal.SIGKILL)

    def stall(self, stalled: bool) -> None:
        if stalled:  # a stalled program is replaced, and its successor finds no camera until the stall is over
            (self._folder / "sensor").rename(self._folder / "stalled")
            self._signal(signal.SIGSTOP)
        else:
            (self._folder / "stalled").rename(self._folder / "sensor")

    def _signal(self, number: int) -> None:
        with suppress(OSError, ValueError):
            pid = int((self._folder / "pid").read_text())
            if os.fsencode(self._folder) in Path(f"/proc/{pid}/cmdline").read_bytes():  # still ours
                os.kill(pid, number)


def make_camera(kind: str, folder: Path) -> Pluggable:
    return RtspCamera(folder) if kind == "rtsp" else MjpegCamera() if kind == "mjpeg" else BoardCamera(folder, kind)
