from pathlib import Path

import click

from doorsight.edge.text import printable
from doorsight.options import PATH

COLORS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option("--config", type=PATH, metavar="FILE.toml", help="The settings file.")
@click.option("--camera", metavar="SOURCE", help="Try this camera in place of the one in the settings.")
@click.option("--state", type=PATH, metavar="DIR", help="The state folder to check.")
@click.option("--only", metavar="CHECK", multiple=True, help="Run just this check, as the output names it, or mqtt.")
def command(
    bundle: Path | None, config: Path | None, camera: str | None, state: Path | None, only: tuple[str, ...]
) -> None:
    """Check that a member would get in, without opening the lock, and say what to fix.

    Without arguments it checks the installed service, if there is one. It exits with 1 if a check fails.
    """
    from doorsight.edge.bus.audit import audit_keys
    from doorsight.edge.tools.doctor import doctor

    if not (bundle or config) and Path("keys/workstation.key").exists():
        click.echo("This checks a door on this computer. For the site's doors, run `doorsight sync`.", err=True)
        for note in audit_keys(Path("keys"), admits=()).notes:
            click.echo(printable(note), err=True)
    failed = False
    for check, verdict, text in doctor(bundle, config=config, camera=camera, state=state, only=only):
        click.echo(f"{click.style(f'{verdict:<4}', COLORS[verdict])}  {check:<8}  {printable(text)}")
        failed |= verdict == "FAIL"
    if failed:
        raise SystemExit(1)
