from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--same-person", is_flag=True, help="Merge the two even if their faces don't clearly match.")
@options.site
def command(old: str, new: str, same_person: bool, bundle: Path) -> None:
    """Give a person a new name, or merge two names of one person.

    Their photos, answers, access and history follow. `sync` takes the change to the doors.

    If someone is called NEW already, the two are merged. They then have the rules of both, and a suspension of either.
    If only one of them had rules, those are all that hold.
    """
    from doorsight.edge.system.parallel import batch_job
    from doorsight.site.names import rename
    from doorsight.site.opening import open_site

    with batch_job() as progress:
        outcome = rename(open_site(bundle), old, new, same_person=same_person, progress=progress)
    options.say(f"{outcome}\nWrote {bundle}. `doorsight sync` takes it to the doors.")
