import sys
from pathlib import Path

import click


@click.command()
@click.argument("state", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write a file for a spreadsheet.")
@click.option("--since", metavar="SEQ", type=click.IntRange(0, 2**53 - 1), default=0, help="Only the events after SEQ.")
def command(state: Path, output: Path | None, since: int) -> None:
    """Export a door's journal as CSV.

    STATE is the folder that `run` has as --state. The daemon may go on running.
    """
    from doorsight.edge.journal.reader import read_journal, save_csv, write_csv

    events = read_journal(state, since=since)
    if output:
        save_csv(events, output)
    else:
        write_csv(events, sys.stdout.buffer)
