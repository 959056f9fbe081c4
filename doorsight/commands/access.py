from pathlib import Path

import click

from doorsight import options


@click.command()
@click.option("--timezone", metavar="ZONE", help="Set the site's time zone, such as Europe/Berlin.")
@click.option("--export", type=options.PATH, metavar="FILE", help="Only write what is in force, as a CSV table.")
@options.yes
@options.site
def command(timezone: str | None, export: Path | None, yes: bool, bundle: Path) -> None:
    """Take up people/access.csv, and show who may enter where and when.

    An edit that narrows someone's access applies at once. One that widens it waits for a yes, and until then the
    command fails. `sync` takes the changes to the doors.
    """
    from doorsight.site.access.site_access import SiteAccess
    from doorsight.site.doors.reports import waiting_for_a_yes

    access = SiteAccess(bundle)
    if export:
        access.export(export)
        options.say(f"Wrote {export}.")
        return
    outcomes = [access.set_timezone(timezone)] if timezone else []
    outcomes.append(access.publish(yes=yes))
    if outcomes[-1].proposals and options.approved(outcomes[-1].proposals):
        outcomes.append(access.publish(yes=outcomes[-1].proposals))
    options.say(access.summary())
    news = [outcome.text for outcome in outcomes if outcome.text]
    if news:
        options.say("\n".join(["", *news]))
    if any(outcome.changed for outcome in outcomes):
        options.say(f"Wrote {bundle}. `doorsight sync` takes it to the doors.")
    if outcomes[-1].proposals:
        raise click.ClickException(waiting_for_a_yes(outcomes[-1].proposals))
