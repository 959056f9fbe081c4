"""Which other users of this machine are connected to a port. Only Linux tells."""

import os
from contextlib import suppress
from pathlib import Path

TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
# As the kernel prints them: 127.x.x.x, also mapped into IPv6, and ::1.
LOOPBACK_ENDINGS = ("7F", "00000000000000000000000001000000")


def other_users_on(*ports: int) -> set[int]:
    """The ids of those, besides this user and root, who hold a connection to one of these ports on loopback."""
    remotes = tuple(f"{address}:{port:04X}" for address in LOOPBACK_ENDINGS for port in ports)
    users = set()
    for table in TABLES:
        with suppress(FileNotFoundError):
            rows = (line.split() for line in table.read_text().splitlines()[1:])
            users |= {int(row[7]) for row in rows if row[2].endswith(remotes)}
    return users - {0, os.geteuid()} if users else users
