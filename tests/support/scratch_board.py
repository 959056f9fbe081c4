"""A board as a folder, with a stand-in for systemctl, on which the install scripts run."""

import os
import re
import shlex
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import Program, free_port, wait_for

SCRIPTS = Path(__file__).parents[2] / "firmware_scripts"

# Every service runs, unless the release in use is marked as one that fails to start. The door's status is in a file.
SYSTEMCTL = """#!/bin/sh
echo "$*" >> "$DOORSIGHT_ROOT/systemctl.log"
case "$*" in *StatusText*) cat "$DOORSIGHT_ROOT/status" 2>/dev/null; exit 0 ;; esac
[ "$1" != restart ] || [ ! -e "$DOORSIGHT_ROOT/opt/doorsight/current/fails-to-start" ]
"""

# pip takes seconds to set up and to start, so in this python3's environments it only unpacks the wheel.
PYTHON = """#!/bin/sh
if [ "$2" != venv ] || [ $# != 3 ]; then exec "{python}" "$@"; fi
"{python}" -m venv --without-pip "$3"
cat > "$3/bin/pip" <<PIP
#!/bin/sh
for wheel; do :; done
"{python}" -m zipfile -e "\\$wheel" "$3" && chmod +x "$3/bin/doorsight"
PIP
chmod +x "$3/bin/pip"
"""


class Board:
    def __init__(self, root):
        self.root, self.etc, self.opt = root, root / "etc/doorsight", root / "opt/doorsight"
        self.add("usr/bin/systemctl", SYSTEMCTL).chmod(0o755)

    def add(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
        return self.root / name

    def run(self, script, *arguments, fails=False):
        environment = os.environ | {"DOORSIGHT_ROOT": str(self.root)}
        result = subprocess.run([SCRIPTS / script, *arguments], env=environment, capture_output=True, text=True)
        assert bool(result.returncode) == fails, result.stdout + result.stderr
        return result.stdout + result.stderr

    @property
    def current(self):
        return (self.opt / "current").resolve()

    @contextmanager
    def start_service(self, *flags):
        """Runs the unit's own command line, with its paths moved into this root."""
        unit = (self.root / "etc/systemd/system/doorsight.service").read_text().replace("\\\n", "")
        found = dict(line.split("=", 1) for line in unit.splitlines() if line.startswith(("ExecStart", "LoadCred")))
        line = found["ExecStart"].replace("${CREDENTIALS_DIRECTORY}/keys", found["LoadCredential"].split(":")[1])
        command = [f"{self.root}{word}" if word.startswith("/") else word for word in shlex.split(line)]
        config = self.etc / "doorsight.toml"
        text = config.read_text().replace("tcp://*:", "tcp://127.0.0.1:")
        config.write_text(re.sub(r"\b555[67]\b", lambda _: str(free_port()), text))
        with (
            self._notify_socket() as address,
            Program([*command, "--json", *flags], {"NOTIFY_SOCKET": address}) as door,
        ):
            wait_for(lambda: (self.root / "status").exists() or door.process.poll() is not None, "the door started")
            yield door

    @contextmanager
    def _notify_socket(self):
        def keep_status():
            while message := systemd.recv(4096):
                if message.startswith(b"STATUS="):
                    self.add("status.new", message[7:].decode()).replace(self.root / "status")

        name = f"doorsight-test-{os.getpid()}-board"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(f"\0{name}")
            (thread := threading.Thread(target=keep_status)).start()
            try:
                yield f"@{name}"
            finally:
                systemd.sendto(b"", f"\0{name}")
                thread.join()
                (self.root / "status").unlink(missing_ok=True)
