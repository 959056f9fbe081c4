"""Video for timing, made from the clips: an empty room, one person, or five, at any size."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from doorsight.edge.arrays import Image
from tests.support.footage import FPS
from tests.support.programs import ffmpeg
from tests.support.spoof_scenes import photograph


def empty_scene(frame: Image, count: int, rng: np.random.Generator) -> Iterator[Image]:
    """The room on both sides of a clip's person, under a sensor's noise and light that drifts unevenly."""
    width = frame.shape[1]
    left, right = frame[:, : width // 4], frame[:, -width // 4 :]
    room = np.hstack([left, left[:, ::-1], right[:, ::-1], right]).astype(np.float32)
    slope = np.linspace(-1, 1, room.shape[1], dtype=np.float32)[:, None]
    for index in range(count):
        light = 0.8 + 0.15 * float(np.sin(index / 25)) + 0.08 * float(np.sin(index / 40)) * slope
        yield photograph(cv2.convertScaleAbs(room * light), rng, noise=3)


def lineup(clips: Sequence[Sequence[Image]], centers: Sequence[float], size: tuple[int, int]) -> Iterator[Image]:
    """The clips' people side by side, each in a strip of the picture. `centers` are the columns of their faces."""
    width, height = size
    strip = width // len(clips)
    for frames in zip(*clips, strict=False):
        scale = height / frames[0].shape[0]
        moves = [np.array([[scale, 0, strip / 2 - scale * center], [0, scale, 0]]) for center in centers]
        yield np.hstack(
            [
                cv2.warpAffine(frame, move, (strip, height), borderMode=cv2.BORDER_REFLECT)
                for frame, move in zip(frames, moves, strict=True)
            ]
        )


def write_video(path: Path, images: Iterable[Image], size: tuple[int, int], *, by_quality: bool = False) -> Path:
    """H.264 as a camera sends it: no B-frames, a key frame every two seconds, and a bit rate that suits the size."""
    rate = "1M" if size[1] < 720 else "4M"
    source = ["-f", "rawvideo", "-pix_fmt", "bgr24", "-s", f"{size[0]}x{size[1]}", "-r", str(FPS), "-i", "-"]
    codec = ["-c:v", "libx264", "-preset", "veryfast", "-bf", "0", "-g", str(2 * FPS), "-b:v", rate, "-threads", "1"]
    if by_quality:  # what cameras call a variable bit rate
        codec += ["-crf", "23"]
    command = ffmpeg(*source, *codec, "-pix_fmt", "yuv420p", path)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for image in images:
            encoder.stdin.write(image.tobytes())
    if encoder.returncode:
        raise RuntimeError(f"ffmpeg could not write {path}")
    return path
