from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("file", type=options.PATH)
@click.argument("folder", type=options.PATH, default=".")
def command(file: Path, folder: Path) -> None:
    """Unpack a site from a backup, here or into FOLDER.

    It replaces no file. The passphrase is asked for, unless it is in $DOORSIGHT_PASSPHRASE or is piped in.
    """
    from doorsight.site.backup.archive import check_restore, restore
    from doorsight.site.backup.cipher import check_header

    check_restore(folder)
    with file.open("rb") as source:
        check_header(source)
    done = restore(file, options.passphrase(twice=False), folder)
    options.say(f"Restored {done.files:,} files into {done.path}. There, `doorsight sync` shows how each door stands.")
