"""`doorsight doctor`: what is wrong with this door, and how to fix it."""

from pathlib import Path

import click

from doorsight.edge.text import printable
from doorsight.options import PATH

CHECKS = ("runtime", "settings", "bundle", "camera", "keys", "clock", "disk", "door", "relay")
COLORS = {"ok": "green", "warn": "yellow", "FAIL": "red"}
INSTALLED_SETTINGS = Path("/etc/doorsight/doorsight.toml")


@click.command()
@click.argument("bundle", type=PATH, required=False)
@click.option("--config", type=PATH, metavar="FILE.toml", help="The settings file.")
@click.option("--camera", metavar="SOURCE", help="Try this camera in place of the one in the settings.")
@click.option("--state", type=PATH, metavar="DIR", help="The state folder to check.")
@click.option("--only", type=click.Choice(CHECKS), multiple=True, help="Run just this check.")
def command(
    bundle: Path | None, config: Path | None, camera: str | None, state: Path | None, only: tuple[str, ...]
) -> None:
    """Check that a member would get in, without opening the lock, and say what to fix.

    Without arguments it checks the installed service, if there is one. It exits with 1 if a check fails.
    """
    from doorsight.edge.settings import load_settings, overridden
    from doorsight.edge.tools.doctor import Doctor

    if not (bundle or config or camera or state or only == ("runtime",)) and INSTALLED_SETTINGS.parent.is_dir():
        bundle, config = INSTALLED_SETTINGS.with_name("door.bundle"), INSTALLED_SETTINGS
    settings = load_settings(config)
    settings = overridden(settings, state=state, camera=overridden(settings.camera, source=camera))
    failed = False
    doctor = Doctor(settings, bundle, ask_door=camera is None, expects_door=bool(config or not camera))
    for check, verdict, text in doctor.examine(only or CHECKS):
        click.echo(f"{click.style(f'{verdict:<4}', COLORS[verdict])}  {check:<8}  {printable(text)}")
        failed |= verdict == "FAIL"
    if failed:
        raise SystemExit(1)
