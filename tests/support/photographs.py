"""Making users' photos and folders out of the ORL faces, and running commands on them."""

import json
from functools import cache

import cv2
import numpy as np
from click.testing import CliRunner

from doorsight.cli import main
from doorsight.tools.orl import orl_faces

_orl = cache(lambda: list(orl_faces().values()))


def face(person, shot=0):
    return _orl()[person][shot].copy()


def scene(*placed, size=(320, 240), shade=60):
    """A picture of (face, left, top, scale) on a plain ground. A face may hang over the edge."""
    canvas = np.full((size[1], size[0], 3), shade, np.uint8)
    for crop, left, top, scale in placed:
        move = np.array([[scale, 0, left], [0, scale, top]], float)
        cv2.warpAffine(crop, move, size, canvas, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    return canvas


def portrait(person, shot=0):
    return scene((face(person, shot), 90, 30, 1.5))


def pair(left, right):
    return scene((left, 30, 50, 1.2), (right, 180, 50, 1.2))


def no_face():
    return cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8), (0, 0), 2)


def save(path, image, suffix=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(suffix or path.suffix, image)[1].tobytes())
    return path


def film(path, images, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()
    return path


def doorsight(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def refusal(result):
    """The one sentence with which a command failed."""
    assert result.exit_code == 1
    (sentence,) = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert result.stderr.endswith(sentence + "\n")
    return sentence
