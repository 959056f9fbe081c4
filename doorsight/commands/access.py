"""`doorsight access`."""

from pathlib import Path

import click

from doorsight import options


@click.command()
@click.option("--timezone", metavar="ZONE", help="Set the site's time zone, such as Europe/Berlin.")
@options.site
def command(timezone: str | None, bundle: Path) -> None:
    """Check people/access.csv, and show who may enter where and when.

    What has changed in the file goes into the bundle, with no training. `sync` does that too.
    """
    from doorsight.site.access.site import SiteAccess

    access = SiteAccess(bundle)
    outcomes = [*([access.set_timezone(timezone)] if timezone else []), access.publish()]
    options.say(access.summary())
    if news := [outcome.text for outcome in outcomes if outcome.text]:
        options.say("\n".join(["", *news]))
    if any(outcome.changed for outcome in outcomes):
        options.say(f"Wrote {bundle}. `doorsight sync` takes it to the doors.")
