"""Decoding a network camera's video with PyAV. OpenCV would hide its packets, and every change of its shape."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from types import SimpleNamespace
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from doorsight.edge.arrays import Image
from doorsight.edge.cameras.aspect import unsqueezed
from doorsight.edge.cameras.capture import encoded
from doorsight.edge.cameras.frame import CameraError, CameraRefused, Frame, Frames
from doorsight.edge.cameras.idle import Demand, KeyFrameGate
from doorsight.edge.cameras.settings import CameraSettings

MAX_DECODERS = 2  # threads; FFmpeg holds back a frame for each one after the first
KEY_FRAME_SECONDS = 20.0  # that packets may come without making a picture
NO_VIDEO = "The network camera sends no video that can be decoded: check its address, and set it to H.264 or MJPEG."
NO_KEY_FRAME = (
    f"The network camera has sent no key frame for {KEY_FRAME_SECONDS:.0f} s: "
    "set its I-frame interval to two seconds or less, and turn off any smart codec, such as H.264+."
)
IS_PYAV_19 = int(av.__version__.partition(".")[0]) >= 19
KNOWS_SHA_DIGESTS = IS_PYAV_19  # by the FFmpeg in its wheels
# Cameras put any bytes in their streams' titles. From version 19, PyAV bears that unasked and has no such argument.
LENIENT: dict[str, Any] = {} if IS_PYAV_19 else {"metadata_errors": "ignore"}
BRIGHTNESS_FIRST = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "nv12")  # Their first plane is an 8-bit gray picture.
STATUSES: dict[type, int] = {av.HTTPUnauthorizedError: 401, av.HTTPForbiddenError: 403, av.HTTPNotFoundError: 404}


def stream_frames(
    source: str | BufferedIOBase, options: Mapping[str, str], settings: CameraSettings, threads: int, demand: Demand
) -> Frames:
    """The frames of a URL, or of a response that is open. FFmpeg's own errors quote the URL, so none is passed on."""
    # `read` would wait until its buffer is full, and so hold frames back.
    file = source if isinstance(source, str) else SimpleNamespace(read=source.read1)
    # Measuring the frame rate would only delay the first frame.
    options = {"fpsprobesize": "0", **options}
    try:
        with av.open(file, "r", container_options=options, timeout=settings.timeout, **LENIENT) as video:
            yield from decode_stream(video, settings, threads, demand)
    except av.FFmpegError as error:
        status = STATUSES.get(type(error))
        if status:
            raise CameraRefused(status) from None
        if isinstance(error, av.ExitError):  # the timeout
            raise TimeoutError from None
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror) from None
        raise CameraError(NO_VIDEO) from None


def decode_stream(
    video: InputContainer,
    settings: CameraSettings,
    threads: int,
    demand: Demand,
    clock: Callable[[], float] = time.monotonic,
) -> Frames:
    """`clock` is read once at the start, and once as each packet arrives."""
    if not video.streams.video or not video.streams.video[0].codec_context:
        raise CameraError(NO_VIDEO)
    stream = video.streams.video[0]
    aspect = settings.aspect_ratio
    decoder = stream.codec_context
    decoder.thread_type = "FRAME"
    decoder.thread_count = 1 if settings.idle_key_frames else min(threads, MAX_DECODERS)
    gate: KeyFrameGate[Any] | None = KeyFrameGate(demand) if settings.idle_key_frames else None
    converter = VideoReformatter()

    def convert(picture: av.VideoFrame, pixel_aspect: float) -> Image:
        return unsqueezed(converter.reformat(picture, format="bgr24", threads=1).to_ndarray(), pixel_aspect, aspect)

    picture_at = clock()
    latest_packet_at = -math.inf  # of the video
    latest_key_at = -math.inf
    for packet in video.demux():  # sound too, which would otherwise hide that the video has stopped
        now = clock()
        if now - picture_at > settings.timeout + KEY_FRAME_SECONDS:
            lacks_key_frame = latest_key_at <= picture_at < latest_packet_at
            raise CameraError(NO_KEY_FRAME if lacks_key_frame else NO_VIDEO)
        if packet.stream is not stream or not packet.size:
            continue
        latest_packet_at = now
        if packet.is_keyframe:
            latest_key_at = now
        if decoder.name == "mjpeg":
            picture_at = now
            yield encoded(bytes(packet), aspect, float(stream.sample_aspect_ratio or 0))
            continue
        picture = None
        for due in gate.due(packet, packet.size, now, is_key=packet.is_keyframe) if gate else [packet]:
            with suppress(av.InvalidDataError):  # the next key frame mends it
                picture = next(reversed(decoder.decode(due)), picture)
        # Where frames are reordered, or refreshed in strips, a key frame makes no picture on its own.
        if decoder.has_b_frames or (packet.is_keyframe and picture and picture.pict_type != PictureType.I):
            gate = None
        if picture is None:
            continue
        picture_at = now
        color = partial(convert, picture, float(decoder.sample_aspect_ratio or 0))
        gray = partial(_brightness, picture) if picture.format.name in BRIGHTNESS_FIRST else None
        yield Frame(now, color, lasting=True, gray=gray)


def _brightness(picture: av.VideoFrame) -> Image:
    plane = picture.planes[0]
    padded_rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
    return padded_rows[:, : plane.width]
