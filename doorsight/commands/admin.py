from pathlib import Path
from typing import TYPE_CHECKING

import click

from doorsight import options
from doorsight.edge.text import folded

if TYPE_CHECKING:
    from doorsight.site.store import Store


@click.command()
@click.argument("action", type=click.Choice(["add", "remove", "list"]))
@click.argument("name", required=False)
@click.option("--device", type=int, metavar="N", help="With `remove`, sign out only this device, as `list` numbers it.")
@options.site
def command(action: str, name: str | None, device: int | None, bundle: Path) -> None:
    """Say who may use the page from their own phone or computer.

    `add NAME` prints a link and its QR code, which sign in one device within 15 minutes. Run it again for each further
    device. `remove NAME` ends their access at once, and voids all unused links. `list` shows the admins and their
    devices.
    """
    from doorsight.site.admins import devices, remove_admin, sign_out
    from doorsight.site.opening import open_site

    if (action == "list") != (name is None) or (device is not None and action != "remove"):
        raise click.UsageError("Write `admin add NAME`, `admin remove NAME [--device N]` or `admin list`.")
    store = open_site(bundle)
    if name is None:
        options.say(_listing(store))
    elif action == "add":
        _invite(store, name)
    elif device is None:
        options.say(remove_admin(store, name))
    elif any(known.id == device and folded(known.admin) == folded(name) for known in devices(store)):
        options.say(sign_out(store, device))
    else:
        raise click.ClickException(f"{name} has no device {device}: see `doorsight admin list`.")


def _invite(store: "Store", name: str) -> None:
    import segno

    from doorsight.site.admins import LINK_MINUTES, invite
    from doorsight.web.address import sign_in_link
    from doorsight.web.certificate import fingerprint

    link = sign_in_link(store, invite(store, name))
    segno.make(link).terminal(compact=True)
    options.say(f"{link}\nThis signs in one device of {name}, within {LINK_MINUTES} minutes. Show it to no one else.")
    if not store.setting("page_origin"):
        options.say("It works only while `doorsight review --listen :8443` runs here.")
    digest = fingerprint(store.folder)
    if digest:
        options.say(f"If the browser warns, check that the certificate's SHA-256 fingerprint is {digest}.")


def _listing(store: "Store") -> str:
    from doorsight.site.admins import admin_names, devices

    signed_in = devices(store)
    lines = []
    for name in admin_names(store):
        lines.append(name)
        for device in signed_in:
            if device.admin == name:
                lines.append(f"  {device.id}: {device.kind}, last used {device.last_used.astimezone():%Y-%m-%d %H:%M}")
    return "\n".join(lines) or "This site has no admin: add one with `doorsight admin add NAME`."
