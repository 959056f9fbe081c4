"""The whole product on real video: `doorsight train`, then `doorsight run` on each clip, heard by a plain SUB socket.

Run as `python -m benchmarks.clips`. It fails unless each clip gives one `recognized` with the right name, and none
when its person is left out of the gallery.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click
import cv2
import zmq

from benchmarks.common import data_option, models_option
from tests.support.footage import clips_by_person, first_frame
from tests.support.programs import Json, decisions, doorsight, free_port


def train(clips: dict[str, list[Path]], people: Iterable[str], models: Path, folder: Path) -> Path:
    """A bundle of `people`, each enrolled from one frame."""
    photos, bundle = folder / "people", folder / "door.bundle"
    photos.mkdir(parents=True)
    for person in people:
        cv2.imwrite(str(photos / f"{person}.png"), first_frame(clips[person][0]))
    subprocess.run(doorsight("train", photos, "-o", bundle, "--models", models), check=True, stdout=subprocess.DEVNULL)
    return bundle


def hear(bundle: Path, clip: Path, *flags: str) -> list[Json]:
    """The events that the daemon publishes for one clip."""
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    command = doorsight("run", bundle, "--camera", clip, "--bind", endpoint, *flags)
    messages: list[Json] = []
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe(b"")
        subscriber.connect(endpoint)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
            while (is_waiting := subscriber.poll(200)) or daemon.poll() is None:
                if is_waiting:
                    messages.append(json.loads(subscriber.recv_multipart()[1]))
            if daemon.returncode:
                raise RuntimeError(daemon.communicate()[1])
    events = decisions(messages)
    if not messages or messages[-1].get("camera") != "ended" or messages[-1]["seq"] != len(events):
        raise RuntimeError(f"The subscriber missed some of what was published for {clip}: {messages}")
    return events


@click.command()
@data_option
@models_option
def main(data: Path, model_folder: Path) -> None:
    clips, failures = clips_by_person(data), 0
    with tempfile.TemporaryDirectory() as scratch:
        everyone = train(clips, clips, model_folder, Path(scratch, "everyone"))
        print("| Clip | With everyone enrolled | With its person left out |\n|---|---|---|")
        for person, paths in clips.items():
            others = train(clips, set(clips) - {person}, model_folder, Path(scratch, person))
            for path in paths[1:]:
                heard = [hear(bundle, path) for bundle in (everyone, others)]
                names = [[event["person"] for event in events if event["type"] == "recognized"] for events in heard]
                failures += names != [[person], []]
                cells = [", ".join(f"{e['type']} {e['person'] or '-'} ({e['liveness']})" for e in es) for es in heard]
                print(f"| {person}/{path.name} | {' | '.join(cells)} |", flush=True)
    sys.exit(f"{failures} clips failed." if failures else 0)


if __name__ == "__main__":
    main()
