"""Arguments that several commands take, and printing what they did."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from doorsight.edge.text import printable

if TYPE_CHECKING:
    from doorsight.site.doors.doors import Doors

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it explains a failure better

site = click.option(
    "--bundle", type=PATH, default="door.bundle", help="The bundle, which stands for the site in its folder."
)
workstation_key = click.option(
    "--keys",
    type=PATH,
    metavar="FILE",
    help="The workstation's key.  [default: keys/workstation.key beside the bundle]",
)
yes = click.option("-y", "--yes", is_flag=True, help="Allow the edits of access.csv that widen someone's access.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
threads = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Photos to work on at once.  [default: the cores, up to 8]"
)
models = click.option(
    "--models", type=PATH, metavar="DIR", help="Take the model files from here, or from $DOORSIGHT_MODELS."
)


def passphrase(*, twice: bool) -> str:
    """No flag takes it, as other users can see a command line."""
    given = os.environ.get("DOORSIGHT_PASSPHRASE")
    if given:
        return given
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True))


def say(outcome: object) -> None:
    click.echo("\n".join(map(printable, str(outcome).split("\n"))))


def deliver(doors: "Doors", text: str) -> None:
    """Print a change that has been made, take it to every door, and fail unless they all have it."""
    from doorsight.site.doors import delivery

    result = delivery.deliver(doors, text, say)
    if not result.ok:
        raise click.ClickException(result.failure)


def approved(proposals: list[str]) -> bool:
    """Show what access.csv proposes, and ask. With no terminal, the answer is no."""
    say("\n".join(["These edits of access.csv would widen access:", *(f"  {proposal}." for proposal in proposals)]))
    return sys.stdin.isatty() and click.confirm("Allow them?", err=True)
