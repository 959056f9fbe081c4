"""Leaves copies of a site whose migration was killed: 1 just before its first write, 2 before its second, and so on.

python cut_migrations.py SITE FOLDER
"""

import itertools
import os
import shutil
import sys
from pathlib import Path

from doorsight.site.migration import migrate

WRITES = ("os.rename", "os.remove", "os.mkdir", "sqlite3.connect")
KILLED = 9


def migrate_until(site, last_write):
    writes = itertools.count(1)

    def watch(event, arguments):
        is_write = event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if is_write and next(writes) == last_write:
            os._exit(KILLED)

    sys.addaudithook(watch)
    migrate(site)


def main(site, folder):
    for number in itertools.count(1):
        copy = shutil.copytree(site, Path(folder, str(number)), ignore=shutil.ignore_patterns("generic", "sightings"))
        if os.fork() == 0:
            migrate_until(copy, number)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status != KILLED:
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
