"""A board that runs Debian 13 under systemd-nspawn, and the operator's terminal, on a network of their own."""

import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pexpect

from tests.support.programs import wait_for

BOARD_ADDRESS, WORKSTATION_ADDRESS = "192.0.2.2", "192.0.2.1"
PASSWORD = "the Pi's password"
HOSTS = (
    f"127.0.0.1 localhost\n{BOARD_ADDRESS} front front.local\n{WORKSTATION_ADDRESS} homeassistant.local camera.local\n"
)
# Nothing of the real user's is read or written.
SSH_CONFIG = "UserKnownHostsFile {folder}/known_hosts\nPubkeyAuthentication no\nIdentityAgent none\n"
BOARD_FILES = {
    "etc/hostname": "front\n",
    "etc/hosts": HOSTS,
    "etc/resolv.conf": "",
    "etc/pip.conf": "[global]\nno-index = true\nfind-links = /srv/wheels\n",
    "etc/tmpfiles.d/gpio.conf": "f /dev/gpiochip0 0660 root gpio\n",
    "usr/lib/python3/dist-packages/lgpio.py": Path(__file__).with_name("lgpio.py").read_text(),
}
REBOOTED = 133  # systemd-nspawn's exit status


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout.strip()


def make_network(folder):
    """This process is the workstation. The board gets the network namespace `board`, at the other end of a cable."""
    assert os.getpid() == 1, "This changes the network and mounts, so start it with `make test-installed`."
    call("mount", "-t", "tmpfs", "tmpfs", "/run")
    for path, text in {"/etc/hosts": HOSTS, "/etc/ssh/ssh_config": SSH_CONFIG.format(folder=folder)}.items():
        (folder / Path(path).name).write_text(text)
        call("mount", "--bind", folder / Path(path).name, path)
    call("ip", "netns", "add", "board")
    call("ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", "board")
    for where, address in (([], WORKSTATION_ADDRESS), (["-n", "board"], BOARD_ADDRESS)):
        call("ip", *where, "address", "add", f"{address}/24", "dev", "eth0")
        call("ip", *where, "link", "set", "eth0", "up")
        call("ip", *where, "link", "set", "lo", "up")


class Pulse(NamedTuple):
    start: float  # by time.monotonic()
    end: float | None


class Board:
    """Its methods are for watching and for causing faults. What an operator does goes through a `Terminal`."""

    def __init__(self, debian, folder):
        self.root = folder / "board"
        self.boots = 0
        self._wheels = debian / "wheels"
        self._console = folder / "console.log"
        call("cp", "-a", debian / "root", self.root)
        for name, text in BOARD_FILES.items():
            self.write(name, text)
        call("chroot", self.root, "groupadd", "--system", "gpio")
        call("chroot", self.root, "useradd", "--create-home", "--shell", "/bin/bash", "--groups", "sudo", "pi")
        call("chroot", self.root, "chpasswd", input=f"pi:{PASSWORD}")

    def __enter__(self):
        self._power = threading.Thread(target=self._keep_booting, daemon=True)
        self._power.start()
        wait_for(self._answers_ssh, "the board has booted")
        return self

    def __exit__(self, *exception):
        os.kill(self._init, signal.SIGRTMIN + 4)  # power off
        self._power.join(60)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def shell(self, line):
        path = {"PATH": "/usr/sbin:/usr/bin"}
        return call(shutil.which("nsenter"), "--all", "--target", self._init, "sh", "-c", line, env=path)

    def unit(self, name, fact):
        return self.shell(f"systemctl show --value --property {fact} {name}")

    def pulses(self):
        """Each time since the boot that pin 17 was high."""
        pulses = []
        for line in Path(f"/proc/{self._init}/root/dev/gpiochip0").read_text().splitlines():
            time, pin, level = line.split()
            assert pin == "17"
            is_high = bool(pulses) and pulses[-1].end is None
            if level == "1" and not is_high:
                pulses.append(Pulse(float(time), None))
            elif level == "0" and is_high:
                pulses[-1] = pulses[-1]._replace(end=float(time))
        return pulses

    @property
    def _init(self):
        return int(call("pgrep", "--parent", self._nspawn.pid, "--exact", "systemd"))

    def _keep_booting(self):
        command = ["systemd-nspawn", "--quiet", "--boot", "--register=no", "--keep-unit", "--console=pipe"]
        command += ["--resolv-conf=off", "--link-journal=no", "--network-namespace-path=/run/netns/board"]
        command += [f"--directory={self.root}", f"--bind-ro={self._wheels}:/srv/wheels"]
        status = REBOOTED
        while status == REBOOTED:
            self.boots += 1
            with self._console.open("a") as log:
                self._nspawn = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            status = self._nspawn.wait()

    def _answers_ssh(self):
        assert self._power.is_alive(), self._console.read_text()
        with suppress(OSError), socket.create_connection((BOARD_ADDRESS, 22), 1):
            return True
        return False


class Terminal:
    """Types a line into bash, and answers what ssh and sudo ask, as the operator would."""

    def __init__(self, home, environment):
        self.home = home
        self.environment = environment | {"HOME": str(home), "TERM": "dumb"}
        self.sudo_prompts = 0

    def type(self, line, *, status=0):
        """Returns what was printed."""
        shell, said = self._converse(line, pexpect.EOF)
        shell.close()
        assert shell.exitstatus == status, f"$ {line}\n{said}"
        return said

    def over_ssh(self, line, *, status=0):
        return self.type(f"ssh -q -t pi@front.local '{line}'", status=status)

    def close_during(self, line, words):
        """Close the window as soon as the command has printed these words."""
        shell, _ = self._converse(line, words)
        shell.ptyproc.fileobj.close()
        shell.wait()

    def _converse(self, line, end):
        answers = {r"\(yes/no.*\?": "yes", r"'s password:": PASSWORD, r"\[sudo\] password for pi:": PASSWORD}
        shell = pexpect.spawn("bash", ["-c", line], cwd=self.home / "club", env=self.environment, encoding="utf-8")
        said = ""
        while True:
            found = shell.expect([end, *answers], timeout=600)
            said += shell.before.replace("\r", "")
            if found == 0:
                return shell, said
            self.sudo_prompts += "sudo" in shell.after
            shell.sendline(list(answers.values())[found - 1])
