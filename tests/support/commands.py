"""Training and running a door through its commands, heard by a plain SUB socket."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path

import cv2
import zmq

from tests.support.footage import first_frame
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
