import re
from pathlib import Path

import click

from doorsight import options

UNITS = {"h": 3600, "m": 60, "s": 1}


def to_seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(r"(\d+(\.\d+)?[hms])+", text, re.ASCII):
        raise click.BadParameter("write it like 2h, 45m or 1h30m.")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+)([hms])", text))


@click.command()
@click.argument("door")
@click.option(
    "--for",
    "hold_for",
    metavar="TIME",
    callback=to_seconds,
    help="Hold it open for 45m, 2h or any time up to 24h.",
)
@click.option("--end", is_flag=True, help="Lock a door that is held open.")
@options.site
@options.workstation_key
def command(door: str, hold_for: float | None, end: bool, bundle: Path, keys: Path | None) -> None:
    """Let someone in by hand, also with a dead camera.

    The door records an `opened` event. The command fails unless a relay reports that the lock opened. At a door that
    has never had a relay, it is enough that a bridge took the request.

    A door that is held open locks when its time ends, when its process dies, and on a lockdown.
    """
    from doorsight.site.doors.doors import Doors

    options.say(Doors(bundle, keys=keys).open(door, hold_for=hold_for, end=end))
