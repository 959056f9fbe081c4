"""An empty file beside the journal, whose name says how far the journal had got. Even a full disk has room for a name.

A journal that disagrees with its mark was put back from a backup. So was a folder whose lock file has another change
time than the mark says, as no copy can keep that.
"""

import re
from contextlib import suppress
from pathlib import Path

from doorsight.edge.system.files import private_file

LOCK_FILE = "journal.lock"
NAME = re.compile(r"journal\.mark-(?P<id>\w+)-(?P<stamp>\d+)-(?P<seq>\d+)-(?P<unwritten>\d+)")


class JournalMark:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamp = private_file(folder / LOCK_FILE).stat().st_ctime_ns
        matches = [NAME.fullmatch(file.name) for file in folder.glob("journal.mark-*")]
        self._found = [match for match in matches if match]
        self._files = [folder / found[0] for found in self._found]
        self.exists = bool(self._found)
        self.unwritten = max((int(found["unwritten"]) for found in self._found), default=0)

    def agrees(self, journal: str, seq: int) -> bool:
        return self.exists and all(
            (found["id"], int(found["stamp"])) == (journal, self._stamp) and int(found["seq"]) <= seq
            for found in self._found
        )

    def move(self, journal: str, seq: int, unwritten: int) -> None:
        """`unwritten` counts the decisions that would be lost if the process ended now."""
        file = self._folder / f"journal.mark-{journal}-{self._stamp}-{seq}-{unwritten}"
        if self._files != [file]:
            with suppress(OSError):  # a mark that lags only makes a restore look like a restart
                for former in self._files:
                    with suppress(FileNotFoundError):
                        former.replace(file)
                self._files = [private_file(file)]
