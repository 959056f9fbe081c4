"""Watching a stream on loopback as a door watches its camera, to show that this machine's PyAV can."""

import io
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np

from doorsight.edge.cameras.idle import Demand
from doorsight.edge.cameras.network import NetworkCamera
from doorsight.edge.cameras.settings import CameraSettings

WIDTH = 128
HEIGHT = 96
FRAMES = 10


def watch_trial_stream() -> str:
    """Raises whatever a door would."""
    video = _video()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(video)

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        settings = CameraSettings(f"http://127.0.0.1:{server.server_port}/", timeout=30)
        with closing(NetworkCamera(settings, threads=1, demand=Demand()).frames()) as frames:
            shape = next(frames).image.shape
    if shape != (HEIGHT, WIDTH, 3):
        raise ValueError(f"it decodes a picture to the shape {shape}")
    return f"PyAV {av.__version__} reads a stream"


def _video() -> bytes:
    """In a codec whose encoder is in every build of FFmpeg."""
    file = io.BytesIO()
    picture = av.VideoFrame.from_ndarray(np.zeros((HEIGHT, WIDTH, 3), np.uint8), format="bgr24")
    with av.open(file, "w", format="nut") as container:
        stream = container.add_stream("mpeg4", rate=FRAMES)
        stream.width = WIDTH
        stream.height = HEIGHT
        for number in range(FRAMES):
            picture.pts = number
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return file.getvalue()
