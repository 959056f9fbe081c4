"""The board's install on aarch64 wheels under qemu-user: the same events as here, on a Pi 4's and a Pi 5's core.

Run as `python -m benchmarks.arm` on Debian 12 with the package qemu-user. Debian's arm64 Python is unpacked into the
work folder, not installed. Emulated times mean nothing, so none is printed.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.common import KEPT, data_option, models_option
from doorsight.edge.arrays import Image
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.vision.models import Networks
from tests.support.commands import train
from tests.support.footage import clips_by_person, first_frame
from tests.support.programs import Json, decisions

PROJECT = Path(__file__).resolve().parents[1]
CORES = {  # the part number and features that Linux reports for each
    "cortex-a72": ("0xd08", "fp asimd evtstrm crc32 cpuid"),
    "cortex-a76": ("0xd0b", "fp asimd evtstrm aes sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp"),
}
PYTHON = "3.11"
# Video is decoded and resized a little differently on ARM, so boxes and scores can't match to the digit.
MAX_BOX_SHIFT = 0.1  # of the box's height
MAX_SCORE_SHIFT = 0.03
MIN_COSINE = 0.998  # of any form to the reference here, on the same pixels

# Prints the form that a machine chooses, and each form's feature for one crop.
CHECK_FORMS = """
import json, platform, sys
import numpy as np
from doorsight.edge.bundle.format import load_bundle
from doorsight.edge.vision.embedder import Embedder
from doorsight.edge.vision.autotune import fastest, variants_of, load_variant
graphs, crop = load_bundle(sys.argv[1]).models.graphs, np.load(sys.argv[2])
features = {
    form: Embedder(load_variant(graphs, "embedder", form), (112, 112), 128).embed([crop])[0].tolist()
    for form in variants_of(graphs, "embedder")
}
print(json.dumps({"machine": platform.machine(), "chosen": fastest(graphs, "embedder").variant, "features": features}))
"""


def unpack_python(root: Path) -> None:
    """Fetch arm64 packages from this machine's apt sources, with a package database of our own."""
    lists, archives, status = root / "apt/lists", root / "apt/archives", root / "apt/status"
    for folder in (lists, archives):
        (folder / "partial").mkdir(parents=True, exist_ok=True)
    status.touch()
    settings = ["APT::Architecture=arm64", "APT::Architectures=arm64", "APT::Install-Recommends=0"]
    settings += [f"Dir::State::lists={lists}", f"Dir::State::status={status}", f"Dir::Cache={root / 'apt'}"]
    settings += ["Debug::NoLocking=1", "APT::Sandbox::User=root", f"Dir::Cache::archives={archives}"]
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--download-only", "-y", f"python{PYTHON}", "libstdc++6"], check=True)
    for package in sorted(archives.glob("*.deb")):
        subprocess.run(["dpkg-deb", "-x", package, root], check=True)


def install_wheels(packages: Path) -> None:
    """What `pip install .` gives a board."""
    pip = [sys.executable, "-m", "pip", "-q"]
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", *(f"_2_{n}" for n in range(17, 37)))]
    with tempfile.TemporaryDirectory() as wheels:
        subprocess.run([*pip, "wheel", "--no-deps", "-w", wheels, PROJECT], check=True)
        target = [f"--target={packages}", f"--python-version={PYTHON}", "--only-binary=:all:", *platforms]
        subprocess.run([*pip, "install", "--upgrade", *target, *Path(wheels).glob("*.whl")], check=True)


def describe_core(root: Path, core: str) -> None:
    """qemu would show the host's /proc/cpuinfo, on which onnxruntime's ARM build crashes."""
    part, features = CORES[core]
    fields = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
    fields += f"CPU part\t: {part}\nCPU revision\t: 1\n"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{fields}\n" for n in range(os.cpu_count() or 1)))


def output_of(command: list[Any], folder: Path, **variables: Path) -> list[Json]:
    """The JSON lines of a command. `folder` is its cache and, so that the checkout is not imported, its place."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    environment["XDG_CACHE_HOME"] = str(folder)
    folder.mkdir(exist_ok=True)
    done = subprocess.run(command, env=environment, cwd=folder, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def face_crop(bundle: Path, clip: Path) -> Image:
    networks, image = Networks(load_bundle(bundle).models, liveness=False), first_frame(clip)
    assert networks.detector
    return networks.embedder.crop(image, networks.detector.detect(image, min_score=0.5).landmarks[0])


def is_same(ours: Json, theirs: Json) -> bool:
    return (
        all(ours[field] == theirs[field] for field in ("seq", "type", "person", "liveness", "track", "bundle"))
        and all(abs(a - b) <= MAX_BOX_SHIFT * ours["box"][3] for a, b in zip(ours["box"], theirs["box"], strict=True))
        and abs(ours["score"] - theirs["score"]) <= MAX_SCORE_SHIFT
    )


def in_words(events: list[Json]) -> str:
    return "; ".join(f"{e['type']} {e['person']} ({e['liveness']}), score {e['score']}, box {e['box']}" for e in events)


@click.command()
@data_option
@models_option
@click.option("--work", type=KEPT, default="build/arm", help="Kept for reuse.")
def main(data: Path, model_folder: Path, work: Path) -> None:
    root, packages = work / "root", work / "packages"
    if not (python := root / f"usr/bin/python{PYTHON}").exists():
        unpack_python(root)
    install_wheels(packages)
    clips, failures = clips_by_person(data), 0
    enrolled, stranger = list(clips)[:-1], list(clips)[-1]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        bundle = train(clips, enrolled, model_folder, scratch)
        visits = {"enrolled": clips[enrolled[0]][1], "stranger": clips[stranger][1]}
        np.save(scratch / "crop.npy", face_crop(bundle, visits["enrolled"]))
        check = ["-c", CHECK_FORMS, bundle, scratch / "crop.npy"]
        reference = output_of([sys.executable, *check], scratch / "forms")[0]["features"]["prelu"]
        for core in CORES:
            describe_core(root, core)
            board = ["qemu-aarch64", "-L", root, "-cpu", core, python]
            (found,) = output_of([*board, *check], scratch / core, PYTHONPATH=packages)
            cosines = {form: np.dot(row, reference) for form, row in found["features"].items()}
            failures += found["machine"] != "aarch64" or min(cosines.values()) < MIN_COSINE
            print(f"{core} ({found['machine']}) chose {found['chosen']}. Cosine of each form to the reference here:")
            print("  " + ", ".join(f"{form} {cosine:.5f}" for form, cosine in cosines.items()), flush=True)
            for visit, clip in visits.items():
                run = ["-m", "doorsight", "run", bundle, "--camera", clip, "--bind", "tcp://127.0.0.1:*", "--json"]
                here = decisions(output_of([sys.executable, *run], scratch / "here"))
                there = decisions(output_of([*board, *run], scratch / core, PYTHONPATH=packages))
                same = bool(here) and len(here) == len(there) and all(map(is_same, here, there))
                failures += not same
                print(f"  {visit}: {'the same' if same else 'DIFFERENT'}", flush=True)
                print(f"    here:  {in_words(here)}\n    there: {in_words(there)}", flush=True)
    sys.exit(f"{failures} checks failed." if failures else 0)


if __name__ == "__main__":
    main()
