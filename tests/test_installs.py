"""Installed outside the checkout, with and without extras, doorsight does its job.

These make virtual environments from the package index, which takes minutes: set DOORSIGHT_TEST_INSTALLS=1.
"""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image

from doorsight.site.training import train
from tests.support.photographs import face, save

ROOT = Path(__file__).resolve().parents[1]
pytestmark = pytest.mark.skipif(
    not os.environ.get("DOORSIGHT_TEST_INSTALLS"), reason="DOORSIGHT_TEST_INSTALLS is unset"
)


def call(*command, status=0):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == status, result.stderr
    return result


def wheel_url(folder):
    call(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # by way of the source distribution
    return next(folder.glob("*.whl")).as_uri()


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return ROOT.as_uri().replace("file://", "git+file://localhost")  # a requirement's URL needs a host


def first_event(program, endpoint):
    """What `listen` hears of a `run` on the frames."""
    with subprocess.Popen([program, "listen", endpoint, "--json", "--since", "0"], stdout=subprocess.PIPE) as listener:
        command = [program, "run", "door.bundle", "--camera", "frames", "--bind", endpoint, "--realtime"]
        with subprocess.Popen(command) as daemon:
            give_up = threading.Timer(120, listener.kill)
            give_up.start()
            try:
                return next(event for event in map(json.loads, listener.stdout) if event["type"] != "status")
            finally:
                give_up.cancel()
                listener.kill()
                daemon.terminate()


@pytest.mark.parametrize("source", [wheel_url, git_url])
def test_the_boards_install_watches_and_the_extra_adds_training(source, tmp_path, monkeypatch, endpoint):
    url = source(tmp_path / "dist")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for person, name in enumerate(["Ada", "Bob"]):
        save(tmp_path / "people" / f"{name}.png", face(person))
    for number in range(600):
        save(tmp_path / "frames" / f"{number}.png", face(0) + number % 3)
    pillow_heif.register_heif_opener()
    Image.fromarray(face(0)).save("Ada.heic", quality=95)
    train("people", "door.bundle", features="pixels", cropped=True)

    call(sys.executable, "-m", "venv", "venv")
    pip, program = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/doorsight"
    call(pip, "install", "--no-compile", f"doorsight @ {url}")
    installed = {package["name"].lower() for package in json.loads(call(pip, "list", "--format=json").stdout)}
    (packages,) = Path("venv/lib").glob("*/site-packages")
    assert not any((packages / name).exists() for name in ("benchmarks", "edge", "export", "tests", "trainer"))
    page = [file for kind in ("html", "css", "js") for file in ROOT.glob(f"doorsight/web/**/*.{kind}")]
    data_files = [file.relative_to(ROOT) for file in (*page, ROOT / "doorsight/site/schema.sql")]
    assert page and not [file for file in data_files if not (packages / file).exists()]
    assert installed.isdisjoint({"scipy", "scikit-learn", "onnx", "huggingface_hub", "huggingface-hub", "flask"})
    assert "people/Ada.png: Ada" in call(program, "identify", "door.bundle", "people").stdout
    assert "Bob" in call(program, "inspect", "door.bundle").stdout
    assert first_event(program, endpoint)["person"] == "Ada"
    assert "trainer extra" in call(program, "identify", "door.bundle", "Ada.heic", status=1).stderr
    assert "[trainer]" in call(program, "train", "people", status=1).stderr

    call(pip, "install", "--no-compile", f"doorsight[trainer] @ {url}")
    call(program, "train", "people", "--features", "pixels", "--cropped", "--report", "report.html")
    assert "Bob" in Path("report.html").read_text()
    assert "Ada.heic: Ada" in call(program, "identify", "door.bundle", "Ada.heic").stdout
    assert "Strangers:" in call(program, "demo", "--models", "people").stdout
