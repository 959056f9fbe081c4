"""`doorsight card`."""

import sys
from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("name")
@click.option("--remove", is_flag=True, help="Delete their number.")
@options.site
def command(name: str, remove: bool, bundle: Path) -> None:
    """Set a member's card number, for an access panel.

    It asks for the number, or reads it from standard input.
    """
    from doorsight.site.cards import set_card
    from doorsight.site.doors.delivery import deliver
    from doorsight.site.doors.doors import Doors

    doors = Doors(bundle)
    text = set_card(doors.store, name, None if remove else _read_number())
    result = deliver(doors, text, options.say)
    if not result.ok:
        raise click.ClickException(result.failure)


def _read_number() -> str:
    """No argument takes it, as a shell's history and the list of processes would show it."""
    if sys.stdin.isatty():
        return str(click.prompt("Card number", err=True)).strip()
    return sys.stdin.readline().strip()
