import signal
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from doorsight import options
from doorsight.edge.system.systemd import Notifier, logs_output


@click.command()
@click.argument("bundle", type=options.PATH, default="door.bundle")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port on 127.0.0.1, as for an SSH tunnel. 0 takes a free one.",
)
@click.option("--browser/--no-browser", default=True, help="Open the page, unless you give --listen.")
@click.option("--listen", metavar="ADDRESS", help="Serve admins' devices over TLS, at an address such as :8443.")
@click.option(
    "--origin",
    metavar="URL",
    help="The https address that devices use. With --listen on 127.0.0.1 and no --cert, a proxy there does the TLS.",
)
@click.option("--cert", type=options.PATH, metavar="FILE", help="A certificate chain, in place of the page's own.")
@click.option("--key", type=options.PATH, metavar="FILE", help="The certificate's private key, if in another file.")
def command(
    bundle: Path, port: int, browser: bool, listen: str | None, origin: str | None, cert: Path | None, key: Path | None
) -> None:
    """Run the site from a web page: doors, history, people and the trainer's questions.

    BUNDLE is door.bundle unless you name another. In an empty folder, this starts a new site.

    While it runs, new photos and answers are learned, and the doors are kept up to date. A bundle of another name than
    door.bundle is sent only when you press Sync now.
    """
    from doorsight.web.address import Listening
    from doorsight.web.server import serving

    if listen is None and (origin or cert or key):
        raise click.UsageError("--origin, --cert and --key go with --listen.")
    if listen is not None and port:
        raise click.UsageError("With --listen, the port is part of that address, as in :8443.")
    listening = None if listen is None else Listening.parse(listen, origin, cert, key)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(bundle, port, listening) as page, suppress(KeyboardInterrupt):
        click.echo(f"Review at {page.address} (Ctrl+C stops it)")
        if listening:
            click.echo("`doorsight admin add NAME` signs a device in.")
        elif browser:
            threading.Thread(target=webbrowser.open, args=(page.ticket,), daemon=True).start()
        Notifier().ready()
        while True:
            time.sleep(3600)
    warning, details = page.session.left_undone()
    if warning:
        options.say("\n".join([warning] if logs_output() else [warning, *details]))  # No erasure reaches that log.
