"""The manual's page on containers, typed line by line, with podman in Docker's place. `make test-container` runs it.

The tests are steps, and each begins where the one before it ended.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.installed.machines import call
from tests.installed.visitors import MEMBER, SHARED, Visitors
from tests.support.broker import broker, on, watching
from tests.support.cameras import RtspCamera
from tests.support.manual import ROOT, blocks, read
from tests.support.page import Phone
from tests.support.programs import wait_for

BASE_IMAGE = "localhost/debian"
BROKER_PORT = 1883
SERVICES = ("door", "bridge", "page")
PREPARE, START = (block.splitlines() for block in blocks(read("reference/container.md"), "sh"))
# Unlike crun, runc also works where cgroups are of both versions. A build gets the same limits as a service.
PODMAN_SETTINGS = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
tmp_dir = "{folder}/engine"
"""
PRIVATE_FILES = ("keys/signing.key", "people/Ada.jpg", "door.bundle")


class Computer:
    """It has a copy of the project's folder, and a podman whose images and volumes are the test's own."""

    def __init__(self, folder):
        self.project = folder / "doorsight"
        left_out = shutil.ignore_patterns(".git", ".venv", ".*cache", "build")
        shutil.copytree(ROOT, self.project, ignore=left_out, symlinks=True)
        (folder / "containers.conf").write_text(PODMAN_SETTINGS.format(folder=folder))
        storage = f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/storage"\nrunroot = "{folder}/run"\n'
        (folder / "storage.conf").write_text(storage)
        self._environment = os.environ | {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "BASE_IMAGE": BASE_IMAGE,
        }
        self._environment.pop("TZ", None)

    def type(self, line):
        compose = f"{sys.executable} -m podman_compose --podman-build-args=--network=host"
        line = line.replace("docker compose", compose)
        return call("bash", "-c", line, cwd=self.project, env=self._environment, stdin=subprocess.DEVNULL)

    def volume(self, name):
        return Path(self.type(f"podman volume inspect --format '{{{{.Mountpoint}}}}' doorsight_{name}"))

    def is_healthy(self, service):
        return "unhealthy" not in self.type(f"podman healthcheck run doorsight_{service}_1 || echo unhealthy")

    def await_health(self, service, *, healthy):
        wait_for(lambda: self.is_healthy(service) == healthy, f"{service} is {'healthy' if healthy else 'unhealthy'}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("container")


@pytest.fixture(scope="module")
def computer(folder):
    computer = Computer(folder)
    # The base has the wheels, as there is no network.
    debian = os.environ["DOORSIGHT_DEBIAN"]
    (folder / "etc").mkdir()
    (folder / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")
    files = f"-C {debian}/root . -C {debian} wheels -C {folder} etc/pip.conf"
    computer.type(f"tar -c {files} | podman import --quiet --change 'ENV PATH=/usr/sbin:/usr/bin' - {BASE_IMAGE}")
    yield computer
    print(computer.type("podman ps --all --quiet | xargs --no-run-if-empty -n 1 podman logs --tail 10 2>&1"))
    computer.type("podman rm --all --force --time 0")


@pytest.fixture(scope="module")
def visitors(folder):
    return Visitors(folder)


@pytest.fixture(scope="module")
def camera(folder):
    return RtspCamera(folder)


@pytest.fixture(scope="module")
def running_broker(folder):
    with ExitStack() as stack:
        stack.enter_context(broker(folder, BROKER_PORT))
        yield stack


@pytest.fixture(scope="module")
def phone(computer):
    link = urlsplit(re.search(r"https://\S+", computer.type(START[3]))[0])
    look_up = socket.getaddrinfo
    with pytest.MonkeyPatch.context() as patch:
        # A phone finds the computer by its name, which here leads to loopback.
        patch.setattr(socket, "getaddrinfo", lambda _host, *more, **options: look_up("127.0.0.1", *more, **options))
        phone = Phone(f"https://{link.netloc}", computer.volume("site") / "page.pem")
        assert phone.ask("GET", "/people").status == 403
        assert phone.ask("POST", link.path).status == 303
        yield phone


def test_the_image_holds_nothing_private_that_lay_in_the_folder(computer, camera):
    for line in PREPARE:
        computer.type(line)
    settings = computer.project / "doorsight.toml"
    settings.write_text(settings.read_text().replace("rtsp://camera.example/stream", camera.source) + "pictures = true")
    for name in PRIVATE_FILES:
        (computer.project / name).parent.mkdir(exist_ok=True)
        (computer.project / name).touch()
    computer.type(START[0])
    names = " -o ".join(f"-name {Path(name).name}" for name in (*PRIVATE_FILES, settings.name))
    search = f"find / -xdev \\( {names} -o -name '*.pgm' \\) -print"
    assert computer.type(f"podman run --rm --network none --user 0 localhost/doorsight {search}") == ""


def test_the_first_member_is_enrolled_and_each_service_gets_only_its_own_keys(computer, visitors, folder):
    visitors.save_photos(folder)
    shutil.copy(folder / f"{MEMBER}.png", computer.project / "photo.jpg")
    assert "first member's name" in computer.type("docker compose --profile set-up run --rm -T set-up 2>&1 || true")
    if visitors.can_be_live:  # as the first training would download them
        models = computer.volume("cache") / "doorsight/models"
        shutil.copytree(SHARED / "models", models)
        call("chown", "-R", "10001:10001", models.parent)
    assert f"Gained a key: {MEMBER}" in computer.type(START[1] + visitors.training_flags)
    door_files = {file.name for file in computer.volume("door").iterdir()}
    assert door_files == {"door.bundle", "front.door", "listen.client", "signing.pub"}
    assert [file.name for file in computer.volume("bridge").iterdir()] == ["mqtt.client"]


def test_a_member_reaches_the_broker_and_no_service_is_root(computer, visitors, camera, running_broker):
    computer.type(START[2])
    with watching(BROKER_PORT) as heard, camera.showing(visitors.video(MEMBER)):
        topic = "doorsight/front/allowed" if visitors.can_be_live else "doorsight/front/refused"
        assert json.loads(wait_for(lambda: on(heard, topic), "she is recognized")[0])["person"] == MEMBER
        wait_for(lambda: any(on(heard, "doorsight/front/picture")), "her picture arrives")
        for service in SERVICES:
            computer.await_health(service, healthy=True)
    for service in SERVICES:
        status = computer.type(f"podman exec doorsight_{service}_1 cat /proc/1/status")
        assert re.search(r"^Uid:\s+10001\s+10001", status, re.MULTILINE)
        assert re.search(r"^CapBnd:\s+0+$", status, re.MULTILINE)


def test_a_suspension_on_the_page_reaches_the_door_and_outlives_the_containers(computer, phone, visitors, camera):
    member = re.search(rf'value="(\w+)" aria-label="Tick {MEMBER}"', phone.ask("GET", "/people").text)[1]
    assert phone.ask("POST", "/suspend", f"who={member}").status == 200
    wait_for(lambda: "In force at front" in phone.ask("GET", "/news").text, "the door has the suspension")
    computer.type("docker compose down")
    computer.type("docker compose --profile set-up run --rm -T set-up")
    computer.type(START[2])
    with watching(BROKER_PORT) as heard, camera.showing(visitors.video(MEMBER)):
        wait_for(lambda: b"suspended" in b"".join(on(heard, "doorsight/front/refused")), "she is denied")
    assert not on(heard, "doorsight/front/allowed")
    assert MEMBER in phone.ask("GET", "/history").text
    assert "Europe/Berlin" in phone.ask("GET", "/history").text


def test_each_health_check_fails_for_its_own_fault(computer, running_broker):
    computer.await_health("door", healthy=False)  # The camera has gone.
    assert computer.is_healthy("bridge")
    running_broker.close()
    assert not computer.is_healthy("bridge")

    assert computer.is_healthy("page")
    computer.type("podman kill --signal STOP doorsight_page_1")
    assert not computer.is_healthy("page")
