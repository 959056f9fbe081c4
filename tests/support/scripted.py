"""The doorsight program, with stand-ins for what a test can't have: a camera, a living face, and a clock to set.

Run it as `python -m tests.support.scripted FOLDER ARGUMENT...`. The wall clock is off by the seconds in FOLDER/offset.
Each line on a door's stdin, such as `Ada live`, puts FOLDER/Ada.png before the camera with that verdict on liveness.
The rest is real: the models, the bundle, the journal, the sockets and the relay.
"""

import itertools
import select
import sys
import time
from pathlib import Path

import msgspec

from doorsight.cli import main

VISIT_FRAMES = 10


def stand_in_for_camera(folder):
    import cv2
    import numpy as np

    from doorsight.edge import daemon
    from doorsight.edge.bus.publisher import Publisher
    from doorsight.edge.cameras.frame import Frame
    from doorsight.edge.cameras.sources import RecordedCamera

    liveness, publish = "unchecked", Publisher.publish

    def frames():
        nonlocal liveness
        noise, ticks = np.random.default_rng(0), itertools.count()
        while True:
            if not select.select([sys.stdin], [], [], 0.05)[0]:
                yield None
                continue
            name, liveness = sys.stdin.readline().split()
            face = cv2.imread(str(folder / f"{name}.png"))
            for image, step in [(face, 1)] * VISIT_FRAMES + [(np.zeros_like(face), 30)] * VISIT_FRAMES:
                now = next(itertools.islice(ticks, step - 1, None)) / 30
                yield Frame(now, cv2.add(image, noise.integers(0, 2, image.shape, np.uint8)))
            print('"left"', flush=True)

    def publish_judged(self, decision, *arguments, **options):
        return publish(self, msgspec.structs.replace(decision, liveness=liveness), *arguments, **options)

    daemon.open_camera = lambda *_, **__: RecordedCamera(frames())
    Publisher.publish = publish_judged


if __name__ == "__main__":
    folder, real_time = Path(sys.argv[1]), time.time
    time.time = lambda: real_time() + float((folder / "offset").read_text())
    if sys.argv[2] == "run":
        stand_in_for_camera(folder)
    main(sys.argv[2:])
