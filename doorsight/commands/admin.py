"""`doorsight admin`."""

from pathlib import Path

import click

from doorsight import options


@click.group()
def command() -> None:
    """Say who may use the page from their own phone or computer."""


@command.command()
@click.argument("name")
@options.site
def add(name: str, bundle: Path) -> None:
    """Print a link, and its QR code, that signs in one device of this admin.

    It works once, within 15 minutes. Run it again for each further device.
    """
    import segno

    from doorsight.site.admins import LINK_MINUTES, invite
    from doorsight.site.opening import open_site
    from doorsight.web.address import sign_in_link
    from doorsight.web.certificate import fingerprint

    store = open_site(bundle)
    link = sign_in_link(store, invite(store, name))
    segno.make(link).terminal(compact=True)
    options.say(f"{link}\nThis signs in one device of {name}, within {LINK_MINUTES} minutes. Show it to no one else.")
    if not store.setting("page_origin"):
        options.say("It works only while `doorsight review --listen :8443` runs here.")
    if own := fingerprint(store.folder):
        options.say(f"If the browser warns, check that the certificate's SHA-256 fingerprint is {own}.")


@command.command()
@click.argument("name")
@click.option("--device", type=int, metavar="N", help="Sign out only this device of theirs, as `admin list` shows it.")
@options.site
def remove(name: str, device: int | None, bundle: Path) -> None:
    """End an admin's access at once."""
    from doorsight.edge.text import folded
    from doorsight.site.admins import devices, remove_admin, sign_out
    from doorsight.site.opening import open_site

    store = open_site(bundle)
    if device is None:
        options.say(remove_admin(store, name))
    elif any(each.id == device and folded(each.admin) == folded(name) for each in devices(store)):
        options.say(sign_out(store, device))
    else:
        raise click.ClickException(f"{name} has no device {device}: see `doorsight admin list`.")


@command.command("list")
@options.site
def list_admins(bundle: Path) -> None:
    """Show the admins, and their devices that are signed in."""
    from doorsight.site.admins import admin_names, devices
    from doorsight.site.opening import open_site

    store = open_site(bundle)
    signed_in = devices(store)
    lines = []
    for name in admin_names(store):
        lines.append(name)
        for device in signed_in:
            if device.admin == name:
                lines.append(f"  {device.id}: {device.kind}, last used {device.last_used.astimezone():%Y-%m-%d %H:%M}")
    options.say("\n".join(lines) or "This site has no admin: add one with `doorsight admin add NAME`.")
