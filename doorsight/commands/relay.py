import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from doorsight.edge.errors import DoorsightError
from doorsight.options import PATH


def split_command(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text or ""))
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from error


@click.command()
@click.argument("endpoints", metavar="[ENDPOINT]...", nargs=-1)
@click.option("--config", type=PATH, help="The settings file. Flags win over its [relay] section.")
@click.option("--keys", type=PATH, help="This client's file from `doorsight keys`.")
@click.option("--allow", "people", metavar="NAME", multiple=True, help="Let this person in. Repeatable.")
@click.option("--everyone", is_flag=True, help="Let in everyone whom the door recognizes.")
@click.option("--pin", type=click.IntRange(0), help="The GPIO number on a Pi, the header pin on a Jetson.")
@click.option("--active-high/--active-low", default=None, help="The pin's level that unlocks.")
@click.option("--command", callback=split_command, help="Run this in place of a pin, with the event on its stdin.")
@click.option("--recordings", is_flag=True, default=None, help="Open for a door that plays a video file, too.")
@click.option("--dry-run", is_flag=True, help="Log what would be done, and do nothing.")
@click.option("--off", is_flag=True, help="Lock and exit.")
def command(
    config: Path | None, people: tuple[str, ...], everyone: bool, dry_run: bool, off: bool, **options: Any
) -> None:
    """Open a lock for fresh, live, allowed faces.

    Prints each grant and refusal with its reason. ENDPOINT is tcp://127.0.0.1:5556 unless given.
    """
    from doorsight.edge.relay.rules import AllowRule
    from doorsight.edge.relay.service import run_relay
    from doorsight.edge.relay.wiring import lock_now
    from doorsight.edge.settings import load_settings, overridden

    def rules() -> tuple[AllowRule, ...]:
        if everyone or people:
            return (AllowRule(everyone=True) if everyone else AllowRule(people),)
        return load_settings(config).relay.allow

    lock = partial(lock_now, config, pin=options["pin"], active_high=options["active_high"])
    is_locked = off and not dry_run and lock()  # before anything else can fail
    try:
        settings = overridden(load_settings(config).relay, **options)
        if not off:
            run_relay(settings, rules, lambda line: click.echo(line.encode()), dry_run=dry_run, config=config)
        elif not (is_locked or dry_run or settings.command):
            raise DoorsightError(
                "Nothing was locked: give --pin, or --config with a pin or lock_command under [relay]."
            )
    except DoorsightError as error:
        if is_locked:
            click.echo(f"Locked, but a relay would not start. {error}", err=True)
            return
        if not (off or dry_run):
            with suppress(DoorsightError):  # the one before may have been killed in mid-pulse
                lock()
        raise
