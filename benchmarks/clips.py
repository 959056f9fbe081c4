"""The whole product on real video: `doorsight train`, then `doorsight run` on each clip, heard by a plain SUB socket.

Run as `python -m benchmarks.clips`. It fails unless each clip gives one `recognized` with the right name, and none
when its person is left out of the gallery.
"""

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import cv2
import zmq

from benchmarks.footage import clips_by_person, first_frame

DOORSIGHT = [sys.executable, "-m", "doorsight"]


def train(clips: dict[str, list[Path]], people: Iterable[str], models: Path, folder: Path) -> Path:
    """A bundle of `people`, each enrolled from one frame."""
    photos, bundle = folder / "people", folder / "door.bundle"
    photos.mkdir(parents=True)
    for person in people:
        cv2.imwrite(str(photos / f"{person}.png"), first_frame(clips[person][0]))
    command = [*DOORSIGHT, "train", str(photos), "-o", str(bundle), "--models", str(models)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return bundle


def hear(bundle: Path, clip: Path, *flags: str) -> list[dict[str, Any]]:
    """The events that the daemon publishes for one clip."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        endpoint = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    command = [*DOORSIGHT, "run", str(bundle), "--camera", str(clip), "--bind", endpoint, *flags]
    messages: list[dict[str, Any]] = []
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe(b"")
        subscriber.connect(endpoint)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
            while (is_waiting := subscriber.poll(200)) or daemon.poll() is None:
                if is_waiting:
                    messages.append(json.loads(subscriber.recv_multipart()[1]))
            if daemon.returncode:
                raise RuntimeError(daemon.communicate()[1])
    events = [message for message in messages if message["type"] != "status"]
    if not messages or messages[-1].get("camera") != "ended" or messages[-1]["seq"] != len(events):
        raise RuntimeError(f"The subscriber missed some of what was published for {clip}: {messages}")
    return events


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--models", type=click.Path(exists=True, path_type=Path), default="../shared/models")
def main(data: Path, models: Path) -> None:
    clips, failures = clips_by_person(data), 0
    with tempfile.TemporaryDirectory() as scratch:
        everyone = train(clips, clips, models, Path(scratch, "everyone"))
        print("| Clip | With everyone enrolled | With its person left out |\n|---|---|---|")
        for person, paths in clips.items():
            others = train(clips, set(clips) - {person}, models, Path(scratch, person))
            for path in paths[1:]:
                heard = [hear(bundle, path) for bundle in (everyone, others)]
                names = [[event["person"] for event in events if event["type"] == "recognized"] for events in heard]
                failures += names != [[person], []]
                cells = [", ".join(f"{e['type']} {e['person'] or '-'} ({e['liveness']})" for e in es) for es in heard]
                print(f"| {person}/{path.name} | {' | '.join(cells)} |", flush=True)
    sys.exit(f"{failures} clips failed." if failures else 0)


if __name__ == "__main__":
    main()
