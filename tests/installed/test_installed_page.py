"""The page as a service on a real Debian 13, installed by the manual's commands. `make test-installed` runs it."""

import os
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import doorsight as api
from tests.installed import machines
from tests.support.doors import Board, pixel_site
from tests.support.manual import ROOT, blocks, read, sections
from tests.support.page import Phone
from tests.support.photographs import portrait, save
from tests.support.programs import wait_for

UNIT = "doorsight-page@pi"


def recipe(page, title):
    return " && ".join("".join(blocks(sections(read(page))[title], "sh")).splitlines())


def test_the_page_serves_learns_and_reaches_a_door_also_after_a_kill_and_a_reboot(tmp_path):
    machines.make_network(tmp_path)
    site = pixel_site(tmp_path / "club", ["front"])
    door = Board(site, "front")
    door.config.write_text(door.config.read_text().replace("127.0.0.1", machines.WORKSTATION_ADDRESS))
    api.Doors(site).set_address("front", door.endpoint.replace("127.0.0.1", machines.WORKSTATION_ADDRESS))

    with machines.Board(Path(os.environ["DOORSIGHT_DEBIAN"]), tmp_path) as computer, door.running():

        def as_operator(line):
            return computer.shell(f"cd /home/pi && runuser -u pi -- bash -c {shlex.quote(line)}")

        computer.write("etc/sudoers.d/pi", "pi ALL=(ALL) NOPASSWD: ALL\n")
        home = computer.root / "home/pi"
        shutil.copytree(site, home / "club")
        shutil.copytree(ROOT, home / "doorsight", ignore=shutil.ignore_patterns(".*", "build"), symlinks=True)
        for link in filter(Path.is_symlink, (home / "doorsight/doorsight").iterdir()):
            link.unlink()
        (home / "diary").touch()
        computer.shell("chown -R pi: /home/pi")
        as_operator(recipe("set-up-a-door.md", "3. Install doorsight on your computer"))
        printed = as_operator(f"source ~/doorsight/.venv/bin/activate && {recipe('reference/page.md', 'Always on')}")

        link = urlsplit(re.search(r"https://\S+", printed)[0])
        assert link.netloc == "front.local:8443"
        phone = Phone(f"https://{link.netloc}", home / "club/page.pem")
        assert phone.ask("GET", "/people").status == 403
        assert phone.ask("POST", link.path).status == 303

        def running():
            return api.inspect(door.state / "last-good.bundle")

        save(home / "club/people/Dee.png", portrait(20))
        wait_for(lambda: "Dee" in running().people, "the door learned the newcomer")
        backup = phone.ask("POST", "/download-backup", urlencode(dict.fromkeys(["passphrase", "again"], "long enough")))
        assert backup.status == 200
        assert "diary" not in computer.shell(f"ls /proc/{computer.unit(UNIT, 'MainPID')}/root/home/pi")

        def is_served():
            return computer.shell(f"systemctl is-active {UNIT} || true") == "active"

        computer.shell(f"systemctl kill --signal KILL {UNIT}")
        wait_for(lambda: computer.unit(UNIT, "NRestarts") == "1" and is_served(), "the page came back")
        computer.shell("systemctl --no-block reboot")
        wait_for(lambda: computer.boots == 2 and computer._answers_ssh() and is_served(), "the computer booted")
        bo = re.search(r'value="(\w+)" aria-label="Tick Bo"', phone.ask("GET", "/people").text)[1]
        assert phone.ask("POST", "/suspend", f"who={bo}").status == 200
        wait_for(lambda: "In force at front" in phone.ask("GET", "/news").text, "the door has the suspension")
        assert "suspended, by Ann" in as_operator("cd club && ~/doorsight/.venv/bin/doorsight history")
        log = computer.shell(f"journalctl --no-pager --unit {UNIT}")
        assert not re.search(r"Traceback|Dee|sign-in/", log), log
