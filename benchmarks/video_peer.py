"""OpenCV's recipe on one video, in a process of its own so that it can use another OpenCV. See `video.py`."""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import OpenCVRecipe, float_models

SAMPLED = 20  # The recipe costs the same on every frame, so it is timed on one in this many.


def seconds_per_frame(recipe: OpenCVRecipe, video: str) -> float:
    """The recipe's CPU time, without decoding."""
    capture, gallery = cv2.VideoCapture(video), np.eye(5, 128, dtype=np.float32)
    times, count = [], 0
    while capture.grab():
        if count % SAMPLED == 0:
            image = capture.retrieve()[1]
            if not count:
                recipe.identify(image, gallery)  # its first run at a size is slow
            start = time.process_time()
            recipe.identify(image, gallery)
            times.append(time.process_time() - start)
        count += 1
    return float(np.median(times))


if __name__ == "__main__":
    recipe = OpenCVRecipe(float_models(Path(sys.argv[1]), Path(sys.argv[2]) / cv2.__version__))
    for line in sys.stdin:
        print(json.dumps([cv2.__version__, seconds_per_frame(recipe, line.strip())]), flush=True)
