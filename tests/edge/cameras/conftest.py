import shutil
import subprocess
import time

import cv2
import numpy as np
import pytest

from tests.support.programs import ffmpeg


@pytest.fixture(scope="session")
def encode(tmp_path_factory):
    """Makes a video of FFmpeg's test pattern, a second long at 20 fps unless told otherwise."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")

    def encode(name, *options, size="128x96", inputs=()):
        path = tmp_path_factory.mktemp("video") / name
        pattern = ("-f", "lavfi", "-i", f"testsrc=size={size}:rate=20:duration=1")
        subprocess.run(ffmpeg(*pattern, *inputs, "-pix_fmt", "yuv420p", "-g", 5, *options, path), check=True)
        return path

    return encode


@pytest.fixture(scope="session")
def chart(tmp_path_factory, encode):
    """A lossless video of deep shadow, highlight, red and blue, and its picture."""
    picture = np.zeros((96, 128, 3), np.uint8)
    for index, color in enumerate([(8, 8, 8), (248, 248, 248), (30, 40, 200), (200, 60, 20)]):
        picture[:, 32 * index : 32 * index + 32] = color
    folder = tmp_path_factory.mktemp("chart")
    cv2.imwrite(str(folder / "chart.png"), picture)
    subprocess.run(
        ffmpeg("-loop", 1, "-i", folder / "chart.png", "-t", 1, "-c:v", "png", folder / "chart.mov"), check=True
    )
    return folder / "chart.mov", picture


@pytest.fixture
def until():
    """Reads a camera until a condition on its frame holds, and returns that frame."""

    def until(frames, condition):
        deadline = time.monotonic() + 60
        for frame in frames:
            if condition(frame):
                return frame
            assert time.monotonic() < deadline, "the condition never held"
        raise AssertionError("the camera ended")

    return until
