import sys
from pathlib import Path

import click


@click.command()
@click.argument("state", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write a file for a spreadsheet.")
@click.option("--since", metavar="SEQ", type=click.IntRange(0, 2**53 - 1), default=0, help="Only the events after SEQ.")
@click.option("--backup", type=click.Path(dir_okay=False, path_type=Path), help="Write a whole copy of the journal.")
def command(state: Path, output: Path | None, since: int, backup: Path | None) -> None:
    """Export a door's journal as CSV, or back it up.

    STATE is the folder that `run` has as --state. The door may go on running. With no flag, the CSV goes to stdout.
    """
    from doorsight.edge.journal.reader import back_up_journal, read_journal, save_csv, write_csv

    events = read_journal(state, since=since)
    if backup:
        back_up_journal(state, backup)
    if output:
        save_csv(events, output)
    elif not backup:
        write_csv(events, sys.stdout.buffer)
