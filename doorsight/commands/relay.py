import shlex
from pathlib import Path
from typing import Any

import click


def split_command(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text or ""))
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from error


@click.command()
@click.argument("endpoints", metavar="[ENDPOINT]...", nargs=-1)
@click.option("--config", type=click.Path(path_type=Path), help="Settings, under [relay]. Options override them.")
@click.option("--keys", type=click.Path(path_type=Path), help="This client's file from `doorsight keys`.")
@click.option("--allow", "people", metavar="NAME", multiple=True, help="Let this person in at any time.")
@click.option("--everyone", is_flag=True, help="Let in everyone whom the door recognizes.")
@click.option("--pin", type=click.IntRange(0), help="The GPIO number on a Pi, the header pin on a Jetson.")
@click.option("--active-high/--active-low", default=None, help="The pin's level that unlocks.")
@click.option("--command", callback=split_command, help="Run this in place of a pin, with the event on its stdin.")
@click.option("--dry-run", is_flag=True, help="Log what would be done, and do nothing.")
@click.option("--off", is_flag=True, help="Lock and exit.")
def command(
    config: Path | None, people: tuple[str, ...], everyone: bool, dry_run: bool, off: bool, **options: Any
) -> None:
    """Open a lock for fresh, live, allowed faces.

    Prints each grant and refusal with its reason. ENDPOINT is tcp://127.0.0.1:5556 unless given.
    """
    from doorsight.edge.relay.rules import Rule
    from doorsight.edge.relay.service import run_relay, switch_off
    from doorsight.edge.settings import load_settings, overridden

    def rules() -> tuple[Rule, ...]:
        if everyone or people:
            return (Rule(everyone=True) if everyone else Rule(people),)
        return load_settings(config).relay.allow

    settings = overridden(load_settings(config).relay, **options)
    if not off:
        run_relay(settings, rules, lambda line: click.echo(line.encode()), dry_run=dry_run)
    elif not dry_run:
        switch_off(settings)
