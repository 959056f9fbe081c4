import sys
from pathlib import Path

import click

from doorsight import options

USUAL_LINES = 200


@click.command()
@click.option("--since", metavar="DATE", help="The first day or moment.")
@click.option("--until", metavar="DATE", help="The last day or moment.")
@click.option("--person", metavar="NAME", help="Only this person, under any name that they have had.")
@click.option("--door", metavar="NAME", help="Only this door.")
@click.option("--last", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N lines.")
@click.option("--json", "as_json", is_flag=True, help="Print each line as JSON.")
@click.option("--csv", "file", type=options.PATH, metavar="FILE", help="Write a file for a spreadsheet.")
@click.option("--keep-days", type=click.IntRange(1), metavar="N", help="Keep N days from now on; delete the rest.")
@options.site
def command(
    as_json: bool, file: Path | None, last: int | None, keep_days: int | None, bundle: Path, **filters: str | None
) -> None:
    """Show who came to each door, and whether it opened.

    It lists what `sync` has fetched, and the changes to people and access. The oldest comes first, in the site's time.
    Without --since, --json or --csv, it shows the newest 200 lines.

    A DATE may be today, yesterday, monday, 2027-03-01, "yesterday 22:00", "3 days ago", 12h or "last night", which
    begins at 18:00.
    """
    from doorsight.site.clock import site_zone
    from doorsight.site.history.entries import save_csv
    from doorsight.site.history.query import history, keep_history
    from doorsight.site.opening import open_site

    if keep_days:
        keep_history(keep_days, bundle)
        click.echo(f"History is now kept for {keep_days} days.")
        return
    is_cut = not (last or as_json or file or filters["since"])
    store = open_site(bundle)
    entries = history(store, last=USUAL_LINES if is_cut else last, **filters)
    if file:
        save_csv(entries, file)
        options.say(f"Wrote {file}.")
        return
    lines = 0
    for entry in entries:
        sys.stdout.write(f"{entry.to_json() if as_json else entry}\n")
        lines += 1
    sys.stdout.flush()
    if as_json:
        return
    cut = f"These are the newest {lines} lines; --since shows more. " if is_cut and lines == USUAL_LINES else ""
    kept = f"History is kept for {store.setting('history_days')} days, and ends with the last `doorsight sync`."
    click.echo(f"{cut if lines else 'Nothing was found. '}Times are in {site_zone(store).key}. {kept}", err=True)
