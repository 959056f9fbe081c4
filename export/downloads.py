"""Getting the pinned model files: from a folder, or from their makers, once."""

import hashlib
import http.client
import logging
import os
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from doorsight.edge.errors import ModelError
from doorsight.edge.system.files import private_folder, write_private
from doorsight.edge.system.host import cache_folder

log = logging.getLogger(__name__)

TIMEOUT = 10  # seconds of silence from a server
FAILURES = (OSError, http.client.HTTPException, ValueError)


@dataclass(frozen=True)
class Pinned:
    url: str
    size: int
    sha256: str
    renamed: str = ""  # where the makers' name for it says too little
    second_url: str | None = None  # the same file elsewhere, from the same makers

    @property
    def name(self) -> str:
        return self.renamed or self.url.rpartition("/")[2]

    @property
    def source(self) -> str:
        return f"{self.url} (as {self.renamed})" if self.renamed else self.url

    def matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256


HUB = "https://huggingface.co"
ZOO = "https://media.githubusercontent.com/media/opencv/opencv_zoo/25f423d0e04c31a17254620e58febd7386da523b/models"
MINIVISION = (
    "https://raw.githubusercontent.com/minivision-ai/Silent-Face-Anti-Spoofing/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models"
)
YUNET = Pinned(
    f"{HUB}/opencv/face_detection_yunet/resolve/3cc26e7f1014a5ee5d74a42acee58bafc9d0a310/"
    "face_detection_yunet_2023mar_int8bq.onnx",
    122_489,
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    second_url=f"{ZOO}/face_detection_yunet/face_detection_yunet_2023mar_int8bq.onnx",
)
SFACE = Pinned(
    f"{HUB}/opencv/face_recognition_sface/resolve/3d7082438a6e4551e840c9b2bb60b71e8da4b524/"
    "face_recognition_sface_2021dec_int8bq.onnx",
    10_667_852,
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    second_url=f"{ZOO}/face_recognition_sface/face_recognition_sface_2021dec_int8bq.onnx",
)
MINIFASNETS = {  # by how much each wants the face box grown
    2.7: Pinned(
        f"{MINIVISION}/2.7_80x80_MiniFASNetV2.pth",
        1_849_453,
        "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
    ),
    4.0: Pinned(
        f"{MINIVISION}/4_0_0_80x80_MiniFASNetV1SE.pth",
        1_856_130,
        "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990",
    ),
}
CELEBA_SPOOF = Pinned(
    "https://raw.githubusercontent.com/johnraivenolazo/face-antispoof-onnx/"
    "2b9830bb0eccafddcf0abcedf5c6ad506f0a1142/models/best/98.20/best_model.onnx",
    1_912_594,
    "af2381b88f38769222ed93379e12444e2a50814575de1c46170de570c55a42b6",
    "face_antispoof_celeba_128.onnx",
)


def fetch(files: Sequence[Pinned], folder: Path | None) -> dict[Pinned, bytes]:
    """The checked contents of `files`. With `folder`, nothing is downloaded; without, downloads are kept for reuse."""
    place = folder or cache_folder() / "models"
    contents = {file: _read(file, place) for file in files}
    found = {file: data for file, data in contents.items() if data}
    for file in files:
        if file in found:
            continue
        if folder:
            fault = "is not the pinned file (its SHA-256 differs)" if (folder / file.name).exists() else "is missing"
            raise ModelError(f"{folder / file.name} {fault}; {_remedy(files, found, str(folder))}.")
        try:
            found[file] = _download(file)
        except FAILURES as error:
            remedy = _remedy(files, found, f"{place} (or a folder that you name with --models)")
            raise ModelError(f"Can't download {file.name} ({getattr(error, 'reason', error)}); {remedy}.") from error
        private_folder(place.parent)
        write_private(private_folder(place) / file.name, found[file])
    return found


def _read(file: Pinned, folder: Path) -> bytes | None:
    path = folder / file.name
    if not path.is_file() or path.stat().st_size != file.size:
        return None
    data = path.read_bytes()
    return data if file.matches(data) else None


def _download(file: Pinned) -> bytes:
    # The hub's own settings: no downloads at all, and a mirror.
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in {"1", "ON", "TRUE", "YES"}:
        raise ValueError("HF_HUB_OFFLINE is set")
    url = file.url.replace(HUB, os.environ.get("HF_ENDPOINT", HUB).rstrip("/"))
    log.info("Downloading %s (%.1f MB)", file.name, file.size / 1e6)
    try:
        return _get(file, url)
    except FAILURES as error:
        if not file.second_url:
            raise
        log.info("That failed (%s), so trying %s", getattr(error, "reason", error), file.second_url)
        return _get(file, file.second_url)


def _get(file: Pinned, url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
        data: bytes = response.read(file.size)
    if not file.matches(data):
        raise ValueError("what arrived has the wrong SHA-256")
    return data


def _remedy(files: Sequence[Pinned], found: dict[Pinned, bytes], place: str) -> str:
    missing = [file for file in files if file not in found]
    remedy = f"save {' and '.join(file.source for file in missing)} in {place}"
    if set(missing) <= {*MINIFASNETS.values(), CELEBA_SPOOF}:
        remedy += ", or train with --no-liveness if a photo held up to the camera may be recognized"
    return remedy
