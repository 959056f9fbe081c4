"""A site with the real models and many members, three of whom are in a video of visits."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

import doorsight as api
from benchmarks.endurance.rig import ALLOWED, LEFT_OUT, VISIT_FRAMES, Rig
from tests.support.doors import NO_CAMERA, Board
from tests.support.footage import first_frame
from tests.support.programs import Program, wait_for

VISITORS = (*ALLOWED, LEFT_OUT)
GAP_FRAMES = 15
ROUND_FRAMES = 4 * (VISIT_FRAMES + GAP_FRAMES)  # the fourth visitor is a stranger


class Club:
    def __init__(self, trained: Path, scratch: Path, data: Path, model_folder: Path, people: int) -> None:
        self._trained, self._scratch = trained, scratch
        (scratch / "video").mkdir()
        self._rig = Rig(scratch / "video", data, model_folder)
        if not (trained / "door.bundle").exists():
            (trained / "people").mkdir(parents=True, exist_ok=True)
            for name in VISITORS:
                cv2.imwrite(str(trained / "people" / f"{name}.png"), first_frame(self._rig.clips[name][0]))
            for folder in sorted((data / "lfw/strangers").iterdir())[: people * 101 // 100]:  # a few are left out
                shutil.copy(min(folder.iterdir()), trained / "people" / f"{folder.name}.jpg")
            api.set_up_keys(trained / "keys", doors=["front"])
            api.train(output=trained / "door.bundle", models=model_folder)
        self.enrolled = api.inspect(trained / "door.bundle").people
        self.bystander = next(name for name in self.enrolled if name not in VISITORS)

    def site(self, name: str, doors: Sequence[str]) -> Path:
        """A fresh copy."""
        site = Path(shutil.copytree(self._trained, self._scratch / name))
        api.set_up_keys(site / "keys", doors=doors)
        return site

    def visits(self, rounds: int) -> Path:
        return self._rig.visits(gap=GAP_FRAMES, frames=rounds * ROUND_FRAMES)


@contextmanager
def working(board: Board, video: Path | None = None) -> Iterator[tuple[Program, Program]]:
    """A door and its relay, as programs. The door plays the video at life's speed."""
    with ExitStack() as stack:
        relay = stack.enter_context(board.relay("--recordings"))
        door = stack.enter_context(board.daemon(video, "--realtime") if video else board.daemon(NO_CAMERA))
        door.expect(type="status")
        wait_for(lambda: relay.said("Following"), "the relay heard its door")
        yield door, relay
