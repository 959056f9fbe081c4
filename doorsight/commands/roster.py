import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from doorsight import options
from doorsight.edge.text import printable

if TYPE_CHECKING:
    from doorsight.site.access.sheet import Sheet

MAX_STATUSES = 30


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--number", metavar="TITLE", help="The column of member numbers.")
@click.option("--name", metavar="TITLE", multiple=True, help="The column of names. Give it twice for first and last.")
@click.option("--status", metavar="TITLE", help="The column of statuses, or '' if everyone listed is a member.")
@click.option("--good", metavar="STATUS", multiple=True, help="A status that is in good standing. Repeat for each.")
@click.option("--until", metavar="TITLE", help="The column of last days, or ''. An empty cell means no end.")
@click.option("--card", metavar="TITLE", help="The column of card numbers, or '' for none.")
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first", "year-first"]),
    help="How to read a date such as 03/04/27, where the file does not show it.",
)
@click.option("--encoding", metavar="NAME", help="Such as windows-1250, for a CSV file that is not in Unicode.")
@click.option("--renumber", is_flag=True, help="The members have new numbers: match them by name again.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Agree to all that needs a yes.")
@options.site
@options.workstation_key
def command(
    file: Path,
    dates: str | None,
    renumber: bool,
    dry_run: bool,
    yes: bool,
    bundle: Path,
    keys: Path | None,
    **layout: Any,
) -> None:
    """Lapse and restore members by a membership system's export.

    FILE is CSV or xlsx. The first time, say which columns count, at the terminal or with the flags. Only --number and
    --name are needed. The choices are remembered, and a flag that you give later replaces one.

    The command fails if anything waits for a yes, and unless every door has the change.
    """
    from doorsight.site.access.roster import apply_roster, choices, load_roster
    from doorsight.site.access.roster_preview import preview_roster
    from doorsight.site.access.sheet import read_bytes
    from doorsight.site.doors.doors import Doors
    from doorsight.site.opening import open_site

    store = open_site(bundle)
    is_terminal = sys.stdin.isatty()
    given = choices(dates=dates.replace("-", " ") if dates else None, **layout)
    export = load_roster(store, file, read_bytes(file), given, _ask_for_layout if is_terminal else None)
    preview = preview_roster(store, export, renumber=renumber)
    options.say(preview)
    if dry_run:
        options.say("Nothing is changed, as this is a dry run.")
        return

    is_confirmed = yes or not preview.questions or (is_terminal and click.confirm("Go ahead?"))
    if preview.doubts and not is_confirmed:
        raise click.ClickException("Nothing is changed. If the file is right, give it again with --yes.")
    text = apply_roster(store, preview, is_confirmed=is_confirmed)
    options.deliver(Doors(bundle, keys=keys), text)
    if not is_confirmed:
        raise click.ClickException("All is in force but what needs a yes. If that is right, give it again with --yes.")


def _ask_for_layout(sheet: "Sheet", given: Mapping[str, Any]) -> Mapping[str, Any]:
    from doorsight.site.access.roster_file import statuses_in, suggest_good, suggest_layout

    suggested = suggest_layout(sheet)
    titles = [title.strip() for title in sheet.header.cells if title.strip()]
    chosen = dict(given)
    if not {"number", "name", "status", "until"} <= given.keys():
        _list(f"{sheet.path} has these columns. Enter takes the suggestion, and 0 means none.", titles)
        questions = {
            "number": "Member number",
            "name": "Name, or first and last name",
            "status": "Status",
            "until": "Last day of membership",
            "card": "Card number",
        }
        for field, question in questions.items():
            if field == "name" and field not in given:
                chosen[field] = _pick(question, titles, suggested.name, several=True)
            elif field not in given:
                chosen[field] = "".join(_pick(question, titles, (getattr(suggested, field),), several=False))
    if chosen["status"] and "good" not in given:
        statuses = statuses_in(sheet, chosen["status"])[:MAX_STATUSES]
        _list("It has these statuses.", [status or "(empty)" for status in statuses])
        chosen["good"] = _pick("In good standing", statuses, suggest_good(sheet, chosen["status"]), several=True)
    return chosen


def _list(heading: str, items: list[str]) -> None:
    options.say(heading)
    for number, item in enumerate(items, 1):
        click.echo(f"{number:4}  {printable(item)}")


def _pick(question: str, items: list[str], suggested: tuple[str, ...], *, several: bool) -> tuple[str, ...]:
    def picked(answer: str) -> tuple[str, ...]:
        words = answer.replace(",", " ").split()
        if words == ["0"]:
            return ()
        numbered = {str(number): item for number, item in enumerate(items, 1)}
        if not words or not numbered.keys() >= set(words) or (len(words) > 1 and not several):
            raise click.BadParameter(f"Type {'numbers' if several else 'one number'} from the list.")
        return tuple(numbered[word] for word in words)

    default = " ".join(str(items.index(item) + 1) for item in suggested if item in items) or "0"
    answer: tuple[str, ...] = click.prompt(question, default, value_proc=picked)
    return answer
