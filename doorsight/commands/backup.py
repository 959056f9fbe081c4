from pathlib import Path

import click

from doorsight import options


@click.command()
@click.argument("file", type=options.PATH)
@options.site
def command(file: Path, bundle: Path) -> None:
    """Write the whole site into one file, under a passphrase.

    The passphrase needs at least 8 characters. It is asked for, unless it is in $DOORSIGHT_PASSPHRASE or is piped in.
    """
    from doorsight.edge.system.parallel import batch_job
    from doorsight.site.backup.archive import backup, check_backup

    check_backup(file, bundle.parent)
    passphrase = options.passphrase(twice=True)
    with batch_job() as progress:
        done = backup(file, passphrase, bundle.parent, progress)
    wrote = f"Wrote {file}, with {done.files:,} files. Keep it off this computer; without the passphrase it is lost."
    options.say("\n".join([*done.notes, wrote]))
