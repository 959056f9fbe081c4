"""Cameras that can be unplugged, stalled and plugged in again, all on loopback. The tests use them too."""

import os
import select
import shlex
import signal
import socket
import socketserver
import ssl
import sys
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import md5, sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from typing import Protocol
from urllib.parse import quote
from urllib.request import parse_http_list, parse_keqv_list

import cv2

from doorsight.edge.cameras.recorded import video_frames
from doorsight.edge.cameras.settings import PROGRAMS
from tests.support.programs import Program, ffmpeg, free_port, wait_for

PASSWORD = "hunter@2"
LOGIN = f"viewer:{quote(PASSWORD)}"

MEDIAMTX = """
rtspAddress: {host}:{port}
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
  pass: "sha256:{password}"
  permissions: [{{action: read}}]
- user: any
  permissions: [{{action: publish}}]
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

    def __init__(self, folder: Path, password: str = PASSWORD, host: str = "127.0.0.1") -> None:
        self._host = host
        self.port = port = free_port()
        self.source = f"rtsp://viewer:{quote(password, safe='')}@{host}:{port}/door"
        self._config = folder / "mediamtx.yml"
        self._config.write_text(
            MEDIAMTX.format(host=host, port=port, password=b64encode(sha256(password.encode()).digest()).decode())
        )
        self._programs: list[Program] = []

    def plug(self, video: Path) -> None:
        self._programs = [server := Program(["mediamtx", str(self._config)])]
        wait_for(lambda: server.said("listener opened"), "mediamtx listens")
        feed = ffmpeg("-re", "-stream_loop", -1, "-i", video, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp")
        self._programs.append(Program([*feed, f"rtsp://{self._host}:{self.port}/door"]))
        wait_for(lambda: server.said("is publishing"), "FFmpeg publishes", 30)

    @contextmanager
    def showing(self, video: Path) -> Iterator[str]:
        try:
            self.plug(video)
            yield self.source
        finally:
            self.unplug()

    def unplug(self) -> None:
        while self._programs:
            self._programs.pop(0).kill()

    def stall(self, stalled: bool) -> None:
        self._programs[0].process.send_signal(signal.SIGSTOP if stalled else signal.SIGCONT)


class MjpegCamera:
    """A stream of JPEGs over HTTP, or with `snapshots` one to each request. It may ask for a `digest` login."""

    def __init__(self, password: str = PASSWORD, *, snapshots: bool = False, digest: bool = False) -> None:
        self.port = free_port()
        self.source = f"http://viewer:{quote(password, safe='')}@127.0.0.1:{self.port}/stream"
        self._password, self._snapshots, self._digest = password, snapshots, digest
        self._server: ThreadingHTTPServer | None = None
        self._stalled = False
        self.failed_logins = 0

    def _accepts(self, authorization: str) -> bool:
        if not self._digest:
            return authorization == f"Basic {b64encode(f'viewer:{self._password}'.encode()).decode()}"
        if not authorization.startswith("Digest "):
            return False
        fields = parse_keqv_list(parse_http_list(authorization.removeprefix("Digest ")))
        who, what = (md5(part.encode()).hexdigest() for part in (f"viewer:camera:{self._password}", "GET:/stream"))
        return fields["response"] == md5(f"{who}:n:{what}".encode()).hexdigest()

    def plug(self, video: Path, *then: Path) -> None:
        images = [frame.image for part in (video, *then) for frame in video_frames(part)]
        jpegs = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
        self._unplugged = unplugged = threading.Event()
        camera, snapshots = self, cycle(jpegs)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with suppress(OSError):
                    if not camera._accepts(self.headers["Authorization"] or ""):
                        camera.failed_logins += "Authorization" in self.headers
                        challenge = 'Digest realm="camera", nonce="n"' if camera._digest else 'Basic realm="camera"'
                        self.begin(401, "WWW-Authenticate", challenge)
                    elif self.path != "/stream":
                        self.begin(200 if self.path == "/" else 404, "Content-Type", "text/html")
                    elif not camera._snapshots:
                        self.stream()
                    elif camera._stalled:
                        unplugged.wait(5)
                    else:
                        self.begin(200, "Content-Type", "image/jpeg")
                        self.wfile.write(next(snapshots))

            def begin(self, status: int, header: str, value: str) -> None:
                self.send_response(status)
                self.send_header(header, value)
                self.end_headers()

            def stream(self) -> None:
                self.begin(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
                for jpeg in cycle(jpegs):
                    if unplugged.wait(1 / 30):
                        return
                    if not camera._stalled:
                        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                        self.wfile.write(head.encode() + jpeg + b"\r\n")

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def unplug(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._unplugged.set()
            self._server = None

    def stall(self, stalled: bool) -> None:
        self._stalled = stalled


class TlsFront(socketserver.ThreadingTCPServer):
    """Puts TLS before a camera's port. Each connection is shown the next of `identities`: a key and certificate."""

    daemon_threads = True

    def __init__(self, port: int, identities: Iterator[Path]) -> None:
        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.set_ciphers("DEFAULT:@SECLEVEL=0")  # as on an old camera
                context.load_cert_chain(next(identities))
                with (
                    suppress(OSError),
                    context.wrap_socket(self.request, server_side=True) as client,
                    socket.create_connection(("127.0.0.1", port)) as camera,
                ):
                    while data := (ready := select.select([client, camera], [], [])[0][0]).recv(1 << 16):
                        (camera if ready is client else client).sendall(data)

        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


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
    if kind in ("mjpeg", "snapshot"):
        return MjpegCamera(snapshots=kind == "snapshot")
    return RtspCamera(folder) if kind == "rtsp" else BoardCamera(folder, kind)
